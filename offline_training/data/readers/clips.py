"""Reads drives: video clips, and a `truth.json` that lists their signs and limits."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from offline_training.data.readers.paths import find
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError

Index = Annotated[int, Meta(ge=0)]
# Plain words for signs whose label is not just those words.
SYNONYMS = {
    "no_cycling": "no_cycles",
    r"no_lorries\w*": "no_trucks",
    r"end_of_(\w+)": r"end_\1",
    r"(\w+)_start": r"\1",
}


class TrueSign(Struct, frozen=True):
    label: str
    first_frame: Index
    last_frame: Index
    note: str = ""

    @property
    def name(self) -> str:
        """The label as a bundle would spell it, less any remark in brackets."""
        name = re.sub(r"\W+", "_", self.label.partition("(")[0].strip().lower())
        for pattern, label in SYNONYMS.items():
            if found := re.fullmatch(pattern, name):
                return found.expand(label)
        return name


class TrueLimit(Struct, frozen=True):
    from_frame: Index
    kph: Annotated[int, Meta(gt=0)] | Literal["unlimited"] | None


class Clip(Struct, frozen=True):
    clip: str
    signs: list[TrueSign]
    limits: list[TrueLimit] = []
    country: str | None = None

    def limit_at(self, frame: int) -> int | Literal["unlimited"] | None:
        begun = [limit for limit in self.limits if limit.from_frame <= frame]
        return max(begun, key=lambda limit: limit.from_frame).kph if begun else None


def read_clips(root: Path) -> list[Clip] | None:
    if (path := find(root, "truth.json")) is None:
        return None
    try:
        clips = msgspec.json.decode(tables.read_text(path), type=list[Clip])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}; docs/training.md gives its form") from error
    if not clips:
        raise InputError(f"{path} lists no clip")
    for clip in clips:
        if not (root / clip.clip).exists():
            raise InputError(f"{path} lists {clip.clip}, which is not in {root}")
        if any(sign.first_frame > sign.last_frame for sign in clip.signs):
            raise InputError(f"{path}: a sign of {clip.clip} has its last frame before its first")
    return clips

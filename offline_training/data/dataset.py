"""`Dataset`, `Sample` and `Annotation`: the types that every reader returns."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Split = Literal["train", "test"]
Box = tuple[float, float, float, float]
LOOSE_MARGIN = 0.15  # On each side of a loose crop, as a share of it.


@dataclass(frozen=True)
class Annotation:
    label: str
    # As shares of the image's width and height where `Dataset.relative_boxes`, else in pixels.
    # None: the image is a crop whose sign was not boxed.
    box: Box | None = None
    others: tuple[str, ...] = ()  # Where the data says only that it is one of several classes.

    @property
    def labels(self) -> tuple[str, ...]:
        return self.label, *self.others


@dataclass(frozen=True)
class Sample:
    path: Path
    signs: tuple[Annotation, ...]
    group: str  # Samples of one group may show the same physical sign.


@dataclass(frozen=True)
class Dataset:
    layout: str
    kind: Literal["crops", "scenes"]
    labels: tuple[str, ...]
    samples: Sequence[Sample]
    relative_boxes: bool = False
    is_loose: bool = False  # Crops with any margin, no box and some wrong labels.

    def boxes(self, sample: Sample, width: int, height: int) -> Iterator[Box]:
        """The sample's boxes in pixels. An unboxed crop is taken to have a typical margin."""
        margin = LOOSE_MARGIN if self.is_loose else 0.06
        for sign in sample.signs:
            left, top, right, bottom = sign.box or (margin, margin, 1 - margin, 1 - margin)
            if sign.box is None or self.relative_boxes:
                yield left * width, top * height, right * width, bottom * height
            else:
                yield left, top, right, bottom

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for sample in self.samples:
            digest.update(sample.path.read_bytes())
            digest.update(repr(sample.signs).encode())
        return digest.hexdigest()

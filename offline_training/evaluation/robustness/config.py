"""The configuration of an attack run."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

PARTS = (
    "clean", "noise4", "noise8", "stickers", "shadows", "repainting", "checks", "ablation",
    "defences", "views", "frames", "tracks", "edge", "edge-noise4", "edge-noise8", "edge-stickers",
    "edge-shadows",
)  # fmt: skip


class AttackConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    split: Annotated[
        Literal["test", "validation"], Meta(description="validation is what `train` holds out")
    ] = "test"
    crops: Annotated[int, Meta(ge=1, description="signs to attack")] = 1000
    few: Annotated[int, Meta(ge=1, description="signs for the costliest side studies")] = 100
    steps: Annotated[int, Meta(ge=1, description="of each adaptive attack")] = 100
    restarts: Annotated[int, Meta(ge=1, description="of each adaptive attack")] = 3
    seed: Annotated[int, Meta(ge=0, le=2**31, description="picks signs and seeds attacks")] = 0

"""Pre- and post-processing for each defence's networks, shared by all back ends."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tsr_perception.bundle.manifest import Guard, Manifest
from tsr_perception.common.arrays import Array
from tsr_perception.guard import purify, voting
from tsr_perception.stages.classification import Prediction, softmax


class Inspection(Protocol):
    shapes: dict[str, tuple[int, int, int]]  # By network: views a crop, their side, output width.

    def inputs(self, crops: Array) -> list[Array]:
        """For each network in `shapes`, crops x views x 3 x side x side."""

    def predictions(
        self, plain: Sequence[Prediction], outputs: Sequence[Array]
    ) -> list[Prediction]:
        """`outputs`: for each network, crops x views x output width."""


class GuardInspection:
    def __init__(self, guard: Guard, labels: int) -> None:
        self.guard = guard
        self.shapes = {
            "hardened": (1 + len(guard.ranks), guard.window_px, labels + 1),
            "tamper": (1, guard.window_px, 1),
        }

    def inputs(self, crops: Array) -> list[Array]:
        windows = purify.window(crops, self.guard.window_px)
        whole = windows[:, None]
        return [np.concatenate([whole, purify.truncated_svd(windows, self.guard.ranks)], 1), whole]

    def predictions(
        self, plain: Sequence[Prediction], outputs: Sequence[Array]
    ) -> list[Prediction]:
        scores = (1 + np.tanh(outputs[1].ravel() / 2)) / 2  # A sigmoid that cannot overflow.
        return list(map(voting.fuse_guard, plain, softmax(outputs[0]), scores.tolist()))


class PaperInspection:
    def __init__(self, crop_px: int, labels: int) -> None:
        self.shapes = {"classifier": (purify.PAPER_VIEWS, crop_px, labels + 1)}

    def inputs(self, crops: Array) -> list[Array]:
        return [purify.paper_truncated_svd(crops)]

    def predictions(
        self, plain: Sequence[Prediction], outputs: Sequence[Array]
    ) -> list[Prediction]:
        return list(map(voting.fuse_paper, plain, softmax(outputs[0])))


def choose_inspection(manifest: Manifest, defence: str) -> Inspection | None:
    if defence == "paper":
        return PaperInspection(manifest.preprocessing.crop_px, len(manifest.labels))
    if defence == "guard" and manifest.guard:
        return GuardInspection(manifest.guard, len(manifest.labels))
    return None


def weakness(manifest: Manifest, defence: str) -> str:
    """Why tampered signs may be trusted; empty if the guard is on."""
    if defence != "guard":
        return f"the guard is off, since defence is set to {defence}"
    return "" if manifest.guard else "the bundle has no guard; train it again to get one"

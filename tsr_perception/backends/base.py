"""The interface that every inference back end implements."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tsr_perception.common.arrays import Array, Boxes, Image, Region
from tsr_perception.inputs.encodings import RawFrame

SMALLEST_VIEW_PX = 64  # The locator's input is padded with black to this size.
CANDIDATES = 64
# A packed locator takes these for the levels of a frame, with neighbouring pixels as channels.
ROOTS, PIXELS_A_PACK = np.sqrt(255.0 * np.arange(256)), 8


class Inspector(Protocol):
    """A defence's networks alone, which is all that the edge runs."""

    description: str

    def inspect_crops(self, crops: Sequence[Image]) -> list[Array]:
        """The output of each network of the `Inspection`, with one row a crop."""


class Backend(Inspector, Protocol):
    takes_windows: bool  # Whether a region may change from call to call at no cost.

    def locate(self, frame: RawFrame, region: Region, camera: int = 0) -> Array:
        """CANDIDATES x 5: a box in the region's own pixels, and its confidence."""

    def read_boxes(self, boxes: Boxes) -> Array:
        """The classifier's logits for whole-pixel boxes in the frame last located."""

    def read_crops(self, crops: Sequence[Image]) -> Array:
        """The classifier's logits for up to CANDIDATES ready-cut crops."""

    def inspect_boxes(self, boxes: Boxes) -> list[Array]:
        """As `inspect_crops`, for boxes in the frame last located."""

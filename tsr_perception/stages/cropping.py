"""Cuts boxes out of a frame, and resizes and batches them for the classifier."""

from collections.abc import Sequence

import cv2
import numpy as np

from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image


def cut(frame: Image, boxes: Boxes) -> list[Image]:
    return [frame[top:bottom, left:right] for left, top, right, bottom in boxes.tolist()]


def resize_method(shorter_side: int, size: int) -> int:
    return cv2.INTER_AREA if shorter_side >= size else cv2.INTER_LINEAR


def resize(crop: Image, size: int) -> Image:
    if crop.shape == (1, 1, 3):  # OpenCV 4.5.4 raises on a single pixel.
        return np.tile(crop, (size, size, 1))
    return cv2.resize(crop, (size, size), interpolation=resize_method(min(crop.shape[:2]), size))


def shrink(image: Image, longest_px: int) -> Image:
    """A copy in the same proportions, no larger than that."""
    scale = min(1, longest_px / max(image.shape[:2]))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def to_batch(crops: Sequence[Image], size: int) -> Array:
    """n x 3 x size x size, float32 in [0, 1]."""
    stacked = np.stack([resize(crop, size) for crop in crops]).transpose(0, 3, 1, 2)
    return np.asarray(stacked.astype(np.float32, order="C") / np.float32(255))


def cut_around(frame: Image, box: Sequence[float], margin: float) -> Image:
    """`margin` is added on each side, as a share of the box's size."""
    loose = geometry.to_pixels(geometry.grow(np.array([box]), margin), *frame.shape[1::-1])
    return cut(frame, loose)[0]

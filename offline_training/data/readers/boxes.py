"""Converts polygons and rotated shapes to axis-aligned boxes, and boxes to fractions."""

import math
from collections.abc import Sequence

from offline_training.data.dataset import Box
from offline_training.data.readers.records import Size


def compute_bounds(coordinates: Sequence[float]) -> Box:
    """Return the bounding box of the points x0, y0, x1, y1, ... Raises `ValueError`."""
    if not coordinates or len(coordinates) % 2 or not all(map(math.isfinite, coordinates)):
        raise ValueError(f"expected finite x, y pairs, got {list(coordinates[:9])}")
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def make_centred_box(x: float, y: float, width: float, height: float) -> Box:
    return compute_bounds((x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def rotate_box(box: Box, angle_deg: float, is_ellipse: bool = False) -> Box:
    """Return the bounds of `box`, or of its inscribed ellipse, rotated about its centre."""
    if not angle_deg:
        return box
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    cos, sin = abs(math.cos(math.radians(angle_deg))), abs(math.sin(math.radians(angle_deg)))
    if is_ellipse:
        size = math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
    else:
        size = width * cos + height * sin, width * sin + height * cos
    return make_centred_box((left + right) / 2, (top + bottom) / 2, *size)


def normalise_box(box: Box, size: Size) -> Box:
    """Return `box`, given in pixels, as fractions of `size`."""
    (left, top, right, bottom), (width, height) = box, size
    return left / width, top / height, right / width, bottom / height


def clip_box(box: Box) -> Box:
    """Return the intersection of a normalised `box` with the image."""
    left, top, right, bottom = (min(max(side, 0.0), 1.0) for side in box)
    return left, top, right, bottom


def compute_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def apply_orientation(box: Box, orientation: int) -> Box:
    """Map a normalised `box` from the stored bitmap to the image that EXIF `orientation` shows."""
    left, top, right, bottom = box
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom

"""Bounding-box geometry: sizes, IoU and non-maximum suppression."""

import numpy as np

from tsr_perception.common.arrays import Array, Boxes


def sizes(boxes: Boxes) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Boxes) -> Array:
    return np.asarray((boxes[..., 2:] + boxes[..., :2]) / 2)


def areas(boxes: Boxes) -> Array:
    return np.asarray(sizes(boxes).prod(-1))


def intersections(first: Boxes, second: Boxes) -> Array:
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return np.asarray(np.maximum(high - low, 0).prod(-1))


def iou(first: Boxes, second: Boxes) -> Array:
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9))


def coverage(first: Boxes, second: Boxes) -> Array:
    """For each pair, the share of the smaller box that lies inside the larger."""
    smaller = np.minimum(areas(first)[:, None], areas(second))
    return np.asarray(intersections(first, second) / np.maximum(smaller, 1e-9))


def grow(boxes: Boxes, margin: float) -> Boxes:
    """Add `margin` times the box's size on each side."""
    border = sizes(boxes) * margin
    return np.concatenate([boxes[..., :2] - border, boxes[..., 2:] + border], axis=-1)


def to_pixels(boxes: Boxes, width: int, height: int) -> Boxes:
    """Whole-pixel boxes inside the frame, none of them empty."""
    whole = np.rint(boxes).astype(np.int32)
    low = np.minimum(np.maximum(whole[..., :2], 0), (width - 1, height - 1))
    high = np.minimum(np.maximum(whole[..., 2:], low + 1), (width, height))
    return np.concatenate([low, high], axis=-1).astype(np.int32)


def nms(overlaps: Array, scores: Array, limit: float) -> list[int]:
    """Indices, best first, of the boxes that overlap no better kept box by more than `limit`."""
    beaten = np.zeros(len(scores), bool)
    kept = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not beaten[index]:
            kept.append(index)
            beaten |= overlaps[index] > limit
    return kept

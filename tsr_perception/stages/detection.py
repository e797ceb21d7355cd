"""Post-processes the locator's detections: thresholding and non-maximum suppression."""

from functools import lru_cache

import numpy as np

from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Region

LEAST_IN_VIEW = 0.8  # What is left of a sign that the edge cuts may read as another: 130 as 30.
SAME_BOX_IOU = 0.6
SAME_SIGN_COVERAGE = 0.6


@lru_cache
def region_in_pixels(shares: tuple[float, ...], width: int, height: int) -> Region:
    box = np.multiply(shares, (width, height, width, height))
    left, top, right, bottom = geometry.to_pixels(box, width, height).tolist()
    return left, top, right, bottom


def select(raw: Array, region: Region, floor: float) -> tuple[Boxes, Array]:
    """The boxes worth reading, in the frame's pixels, and the locator's confidence in each."""
    raw = raw[raw[:, 4] >= floor]
    if not len(raw):
        return raw[:, :4], raw[:, 4]
    if not len(raw):
        return raw[:, :4], raw[:, 4]
    boxes, confidences = raw[:, :4] + region[:2] * 2, raw[:, 4]
    in_view = geometry.intersections(boxes, np.array([region]))[:, 0]
    inside = in_view >= LEAST_IN_VIEW * geometry.areas(boxes)
    boxes, confidences = boxes[inside], confidences[inside]
    if len(boxes) < 2:
        return boxes, confidences
    kept = geometry.nms(geometry.iou(boxes, boxes), confidences, SAME_BOX_IOU)
    return boxes[kept], confidences[kept]


def one_for_each_sign(boxes: Boxes, presences: Array) -> list[int]:
    """Of nested boxes, such as a near sign and one of its numerals, the most sign-like."""
    if len(boxes) == 1:
        return [0]
    return geometry.nms(geometry.coverage(boxes, boxes), presences, SAME_SIGN_COVERAGE)

"""The pinhole camera model: a sign's position from its box and `CameraInfo`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tsr_perception.common.arrays import Array

# By the name in `CameraInfo`: whether it is a fisheye's, and how many coefficients OpenCV takes.
DISTORTION_MODELS = {
    "plumb_bob": (False, 14),
    "rational_polynomial": (False, 14),
    "equidistant": (True, 4),
    "fisheye": (True, 4),
}
_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9)  # 5 steps fall short.
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two.


@dataclass(frozen=True)
class Pinhole:
    """Focal lengths and the optical centre, as shares of the image's width and height."""

    focal_x: float
    focal_y: float
    centre_x: float
    centre_y: float = 0.5
    distortion: tuple[float, ...] = ()
    is_fisheye: bool = False

    def _rays(self, shares: Array) -> Array:
        """Where the rays through these points meet a plane 1 m ahead; NaN if the lens has none."""
        seen = (shares - (self.centre_x, self.centre_y)) / (self.focal_x, self.focal_y)
        if not self.distortion:
            return np.asarray(seen)
        lens, unmoved = (np.eye(3), np.array(self.distortion)), (np.zeros(3), np.zeros(3))
        if self.is_fisheye:
            rays = cv2.fisheye.undistortPoints(seen[None], *lens)[0]
            again = cv2.fisheye.distortPoints(rays[None], *lens)[0]
        else:
            rays = _undistort(seen[:, None], *lens, R=None, P=None, criteria=_UNTIL_EXACT)[:, 0]
            again = cv2.projectPoints(np.c_[rays, np.ones(len(rays))], *unmoved, *lens)[0][:, 0]
        return np.asarray(np.where(np.abs(again - seen).max() < 1e-3, rays, math.nan))

    def position(
        self, box: Sequence[int], size: tuple[int, int], height_m: float, is_sideways: bool = False
    ) -> tuple[float, float, float] | None:
        """Of a sign's middle in the optical frame: right, down and ahead. `size` is the image's."""
        left, top, right, bottom = box
        x, y = (left + right) / 2, (top + bottom) / 2
        ends = np.array([(left, y), (right, y)] if is_sideways else [(x, top), (x, bottom)])
        first, last = self._rays(ends / size)
        ahead_m = height_m / abs(last - first)[0 if is_sideways else 1]
        x, y, z = np.round([*(ahead_m * (first + last) / 2), ahead_m], 2).tolist()
        return (x, y, z) if math.isfinite(z) else None


def pinhole_of(info: Any, image_topic: str) -> Pinhole | None:
    """From a `CameraInfo`. None if the camera was never calibrated, or its lens model is unknown.

    Only the topic's name says that a picture is rectified: `image_rect`, `image_rect_color`.
    """
    is_rectified = re.search(r"(?<![a-z])(rect(ified)?|undistorted)(?![a-z])", image_topic.lower())
    k, p = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
    matrix = p if (is_rectified and p[0, 0] > 0) or not k[0, 0] > 0 else k
    # The calibration is the whole sensor's. Shares of the region make binning drop out.
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and width and height):
        return None
    focal = matrix[0, 0] / width, matrix[1, 1] / height
    centre = (matrix[0, 2] - roi.x_offset) / width, (matrix[1, 2] - roi.y_offset) / height
    if is_rectified or not any(info.d):
        return Pinhole(*focal, *centre)
    is_fisheye, count = DISTORTION_MODELS.get(info.distortion_model or "plumb_bob", (False, 0))
    if any(info.d[count:]):
        return None
    return Pinhole(*focal, *centre, (*info.d, *[0.0] * count)[:count], is_fisheye)

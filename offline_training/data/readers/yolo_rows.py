"""Parses the rows of YOLO label files: boxes, polygons, oriented boxes, tracks and poses."""

from collections.abc import Sequence
from pathlib import Path

from offline_training.data.dataset import Box
from offline_training.data.readers.boxes import compute_bounds, make_centred_box
from offline_training.data.readers.records import Shape
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError

MAX_OVERSHOOT = 0.01  # The fraction by which rounding may take a value past the image's edge.
VISIBLE_KEYPOINT = 2


def _resembles_pose(values: Sequence[float]) -> bool:
    """Return whether a polygon's `values` read better as a box with keypoints inside it."""
    left, top, right, bottom = make_centred_box(*values[:4])
    if min(left, top) < -MAX_OVERSHOOT or max(right, bottom) > 1 + MAX_OVERSHOOT:
        return False

    def contains(x: float, y: float) -> bool:
        x_margin, y_margin = (right - left) / 10, (bottom - top) / 10
        return left - x_margin <= x <= right + x_margin and top - y_margin <= y <= bottom + y_margin

    stride = 3 if len(values) % 3 == 1 and set(values[6::3]) <= {0, 1} else 2
    keypoints = zip(values[4::stride], values[5::stride], strict=True)
    return not contains(*values[2:4]) and all(contains(x, y) for x, y in keypoints if x or y)


class RowParser:
    """Parses the label files of one data set, and counts the rows that may be poses."""

    def __init__(self) -> None:
        self._polygon_count = 0
        self._pose_like_locations: list[str] = []

    def _parse_box(self, values: list[float], keypoint_value_count: int, location: str) -> Box:
        extra_values = values[4:]
        if keypoint_value_count:
            if len(extra_values) not in (0, keypoint_value_count, keypoint_value_count + 1):
                raise InputError(
                    f"{location}: expected a box and the {keypoint_value_count} values of "
                    f"`kpt_shape`, got {len(extra_values)} values after the box"
                )
            return make_centred_box(*values[:4])
        flags = set(extra_values[2::3])
        has_flags = len(extra_values) % 3 == 0 and flags <= {0, 1, VISIBLE_KEYPOINT}
        is_pose = has_flags and (VISIBLE_KEYPOINT in flags or len(values) % 2 == 1)
        has_track_id = len(extra_values) == 1 and extra_values[0].is_integer()
        if not extra_values or is_pose or has_track_id:
            return make_centred_box(*values[:4])
        if len(values) % 2 and len(values) > 5 and values[-1].is_integer():
            values = values[:-1]  # A polygon with a track id.
        if len(values) % 2:
            raise InputError(
                f"{location}: expected `class x y width height`, or a polygon's points; "
                f"remove the last value, {values[-1]:g}, if it is a confidence"
            )
        self._polygon_count += 1
        if _resembles_pose(values):
            self._pose_like_locations.append(location)
        return compute_bounds(values)

    def parse_file(
        self, path: Path, labels: Sequence[str], keypoint_value_count: int = 0
    ) -> list[Shape]:
        shapes = []
        for line_number, line in enumerate(tables.read_text(path).splitlines(), 1):
            cells, location = line.split(), f"{path}, line {line_number}"
            if not cells:
                continue
            if len(cells) < 5:
                raise InputError(
                    f"{location}: expected `class x y width height`, or a polygon's points"
                )
            values = [tables.parse_number(cell, location) for cell in cells[1:]]
            left, top, right, bottom = box = self._parse_box(values, keypoint_value_count, location)
            extents = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            if not all(0 <= value <= 1 + MAX_OVERSHOOT for value in extents):
                raise InputError(f"{location}: give the box as fractions of the image, from 0 to 1")
            shapes.append(Shape(tables.parse_label(cells[0], labels, location), box))
        return shapes

    def check_polygons(self) -> None:
        """Raise if most rows that were read as polygons look like poses."""
        if 2 * len(self._pose_like_locations) > self._polygon_count:
            raise InputError(
                f"{self._pose_like_locations[0]} may be a polygon, or a box with keypoints; "
                "for keypoints, add `kpt_shape` to data.yaml"
            )

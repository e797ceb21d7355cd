"""The columnar form in which every reader returns a track."""

import math
from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tsr_perception.common import geodesy
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.measurements import USUAL_ACCURACY_M

METRES_PER_HDOP = 3.0
M_S_PER_KNOT = 1852 / 3600
NO_SPEED = -1.0  # What iOS, and loggers that copy it, write for an unknown speed.

Point = tuple[float, float, float, float, float]  # One row of `Points`.


class Points(NamedTuple):
    """Parallel arrays, in which NaN is a missing value. A row with no position is a gap."""

    time_s: Array
    latitude: Array
    longitude: Array
    accuracy_m: Array
    speed_m_s: Array

    @property
    def has_position(self) -> Array:
        return ~np.isnan(self.latitude)

    def select(self, indices: Array) -> "Points":
        """Return the rows of a mask or an index array. A full mask returns `self`, uncopied."""
        if indices.dtype == bool and indices.all():
            return self
        return Points(*(column[indices] for column in self))

    def compute_distances_m(self) -> Array:
        """Return the distance from each row to the next, or NaN where either has no position."""
        east_m, north_m = geodesy.metres_a_degree(0)
        east = (np.diff(self.longitude) + 180) % 360 - 180
        east *= east_m * np.cos(np.radians(self.latitude[1:]))
        return np.asarray(np.hypot(east, np.diff(self.latitude) * north_m))


def validate_position(latitude: float, longitude: float, location: str) -> tuple[float, float]:
    """Return the position, or two NaNs if it is incomplete or a receiver's placeholder (0, 0)."""
    if math.isnan(latitude + longitude) or latitude == longitude == 0:
        return math.nan, math.nan
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise InputError(
            f"{location}: latitude {latitude:g}, longitude {longitude:g} is outside ±90, ±180; "
            "give decimal degrees"
        )
    return latitude, longitude


def estimate_accuracy_m(accuracy_m: float, hdop: float) -> float:
    """Return one standard deviation. Loggers write 0 for a value that they do not know."""
    if accuracy_m > 0:
        return accuracy_m
    return METRES_PER_HDOP * hdop if hdop > 0 else USUAL_ACCURACY_M


def collect_points(rows: Iterable[Point]) -> Points:
    values = array("d")
    for row in rows:
        values.extend(row)
    return Points(*np.asarray(values).reshape(-1, len(Points._fields)).T)

"""`DrivenPath`: the positions of the last stretch driven, indexed by the odometer."""

from collections import deque
from typing import NamedTuple

from tsr_perception.common import geodesy
from tsr_perception.common.geodesy import Geo

STEP_M, MAX_WAYPOINT_COUNT = 3.0, 64
CHORD_M = 10.0  # A direction is taken over this much on either side, to average the fixes' noise.


class Waypoint(NamedTuple):
    distance_m: float
    point: Geo
    way: int | None


class DrivenPath(deque[Waypoint]):
    def __init__(self) -> None:
        super().__init__(maxlen=MAX_WAYPOINT_COUNT)

    def add_waypoint(self, waypoint: Waypoint) -> None:
        if not self or waypoint.distance_m - self[-1].distance_m >= STEP_M:
            self.append(waypoint)

    def find_waypoint(self, distance_m: float) -> Waypoint:
        return min(self, key=lambda waypoint: abs(waypoint.distance_m - distance_m))

    def get_direction(self, distance_m: float, chord_m: float = CHORD_M) -> complex:
        """Return 0 if the vehicle has not moved, or the path is empty."""
        if not self:
            return 0j
        start, end = (self.find_waypoint(distance_m + x).point for x in (-chord_m, chord_m))
        return geodesy.offset(start, end)

    def get_ways(self, distance_m: float, radius_m: float) -> set[int | None]:
        return {x.way for x in self if abs(x.distance_m - distance_m) <= radius_m}

"""Compares the signs that the vehicle passes with those that the map remembers there."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tsr_perception.bundle.labels import Label, Plate, meaning
from tsr_perception.common import geodesy
from tsr_perception.roadmap.driven_path import DrivenPath, Waypoint
from tsr_perception.roadmap.records import MapSign
from tsr_perception.roadmap.storage import RoadMap
from tsr_perception.track.events import EXCLUDING_PLATES, get_condition

MAX_ALONG_M = 25.0  # Between two sightings of one sign: the errors of the fixes, and of passing.
MAX_ACROSS_M = 14.0
MAX_FACING_ANGLE = 0.7  # In radians.
MIN_APPROACH_M = 30.0  # A sign is expected only if this much of the way to it was watched.
MAX_VIEW_M = 70.0
REVIEW_INTERVAL_M = 9.0


class SignPass(NamedTuple):
    track: int
    label: Label
    is_clear: bool  # The guard trusted it, and it was followed until it was close.
    plates: frozenset[Plate] = frozenset()


class SignFinding(NamedTuple):
    """A remembered sign that is changed or missing."""

    key: int
    remembered: MapSign
    instead: SignPass | None


class Review(NamedTuple):
    findings: list[SignFinding]
    new: list[MapSign]  # Clear signs that the map lacks.


def _faces(sign: MapSign, direction: complex) -> bool:
    facing = geodesy.direction_of(sign.heading_deg)
    return bool(direction) and geodesy.angle_between(facing, direction) <= MAX_FACING_ANGLE


class SignMemory:
    """A location is reviewed once the vehicle is `MAX_ALONG_M` beyond it."""

    def __init__(
        self, roadmap: RoadMap, path: DrivenPath, known_labels: Collection[str] | None
    ) -> None:
        """A sign whose label is not in `known_labels` cannot be read, so is never missed."""
        self._map, self._path, self._known_labels = roadmap, path, known_labels
        self._passes: list[tuple[Waypoint, SignPass]] = []
        self._unreviewed: list[tuple[Waypoint, SignPass]] = []
        self._reviewed_m: dict[int, float] = {}  # By a remembered sign's key.
        self._last_review_m = -math.inf
        self._nearby: dict[int, MapSign] = {}

    def interrupt(self) -> list[MapSign]:
        """End a watched stretch, and return its new signs that were not yet reviewed."""
        new = list(self._pop_new_signs(math.inf))
        self._path.clear()
        self._passes, self._last_review_m, self._nearby = [], -math.inf, {}
        return new

    def _is_new(self, waypoint: Waypoint, passed: SignPass) -> bool:
        direction = self._path.get_direction(waypoint.distance_m)
        return passed.is_clear and not any(
            sign.label == passed.label.name
            and abs(geodesy.offset(waypoint.point, sign.point)) <= MAX_ALONG_M
            and _faces(sign, direction)
            for sign in self._map.signs_near(waypoint.point, MAX_ALONG_M).values()
        )

    def _pop_new_signs(self, until_m: float) -> Iterator[MapSign]:
        while self._unreviewed and self._unreviewed[0][0].distance_m <= until_m:
            waypoint, passed = self._unreviewed.pop(0)
            distance_m, point, way = waypoint
            if (direction := self._path.get_direction(distance_m)) and self._is_new(
                waypoint, passed
            ):
                heading_deg, condition = (
                    geodesy.heading_deg(direction),
                    get_condition(passed.plates),
                )
                yield MapSign(passed.label.name, point, heading_deg, way, condition=condition)

    def _find_pass_m(self, sign: MapSign) -> float | None:
        """Return the odometer at which the vehicle passed the sign's front, if it did."""
        path = self._path
        ranges = ((abs(geodesy.offset(x.point, sign.point)), x.distance_m) for x in path)
        range_m, distance_m = min(ranges)
        ways = path.get_ways(distance_m, MAX_ALONG_M)
        is_ours = range_m <= MAX_ACROSS_M and (sign.way in ways or None in (sign.way, *ways))
        was_watched = distance_m - path[0].distance_m >= MIN_APPROACH_M
        is_faced = _faces(sign, path.get_direction(distance_m))
        return distance_m if is_ours and was_watched and is_faced else None

    def _compare_sign(self, key: int, sign: MapSign, distance_m: float) -> SignFinding | None:
        passes = [x for x in self._passes if abs(x[0].distance_m - distance_m) <= MAX_ALONG_M]
        if any(passed.label.name == sign.label for _, passed in passes):
            return None
        is_critical = meaning(sign.label).safety_critical
        passes.sort(
            key=lambda x: (not x[1].label.safety_critical, abs(x[0].distance_m - distance_m))
        )
        for waypoint, passed in passes:
            if (is_critical or passed.label.safety_critical) and self._is_new(waypoint, passed):
                return SignFinding(key, sign, passed)
        # A doubtful sign may be this one. Parked vans too often hide the non-critical ones.
        is_missing = is_critical and all(passed.is_clear for _, passed in passes)
        return SignFinding(key, sign, None) if is_missing else None

    def _review_signs(self, until_m: float) -> Iterator[SignFinding]:
        oldest_m = self._path[0].distance_m
        self._reviewed_m = {key: x for key, x in self._reviewed_m.items() if x >= oldest_m}
        self._passes = [x for x in self._passes if x[0].distance_m >= oldest_m]
        for key, sign in self._nearby.items():
            is_known = self._known_labels is None or sign.label in self._known_labels
            is_due = is_known and key not in self._reviewed_m
            distance_m = self._find_pass_m(sign) if is_due else None
            if distance_m is not None and distance_m <= until_m:
                self._reviewed_m[key] = self._path[-1].distance_m
                if finding := self._compare_sign(key, sign, distance_m):
                    yield finding

    def update(self, passes: Sequence[SignPass]) -> Review:
        """Call it after each addition to the path."""
        here = self._path[-1]
        for passed in passes:
            if not passed.label.plate:
                self._passes.append((here, passed))
                if not passed.plates & EXCLUDING_PLATES:
                    self._unreviewed.append((here, passed))
        if here.distance_m - self._last_review_m < REVIEW_INTERVAL_M:
            return Review([], [])
        self._last_review_m, until_m = here.distance_m, here.distance_m - MAX_ALONG_M
        self._nearby = self._map.signs_near(here.point, MAX_VIEW_M + REVIEW_INTERVAL_M)
        return Review(list(self._review_signs(until_m)), list(self._pop_new_signs(until_m)))

    def find_signs_in_view(self, heading: complex) -> Iterator[MapSign]:
        """Yield the remembered signs that may be in view, or are just being passed."""
        for sign in self._nearby.values():
            ahead = geodesy.offset(self._path[-1].point, sign.point) / heading
            is_ahead = -MAX_ALONG_M <= ahead.real <= MAX_VIEW_M
            is_beside = abs(ahead.imag) <= MAX_ACROSS_M + max(ahead.real, 0) / 2
            if is_ahead and is_beside and _faces(sign, heading):
                yield sign

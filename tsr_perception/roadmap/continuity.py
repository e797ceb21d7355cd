"""Checks that successive matches are connected in the road graph, and detects turns."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from tsr_perception.common.geodesy import angle_between
from tsr_perception.ego.estimates import Odometry
from tsr_perception.roadmap.driven_path import DrivenPath
from tsr_perception.roadmap.graph import RoadGraph, Segment
from tsr_perception.roadmap.matching import MINOR_ROADS, Place, get_sort_kph, is_same_road

HISTORY_M = 100.0  # The matcher may revise its choice at a fork this far back.
MAX_PATH_M = 500.0  # No connection is searched for over a longer gap in the matches.
PATH_MARGIN_M, ODOMETER_ERROR = 30.0, 1.2
# A match that is not connected is used after this distance and time. Multipath lasts less.
QUARANTINE_M, QUARANTINE_S = 60.0, 5.0
HIGHER_LIMIT_FACTOR = 4  # Of the quarantine, for a road with a higher limit close by the last.
# A branch is a turn if the heading changes by this angle, in radians, within this distance,
TURN_ANGLE, MAX_TURN_M = 0.6, 50.0
MIN_TURN_M, MIN_TURN_S = 10.0, 1.2  # and stays changed for this distance and time.
APPROACH_M = 60.0  # It must differ as much from the course over this distance to the junction.
CORNER_ANGLE, U_TURN_ANGLE = 1.0, 2.5


class _Visit(NamedTuple):
    segment: Segment
    start_m: float  # The odometer at the segment's start.


class _Junction(NamedTuple):
    distance_m: float
    direction: complex  # Of the road before it.
    deadline_m: float


class ContinuityChecker:
    def __init__(self, graph: RoadGraph, path: DrivenPath) -> None:
        self._graph, self._path = graph, path
        self._visits: deque[_Visit] = deque()  # Of connected segments.
        self._segment: Segment | None = None  # The last that was searched for.
        self._detached_m: float | None = None  # The odometer where the matches lost connection.
        self._connected_m = 0.0  # The odometer at the last connected match.
        self._branch: _Junction | None = None
        self._turning_m = math.inf  # The odometer since which the heading has left `_branch`'s.
        self._turn: _Junction | None = None

    @property
    def is_tentative(self) -> bool:
        return self._branch is not None or self._detached_m is not None

    @property
    def turn_m(self) -> float | None:
        """The odometer at the junction of a turn, for `MAX_TURN_M` after it is confirmed."""
        return self._turn.distance_m if self._turn else None

    def check_place(self, place: Place, heading: complex | None, odometry: Odometry) -> bool:
        """Return False while `place` is in quarantine, and has another limit than the last road."""
        segment, now_m = place.segment, odometry.distance_m
        if not (heading or self._visits):  # The direction of travel is still a guess.
            return True
        if segment != self._segment:
            self._segment = segment
            if self._connect(place, odometry):
                self._detached_m = None
            elif self._detached_m is None:
                self._detached_m, self._branch, self._turn = now_m, None, None
        if self._detached_m is not None:
            last = self._visits[-1].segment
            if segment.kind in MINOR_ROADS:  # These often run beside a road that the map lacks.
                self._detached_m = now_m
            is_opposite = angle_between(segment.direction, last.direction) > U_TURN_ANGLE
            is_u_turn = is_opposite and segment.way == last.way
            quarantine_m = max(QUARANTINE_M, QUARANTINE_S * odometry.speed_m_s)
            is_recent = self._detached_m - self._connected_m < MAX_PATH_M
            if is_recent and not is_u_turn and get_sort_kph(segment) > get_sort_kph(last):
                quarantine_m *= HIGHER_LIMIT_FACTOR
            if now_m - self._detached_m < quarantine_m:
                return segment.limit == last.limit
            if is_u_turn:
                self._turn = _Junction(self._detached_m, last.direction, now_m + MAX_TURN_M)
            self._visits, self._detached_m = deque([_Visit(segment, now_m - place.along_m)]), None
        self._connected_m = now_m
        if self._turn and now_m > self._turn.deadline_m:
            self._turn = None
        if self._branch:
            self._confirm_turn(self._branch, segment, heading or self._branch.direction, odometry)
        return True

    def _confirm_turn(
        self, branch: _Junction, segment: Segment, heading: complex, odometry: Odometry
    ) -> None:
        """A jump of the fixes also changes the heading, but only until the next fix."""
        now_m = odometry.distance_m
        angle = min(angle_between(x, branch.direction) for x in (heading, segment.direction))
        # The path between two matches may have corners that the vehicle never drove.
        course = self._path.get_direction(branch.distance_m - APPROACH_M / 2, APPROACH_M / 2)
        angle = min(angle, angle_between(heading, course or heading))
        if angle <= TURN_ANGLE or angle_between(heading, segment.direction) > CORNER_ANGLE:
            self._turning_m = math.inf
            self._branch = None if now_m > branch.deadline_m else branch
            return
        self._turning_m = min(self._turning_m, now_m)
        if now_m - self._turning_m >= max(MIN_TURN_M, MIN_TURN_S * odometry.speed_m_s):
            self._branch, self._turn = None, branch._replace(deadline_m=now_m + MAX_TURN_M)

    def _connect(self, place: Place, odometry: Odometry) -> bool:
        """Append `place` to the visits if a path of the distance driven leads to it."""
        segment, visits = place.segment, self._visits
        visit = _Visit(segment, odometry.distance_m - place.along_m)
        if not visits or self._is_adjacent(visits[-1].segment, place, odometry):
            visits.append(visit)
            return True
        for index in reversed(range(len(visits))):
            first, start_m = visits[index]
            gap_m = min(max(visit.start_m - start_m - first.length_m, 0), MAX_PATH_M)
            max_m = first.length_m + ODOMETER_ERROR * gap_m + PATH_MARGIN_M
            if path := self._graph.find_path(first, segment, max_m):
                break
        else:
            return False
        if index < len(visits) - 1:  # The matcher has revised its choice.
            self._branch = self._turn = None
        for _ in range(len(visits) - index - (len(path) > 1)):
            visits.pop()
        junction_m = visit.start_m - math.fsum(x.length_m for x in path[:-1])
        for before, after in pairwise(path):
            junction_m += before.length_m
            if self._is_branch(before, after):
                deadline_m = max(junction_m + MAX_TURN_M, odometry.distance_m + MIN_TURN_M)
                if not self._branch:
                    self._branch = _Junction(junction_m, before.direction, deadline_m)
                    self._turning_m = math.inf
                self._branch = self._branch._replace(deadline_m=deadline_m)
        visits.append(visit)
        while len(visits) > 1 and visits[1].start_m < visit.start_m - HISTORY_M:
            visits.popleft()
        return True

    def _is_adjacent(self, last: Segment, place: Place, odometry: Odometry) -> bool:
        """Whether `place` is reached in reverse, or shows the same road in another layer."""
        if odometry.speed_m_s < 0 and last in self._graph.successors(place.segment):
            return True
        return last.layer != place.segment.layer and is_same_road(last, place, PATH_MARGIN_M)

    def _is_branch(self, before: Segment, after: Segment) -> bool:
        """Whether `after` is another road: a side road, or either arm at the end of a road."""
        successors = self._graph.successors(before)
        angle = min(angle_between(before.direction, x.direction) for x in successors)
        is_t_junction = len(successors) > 1 and angle > CORNER_ANGLE
        return after.way != before.way and (after != successors[0] or is_t_junction)

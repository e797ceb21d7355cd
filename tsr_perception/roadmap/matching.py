"""Online map matching, by multiple hypotheses that follow the road graph.

Each hypothesis has a Kalman filter of its place along the road and of the receiver's error. That
error changes slowly, so a road is judged by the shape of the drive more than by its nearness.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from tsr_perception.common import geodesy
from tsr_perception.common.arrays import Array
from tsr_perception.ego.estimates import FixStep
from tsr_perception.roadmap.graph import RoadGraph, Segment
from tsr_perception.roadmap.records import MapLimit

# The noise model.
ERROR_LASTS_S = 40.0  # How long a receiver's error takes to change.
LANE_M = 2.0  # A lane lies about this far from a way's line.
LEAST_NOISE_M2, MOST_NOISE_M2, NOISE_MEMORY = 1.0, 36.0, 0.9  # Of one fix; it is learned.
# Of each step's distance, with speed and without. An odometer's small error does not average out.
MEASURED_ERROR, GUESSED_ERROR = 0.14, 0.2
CORNER_M = 2.0  # By how much a vehicle cuts a corner, for each radian; half that across.
TAILS = 6.0  # Student's degrees of freedom, so that one wild fix ends no hypothesis.
OVERSHOOT_M = 1.5  # How far a place may lie beyond its segment's end.

# Costs, in nats.
EXIT_COST = 1.5  # Turning off the natural continuation.
FRESH_COST = 10.0  # A road that is not connected, as after a U-turn or a gap in the map.
CLOSE_CALL = 1.0  # Hypotheses within this of the best must agree on the limit.
# A hypothesis within this of the best may still be the true one. The second is for `MINOR_ROADS`.
PLAUSIBLE_COST, MINOR_PLAUSIBLE_COST = 5.0, 2.5
HOPELESS = 14.0
# Per second, for an error beyond that many sigmas: the filter has then absorbed a jump as an error.
EXCESS_ERROR_COST, MAX_ERROR_SIGMAS = 0.25, 3.0

MINOR_ROADS = ("service", "track")
UNMAPPED_KPH = 50.5  # Sorts a road without a limit just above the limit in towns.
MOST_HYPOTHESES = 10
MIN_ACQUISITION_S = 5.0  # The first fixes may be displaced by multipath, which lasts less.
SEARCH_M = 12.0  # Before and beyond the expected place.
# Over a longer gap than the first, as in a tunnel, only the most probable path is tried.
BRANCHING_M, LONGEST_STEP_M = 100.0, 1000.0
WIDEST_M = 8.0  # A road further from the fix than this and 2.5 of its accuracies is another.
WIDEST_ANGLE, HEADING_ERROR = 1.0, 0.35  # In radians, between the course and a fresh road.
SAME_ROAD_M, SAME_ROAD_ANGLE = 5.0, 0.4  # A higher layer's way so near shows the same road.


class Place(NamedTuple):
    segment: Segment
    along_m: float


class Hypothesis(NamedTuple):
    place: Place
    error: complex  # From the place to the fix.
    covariance: Array  # Of the distance along, and of the error's east and north.
    cost: float
    is_fresh: bool  # It rests on one fix.
    origin: tuple[float, Segment]  # The fix's stamp and the segment where its first ancestor began.


class _Candidate(NamedTuple):
    """Where a hypothesis is expected, if it went on to this segment."""

    parent: Hypothesis
    place: Place
    residual: complex
    turned: float
    cost: float


def get_sort_kph(segment: Segment) -> float:
    return (segment.limit.kph or math.inf) if segment.limit else UNMAPPED_KPH


def _widest_m(step: FixStep) -> float:
    return WIDEST_M + 2.5 * max(step.fix.accuracy_m, LANE_M)


def _error_m2(step: FixStep) -> float:
    return step.fix.accuracy_m**2 + LANE_M**2


class MapMatcher:
    def __init__(self, graph: RoadGraph) -> None:
        self._graph, self._noise_m2 = graph, 2 * LEAST_NOISE_M2
        self.is_acquired = False  # Whether one road has ever fitted alone for `MIN_ACQUISITION_S`.
        self.is_new = True  # Whether the best hypothesis is younger than that.
        self._undecided_stamp = math.inf
        self._hypotheses: list[Hypothesis] = []
        self._plausible: list[Hypothesis] = []
        self._limits: list[MapLimit | None] = []  # The last one that was given, if any.

    def _candidates(self, step: FixStep, kept: float) -> Iterator[_Candidate]:
        point = step.fix.point
        for parent in self._hypotheses:
            ahead_m = parent.place.along_m + step.distance_m
            reach = parent.place.segment, ahead_m + SEARCH_M
            paths = self._graph.branches(*reach)
            if step.distance_m > BRANCHING_M:
                paths = ((*entry, 0, 0.0) for entry in self._graph.onward(*reach))
            elif step.distance_m < 0 and ahead_m < SEARCH_M:  # In reverse.
                behind = self._graph.find_predecessors(parent.place.segment)
                paths = chain(paths, ((x, -x.length_m, 0, 0.0) for x in behind))
            for segment, start_m, exits, turned in paths:
                if (along_m := ahead_m - start_m) < segment.length_m + SEARCH_M:
                    seen = (segment.project(point) - along_m) * segment.direction
                    residual, cost = seen - kept * parent.error, parent.cost + EXIT_COST * exits
                    yield _Candidate(parent, Place(segment, along_m), residual, turned, cost)

    def _continued(self, step: FixStep) -> list[Hypothesis]:
        kept = math.exp(-step.duration_s / ERROR_LASTS_S)
        if not (found := list(self._candidates(step, kept))):
            return []
        decay = np.array([1, kept, kept])
        covariances = np.array([x.parent.covariance for x in found]) * np.outer(decay, decay)
        slip_m = (MEASURED_ERROR if step.is_measured else GUESSED_ERROR) * step.distance_m
        drift = [slip_m**2 + 0.1, *[(1 - kept**2) * _error_m2(step)] * 2]
        corners = (CORNER_M * np.array([x.turned for x in found])) ** 2
        covariances += np.diag(drift) + corners[:, None, None] * np.diag([1, 0.25, 0.25])
        directions = np.array([x.place.segment.direction for x in found])
        model = np.zeros((len(found), 2, 3))
        model[:, :, 0], model[:, :, 1:] = directions[:, None].view(float), np.eye(2)
        shared = covariances @ model.swapaxes(1, 2)
        spreads = model @ shared + self._noise_m2 * np.eye(2)
        inverses = np.linalg.inv(spreads)
        residuals = np.array([x.residual for x in found])[:, None].view(float)[:, :, None]
        gains = shared @ inverses
        shifts = (gains @ residuals)[:, :, 0].tolist()
        covariances -= gains @ shared.swapaxes(1, 2)
        covariances = (covariances + covariances.swapaxes(1, 2)) / 2  # Or rounding errors grow.
        surprises = (residuals * (inverses @ residuals)).sum((1, 2))
        vagueness = np.log(np.linalg.det(spreads)) / 2
        costs = (TAILS + 2) / 2 * np.log1p(surprises / TAILS) + vagueness - vagueness.min()

        continued: list[tuple[Hypothesis, float]] = []
        for index, (parent, (segment, expected_m), _, _, cost) in enumerate(found):
            forward_m, east, north = shifts[index]
            along_m = min(max(expected_m + forward_m, 0), segment.length_m)
            overshoot_m = expected_m + forward_m - along_m
            error = kept * parent.error + complex(east, north) + overshoot_m * segment.direction
            cost += float(costs[index]) + (overshoot_m / OVERSHOOT_M) ** 2 / 2
            excess = abs(error) ** 2 / _error_m2(step) - MAX_ERROR_SIGMAS**2
            cost += EXCESS_ERROR_COST * max(excess, 0) * min(step.duration_s, 1)
            if abs(error) <= _widest_m(step):
                place = Place(segment, along_m)
                hypothesis = Hypothesis(
                    place, error, covariances[index], cost, False, parent.origin
                )
                continued.append((hypothesis, float(surprises[index])))
        if continued:  # A filter that fits has a surprise of 2.
            surprise = min(continued, key=lambda item: item[0].cost)[1]
            self._noise_m2 *= NOISE_MEMORY + (1 - NOISE_MEMORY) * min(surprise / 2, 4)
            self._noise_m2 = min(max(self._noise_m2, LEAST_NOISE_M2), MOST_NOISE_M2)
        return [hypothesis for hypothesis, _ in continued]

    def _fresh(self, step: FixStep, best: Hypothesis | None) -> Iterator[Hypothesis]:
        point, error_m2 = step.fix.point, _error_m2(step)
        for segment in self._graph.near(point, _widest_m(step)):
            angle = geodesy.angle_between(step.heading or segment.direction, segment.direction)
            if angle > WIDEST_ANGLE:
                continue
            seen = segment.project(point)
            along_m = min(max(seen.real, 0), segment.length_m)
            error = (seen - along_m) * segment.direction
            cost = FRESH_COST + (abs(error) ** 2 / error_m2 + (angle / HEADING_ERROR) ** 2) / 2
            # Whatever the error is along the road, the place is off by the opposite.
            tie = np.array([1, -segment.direction.real, -segment.direction.imag])
            covariance = error_m2 * np.outer(tie, tie) + self._noise_m2 * np.eye(3)
            is_correction = best is not None and _corrects(segment, best.place)
            place, origin = Place(segment, along_m), (step.fix.stamp, segment)
            if best and is_correction:
                cost = best.cost - 2 * CLOSE_CALL + abs(error) / _widest_m(step) / 2
                origin = best.origin
            yield Hypothesis(place, error, covariance, cost, not is_correction, origin)

    def update(self, step: FixStep) -> None:
        is_joined = step.distance_m <= LONGEST_STEP_M and math.isfinite(step.duration_s)
        continued = self._continued(step) if is_joined else []
        best = min(continued, key=lambda item: item.cost, default=None)
        ranked = sorted([*continued, *self._fresh(step, best)], key=lambda item: item.cost)
        by_segment: dict[Segment, Hypothesis] = {}
        for item in ranked:
            if (cost := item.cost - ranked[0].cost) < HOPELESS:
                by_segment.setdefault(item.place.segment, item._replace(cost=cost))
        self._hypotheses = list(by_segment.values())[:MOST_HYPOTHESES]
        if not continued:
            self._limits = []
        self._plausible = [x for x in self._hypotheses if _is_plausible(x, self._hypotheses[0])]
        if self.is_ambiguous or not self._plausible:
            self._undecided_stamp = step.fix.stamp
        origin_stamp = self._plausible[0].origin[0] if self._plausible else math.inf
        self.is_new = step.fix.stamp - origin_stamp < MIN_ACQUISITION_S
        self.is_acquired |= step.fix.stamp - self._undecided_stamp >= MIN_ACQUISITION_S

    @property
    def is_ambiguous(self) -> bool:
        """Whether the plausible hypotheses began on different roads."""
        return len({item.origin for item in self._plausible}) > 1

    def list_plausible_places(self, since_fix_m: float) -> list[Place]:
        """Return each place that the fixes do not rule out, the most probable first."""
        return list(filter(None, (self._advanced(x.place, since_fix_m) for x in self._plausible)))

    def _advanced(self, place: Place, metres: float) -> Place | None:
        along_m = place.along_m + metres
        for segment, start_m in self._graph.onward(place.segment, max(along_m, 0)):
            if along_m - start_m <= segment.length_m:
                return Place(segment, along_m - start_m)
        return None

    def place(self, since_fix_m: float) -> Place | None:
        """None if the vehicle is on no road of the map, or it is not clear on which."""
        close = [item for item in self._hypotheses if item.cost <= CLOSE_CALL]
        if not close or close[0].is_fresh:
            return None
        places = list(filter(None, (self._advanced(item.place, since_fix_m) for item in close)))
        if len({place.segment.limit for place in places}) > 1:
            # At a fork, the limit stays until the fixes say which way the vehicle took.
            places = [x for x in places if x.segment.limit in self._limits] or (
                places if self._limits else []
            )
        self._limits = [place.segment.limit for place in places[:1]]
        return places[0] if places else None


def _is_plausible(item: Hypothesis, best: Hypothesis) -> bool:
    """A road nearer to the fix counts at any cost, since `best` may have absorbed a jump."""
    if best.is_fresh or _corrects(best.place.segment, item.place):
        return False
    if item is not best and item.place.segment.kind in MINOR_ROADS:
        return bool(item.place.segment.limit) and item.cost <= MINOR_PLAUSIBLE_COST
    return item.cost <= PLAUSIBLE_COST or abs(item.error) < abs(best.error) - LANE_M


def _corrects(segment: Segment, place: Place) -> bool:
    return segment.layer > place.segment.layer and is_same_road(segment, place)


def is_same_road(segment: Segment, place: Place, margin_m: float = 0.0) -> bool:
    """Whether `segment`, extended by `margin_m` at both ends, runs along `place`."""
    seen = segment.project(place.segment.point(place.along_m))
    is_beside = (
        -margin_m <= seen.real <= segment.length_m + margin_m and abs(seen.imag) <= SAME_ROAD_M
    )
    angle = geodesy.angle_between(segment.direction, place.segment.direction)
    return is_beside and angle <= SAME_ROAD_ANGLE

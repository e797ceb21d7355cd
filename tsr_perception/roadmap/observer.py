"""The map's source: matches the vehicle to a road, and emits observations of it."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from tsr_perception.bundle.labels import meaning
from tsr_perception.ego.estimates import FixStep, Odometry, Pose
from tsr_perception.limit.law import Limit
from tsr_perception.limit.observations import MapObservation, RoadLimit
from tsr_perception.roadmap.continuity import ContinuityChecker
from tsr_perception.roadmap.driven_path import DrivenPath, Waypoint
from tsr_perception.roadmap.graph import RoadGraph
from tsr_perception.roadmap.horizon import Horizon
from tsr_perception.roadmap.matching import MINOR_ROADS, MapMatcher, Place, get_sort_kph
from tsr_perception.roadmap.records import MapLimit, MapSign
from tsr_perception.roadmap.sign_memory import SignFinding, SignMemory, SignPass
from tsr_perception.roadmap.storage import RoadMap
from tsr_perception.status import NO_MAP_LIMIT
from tsr_perception.track.expectation import Expectation

OUTSIDE_M = 2000.0  # With nothing of the map this near, the vehicle is outside it.
OUTSIDE = "the vehicle is outside the map"
NO_ROAD = "no road of the map fits the position"
NOT_CONNECTED = "the road that fits the position is not connected to the last one"


class MapView(NamedTuple):
    """What the map says at one pose."""

    reason: str  # Why it gives no limit; empty if it does.
    road: MapObservation | None = None
    expectation: Expectation | None = None
    way: int | None = None
    max_sign_kph: float = math.inf  # See `LimitObservations`.


@cache
def _to_road_limit(limit: MapLimit | None) -> RoadLimit | None:
    if limit is None:
        return None
    values = frozenset(kph or math.inf for kph in limit.signed)
    return RoadLimit(limit.kph or math.inf, limit.condition, values, limit.is_variable)


class MapObserver:
    """Any method raises `InputError` if the map proves damaged."""

    def __init__(self, roadmap: RoadMap, known_labels: Collection[str]) -> None:
        graph = RoadGraph(roadmap)
        self.is_outside = False
        self.path = DrivenPath()
        self._roadmap, self._matcher, self._horizon = roadmap, MapMatcher(graph), Horizon(graph)
        self._continuity = ContinuityChecker(graph, self.path)
        self._memory = SignMemory(roadmap, self.path, known_labels)
        self._place: Place | None = None

    def add_fix(self, step: FixStep) -> None:
        self._matcher.update(step)
        self.is_outside = not self._roadmap.has_anything_near(step.fix.point, OUTSIDE_M)

    def _is_recent(self, sign: MapSign) -> bool:
        """Whether `sign` overrules the road's own limit, being from a later source."""
        segment = self._place and self._place.segment
        return not (segment and segment.limit) or sign.source > segment.layer

    def observe_road(self, pose: Pose, odometry: Odometry) -> MapView:
        place, reason = self._matcher.place(pose.since_fix_m), NO_ROAD
        if place and not self._continuity.check_place(place, pose.heading, odometry):
            place, reason = None, NOT_CONNECTED
        self._place, way = place, place.segment.way if place else None
        self.path.add_waypoint(Waypoint(odometry.distance_m, pose.point, way))
        signs = list(self._memory.find_signs_in_view(pose.heading)) if pose.heading else []
        recent = frozenset(sign.label for sign in signs if self._is_recent(sign))
        expectation = self._build_expectation(signs, recent)
        lowest = self._find_lowest_place(place, pose)
        # At the start of a drive, no earlier road says which of the plausible ones is ours.
        if not self._matcher.is_acquired and (reason == NO_ROAD or self._matcher.is_ambiguous):
            # A service road that is merely plausible makes the limit unknown, not its own.
            is_minor = lowest and lowest != place and lowest.segment.kind in MINOR_ROADS
            place = None if is_minor else lowest
        if not place:
            limit = lowest and lowest.segment.kind not in MINOR_ROADS and lowest.segment.limit
            max_sign_kph = limit.highest_kph if limit else math.inf
            reason = OUTSIDE if self.is_outside else reason
            return MapView(reason, None, expectation, None, max_sign_kph)
        change = self._horizon.next_change(place)
        road = MapObservation(
            _to_road_limit(place.segment.limit),
            _to_road_limit(change.limit if change else None),
            change.distance_m if change else math.inf,
            bool(change and change.ends_this_way),
            self._continuity.is_tentative or place != lowest,
            self._continuity.turn_m if place == lowest else None,
            recent,
            self._matcher.is_new,
        )
        return MapView("" if road.limit else NO_MAP_LIMIT, road, expectation, way)

    def _find_lowest_place(self, matched: Place | None, pose: Pose) -> Place | None:
        """Return the plausible place with the lowest limit; `matched` if there is a tie."""
        places = self._matcher.list_plausible_places(pose.since_fix_m)
        places = [matched, *places] if matched else places
        return min(places, key=lambda place: get_sort_kph(place.segment), default=None)

    def _build_expectation(self, signs: Sequence[MapSign], recent: Collection[str]) -> Expectation:
        place = self._place
        roads = self._horizon.limits_in_view(place) if place else []
        ceilings = [(at_m, limit.highest_kph if limit else math.inf) for limit, at_m in roads]
        if numbers := [kph for label in recent if (kph := meaning(label).limit_kph)]:
            ceilings = [*(ceilings if place and place.segment.limit else ()), (0, max(numbers))]
        return Expectation(
            numbers=frozenset(kph for limit, _ in roads if limit for kph in limit.signed if kph),
            names=frozenset(sign.label for sign in signs),
            ceilings=ceilings,
        )

    def interrupt(self) -> None:
        """Call it in place of `review_signs` while the position or the image is lost."""
        self._memory.interrupt()

    def review_signs(self, passes: Sequence[SignPass]) -> tuple[list[SignFinding], Limit | None]:
        """Return the remembered signs that are changed or missing, and their lowest limit."""
        findings = self._memory.update(passes).findings
        limits = [
            Limit(kph, "", "map", finding.remembered.condition)
            for finding in findings
            if (kph := meaning(finding.remembered.label).limit_kph)
            if self._is_recent(finding.remembered)
        ]
        return findings, min(limits, key=lambda limit: limit.max_kph, default=None)

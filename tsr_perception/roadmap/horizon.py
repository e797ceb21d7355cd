"""The electronic horizon: the limits that lie ahead of a place on the map."""

import math
from functools import lru_cache
from typing import NamedTuple

from tsr_perception.roadmap.graph import RoadGraph, Segment
from tsr_perception.roadmap.matching import MINOR_ROADS, Place
from tsr_perception.roadmap.records import MapLimit

AHEAD_M = 1000.0  # Along the most probable path.
IN_VIEW_M = 200.0  # On any path. A sign in view is for one of these roads.


class Change(NamedTuple):
    limit: MapLimit | None
    distance_m: float
    ends_this_way: bool  # No other way lies before it.


class Horizon:
    def __init__(self, graph: RoadGraph) -> None:
        self._graph = graph
        self._change = lru_cache(16)(self._find_change)
        self._limits = lru_cache(16)(self._find_limits)

    def _find_change(self, first: Segment) -> Change | None:
        is_same_way = True
        for segment, start_m in self._graph.onward(first, first.length_m + AHEAD_M):
            if segment.limit != first.limit:
                return Change(segment.limit, start_m, is_same_way)
            is_same_way &= segment.way == first.way
        return None

    def _find_limits(self, first: Segment) -> dict[MapLimit | None, float]:
        nearest: dict[MapLimit | None, float] = {}
        for segment, start_m, *_ in self._graph.branches(first, first.length_m + IN_VIEW_M):
            # A driveway with no limit of its own does not explain a sign on the road.
            if segment.limit or segment.kind == first.kind or segment.kind not in MINOR_ROADS:
                nearest[segment.limit] = min(start_m, nearest.get(segment.limit, math.inf))
        return nearest

    def next_change(self, place: Place) -> Change | None:
        if change := self._change(place.segment):
            change = change._replace(distance_m=change.distance_m - place.along_m)
        return change if change and change.distance_m <= AHEAD_M else None

    def limits_in_view(self, place: Place) -> list[tuple[MapLimit | None, float]]:
        """Each with the distance to where it begins."""
        found = self._limits(place.segment).items()
        return [(limit, start_m - place.along_m) for limit, start_m in found]

"""The road graph: directed straight segments and their successors, loaded as they are needed."""

from collections.abc import Iterator
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

import numpy as np

from tsr_perception.common import geodesy
from tsr_perception.common.arrays import Array
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.records import MapLimit, Way
from tsr_perception.roadmap.storage import RoadMap

KEPT_WAYS, KEPT_SEGMENTS = 1024, 8192
SHORTEST_M = 0.01
# What makes a successor the natural one, in radians of turning that it is worth.
SAME_WAY, SAME_KIND = 1.0, 0.5


class Segment(NamedTuple):
    way: int
    start_node: int
    end_node: int
    start: Geo
    direction: complex  # Of length 1.
    length_m: float
    limit: MapLimit | None
    kind: str
    layer: int  # Where ways of two layers lie on each other, the higher corrects the lower.

    def point(self, along_m: float) -> Geo:
        return geodesy.moved(self.start, along_m * self.direction)

    def project(self, point: Geo) -> complex:
        """Metres along it from its start, + metres to its left * 1j."""
        return geodesy.offset(self.start, point) / self.direction


class RoadGraph:
    def __init__(self, roadmap: RoadMap) -> None:
        self._map, sources = roadmap, roadmap.sources()
        # OpenStreetMap's files share their ids, so they are one layer.
        osm = [number for number, source in sources.items() if source.kind == "osm"]
        self._layers = dict.fromkeys(osm, max(osm, default=0))
        self._way = lru_cache(KEPT_WAYS)(self._load)
        self.successors = lru_cache(KEPT_SEGMENTS)(self._successors)

    def _load(self, identity: int) -> tuple[Way, Array, int]:
        way, source = self._map.way(identity)
        return way, np.array(way.points), self._layers.get(source, source)

    def _leaving(self, identity: int, index: int, step: int) -> Iterator[Segment]:
        """The segment from a way's node to its next or last, if cars may drive it."""
        way, _, layer = self._way(identity)
        if 0 <= index + step < len(way.nodes) and (step > 0 or not way.is_one_way):
            start, first, last = way.points[index], way.nodes[index], way.nodes[index + step]
            vector = geodesy.offset(start, way.points[index + step]) or complex(SHORTEST_M)
            limit = way.forward if step > 0 else way.backward
            shape = start, vector / abs(vector), abs(vector)
            yield Segment(identity, first, last, *shape, limit, way.kind, layer)

    def near(self, point: Geo, radius_m: float) -> Iterator[Segment]:
        east, north = geodesy.metres_a_degree(point.imag)
        for identity in self._map.ways_near(point, radius_m):
            degrees = self._way(identity)[1] - point
            line = degrees.real * east + degrees.imag * (north * 1j)
            starts, steps = line[:-1], line[1:] - line[:-1] + SHORTEST_M**2
            nearest = starts + (-starts / steps).real.clip(0, 1) * steps
            for index in np.flatnonzero(np.abs(nearest) <= radius_m).tolist():
                yield from self._leaving(identity, index, 1)
                yield from self._leaving(identity, index + 1, -1)

    def _successors(self, segment: Segment) -> tuple[Segment, ...]:
        """The one that a vehicle most likely takes comes first. U-turns are left out."""
        found = [
            following
            for identity in self._map.ways_near(segment.point(segment.length_m), 1)
            for index, node in enumerate(self._way(identity)[0].nodes)
            if node == segment.end_node
            for step in (1, -1)
            for following in self._leaving(identity, index, step)
            if following.end_node != segment.start_node
        ]

        def oddness(following: Segment) -> float:
            turn = geodesy.angle_between(segment.direction, following.direction)
            same_way, same_kind = following.way == segment.way, following.kind == segment.kind
            return turn - SAME_WAY * same_way - SAME_KIND * same_kind

        return tuple(sorted(found, key=oddness))

    def find_predecessors(self, segment: Segment) -> Iterator[Segment]:
        return (x for x in self.near(segment.start, 1) if segment in self.successors(x))

    def find_path(self, first: Segment, last: Segment, max_m: float) -> list[Segment]:
        """Return the shortest path whose `last` starts within `max_m`; empty if there is none."""
        queue, visited, order = [(0.0, 0, [first])], {first}, count(1)
        while queue:
            start_m, _, path = heappop(queue)
            if path[-1] == last:
                return path
            end_m = start_m + path[-1].length_m
            for following in self.successors(path[-1]) if end_m <= max_m else ():
                if following not in visited:
                    visited.add(following)
                    heappush(queue, (end_m, next(order), [*path, following]))
        return []

    def onward(self, segment: Segment, reach_m: float) -> Iterator[tuple[Segment, float]]:
        """The most probable path. Each segment comes with its distance from the first's start."""
        start_m = 0.0
        while start_m <= reach_m:
            yield segment, start_m
            if not (successors := self.successors(segment)):
                return
            segment, start_m = successors[0], start_m + max(segment.length_m, SHORTEST_M)

    def branches(
        self, segment: Segment, reach_m: float
    ) -> Iterator[tuple[Segment, float, int, float]]:
        """The same for all paths, with how often each has turned off, and by what angle in all."""
        queue, seen = [(segment, 0.0, 0, 0.0)], {segment}
        for entry in queue:
            yield entry
            last, start_m, exits, turned = entry
            if start_m + last.length_m > reach_m:
                continue
            for rank, following in enumerate(self.successors(last)):
                if following not in seen:
                    seen.add(following)
                    turn = geodesy.angle_between(last.direction, following.direction)
                    end_m = start_m + last.length_m
                    queue.append((following, end_m, exits + bool(rank), turned + turn))

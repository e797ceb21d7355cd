"""The true route of a scenario, and the map that its vehicle is given."""

import cmath
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from offline_training.simulation.scenario import (
    MAX_LENGTH_M,
    MapRoute,
    OptionalLimit,
    RoadType,
    Scenario,
    Section,
)
from tsr_perception.common import geodesy
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.graph import RoadGraph, Segment
from tsr_perception.roadmap.records import MapLimit, Way
from tsr_perception.roadmap.storage import MapWriter, RoadMap, Source, is_map, open_map

ORIGIN = 10 + 50j  # A generated road starts here, heading east.
DEFAULT_KPH: dict[RoadType, float] = {"town": 50, "rural": 100, "motorway": math.inf}
HIGHWAY_TAGS: dict[RoadType, str] = {"town": "tertiary", "rural": "primary", "motorway": "motorway"}
OVERHANG_M = 200  # Mapped roads continue this far beyond the route and its junctions.
MAP_CORRIDOR_M = 1200  # Covers the horizon of `limit_ahead`.
MIN_TURN_RAD = math.radians(30)


class Stretch(NamedTuple):
    """A straight part of the route. Limits are in km/h; `math.inf` is unlimited."""

    start_m: float
    road_type: RoadType
    kph: float
    map_kph: float  # NaN where the vehicle's map has no limit, or the vehicle has no map.
    is_turn: bool  # Whether the vehicle turns onto another road at `start_m`.
    way: int


class Route:
    def __init__(self, origin: Geo, points: Sequence[complex], stretches: list[Stretch]) -> None:
        """`points`: the stretches' ends, in metres east + north * 1j from `origin`."""
        self.origin, self.points, self.stretches = origin, points, stretches
        self.length_m = stretches[-1].start_m + abs(points[-1] - points[-2])
        self.starts_m = np.array([stretch.start_m for stretch in stretches])
        if self.length_m > MAX_LENGTH_M:
            raise InputError(f"the route has {self.length_m:.0f} m; the maximum is {MAX_LENGTH_M}")

    def find_indices(self, positions_m: Array | float) -> Array:
        return np.asarray(np.maximum(np.searchsorted(self.starts_m, positions_m, "right") - 1, 0))

    def interpolate_points(self, positions_m: Array) -> Array:
        return np.asarray(np.interp(positions_m, [*self.starts_m, self.length_m], self.points))

    def get_stretch(self, position_m: float) -> Stretch:
        return self.stretches[int(self.find_indices(position_m))]


def convert_to_kph(limit: OptionalLimit) -> float:
    return math.inf if limit == "unlimited" else math.nan if limit == "unknown" else limit


def get_section_kph(section: Section) -> float:
    return convert_to_kph(section.limit) if section.limit else DEFAULT_KPH[section.type]


def _create_map_limit(kph: float) -> MapLimit | None:
    return None if math.isnan(kph) else MapLimit(None if math.isinf(kph) else int(kph))


def _generate_route(sections: Sequence[Section], has_map: bool) -> Route:
    points, stretches, start_m, heading = [0j], [], 0.0, 0.0
    for way, section in enumerate(sections, 1):
        heading += math.radians(section.turn_deg)
        points.append(points[-1] + cmath.rect(section.length_m, heading))
        kph = get_section_kph(section)
        map_kph = convert_to_kph(section.map_limit) if section.map_limit else kph
        is_turn = way > 1 and section.turn_deg != 0
        stretches.append(
            Stretch(start_m, section.type, kph, map_kph if has_map else math.nan, is_turn, way)
        )
        start_m += section.length_m
    return Route(ORIGIN, points, stretches)


def _generate_ways(scenario: Scenario, route: Route) -> Iterator[Way]:
    """Yield one way per section, the continuation at each junction, and the parallel roads."""
    assert scenario.road
    directions = [(end - start) / abs(end - start) for start, end in pairwise(route.points)]
    points = list(route.points)
    points[0] -= OVERHANG_M * directions[0]
    points[-1] += OVERHANG_M * directions[-1]
    ids = count(len(points) + 1)

    def create_way(
        way: int, nodes: dict[int, complex], road_type: RoadType, forward: float, backward: float
    ) -> Way:
        geo_points = [geodesy.moved(ORIGIN, point) for point in nodes.values()]
        limits = _create_map_limit(forward), _create_map_limit(backward)
        tag, is_one_way = HIGHWAY_TAGS[road_type], road_type == "motorway"
        return Way(way, list(nodes), geo_points, tag, is_one_way, *limits)

    for index, (section, stretch) in enumerate(zip(scenario.road, route.stretches, strict=True)):
        opposite_kph = convert_to_kph(section.opposite_limit or "unknown")
        limits = stretch.map_kph, opposite_kph if section.opposite_limit else stretch.map_kph
        end, end_node = points[index + 1], index + 2
        nodes = {index + 1: points[index], end_node: end}
        yield create_way(stretch.way, nodes, section.type, *limits)
        if index + 1 < len(directions) and route.stretches[index + 1].is_turn:
            nodes = {end_node: end, next(ids): end + OVERHANG_M * directions[index]}
            yield create_way(next(ids), nodes, section.type, *limits)
    for road in scenario.parallel_roads:
        # The mitre keeps the distance to both stretches at a corner.
        mitres = [
            1j * (before + after) / (1 + (before / after).real)
            for before, after in pairwise([directions[0], *directions, directions[-1]])
        ]
        nodes = {next(ids): x + road.offset_m * y for x, y in zip(points, mitres, strict=True)}
        kph = convert_to_kph(road.limit)
        yield create_way(next(ids), nodes, road.type, kph, kph)


def classify_segment(segment: Segment, kph: float) -> RoadType:
    """EU 2021/1958 counts expressways as motorways. A map does not say where towns are."""
    if segment.kind.startswith(("motorway", "trunk")):
        return "motorway"
    return "town" if kph <= DEFAULT_KPH["town"] else "rural"


def _find_segments(route: MapRoute, graph: RoadGraph) -> Iterator[Segment]:
    candidates: Sequence[Segment] = list(graph.near(complex(*route.start[::-1]), 50))
    for nodes in pairwise(route.nodes):
        segment = next((x for x in candidates if (x.start_node, x.end_node) == nodes), None)
        if segment is None:
            raise InputError(
                f"{route.file} has no drivable segment from node {nodes[0]} to node {nodes[1]}; "
                "check route.nodes, and that route.start is the first node's position"
            )
        yield segment
        candidates = graph.successors(segment)


def _trace_route(route: MapRoute, graph: RoadGraph, has_map: bool) -> Route:
    segments, stretches, start_m = list(_find_segments(route, graph)), [], 0.0
    for previous, segment in pairwise([segments[0], *segments]):
        if segment.limit is None:
            raise InputError(f"way {segment.way} of {route.file} has no limit to use as the truth")
        kph = segment.limit.kph or math.inf
        map_kph = route.wrong_ways.get(segment.way, kph) if has_map else math.nan
        successors = graph.successors(previous) if previous is not segment else ()
        angle = geodesy.angle_between(previous.direction, segment.direction)
        is_turn = len(successors) > 1 and (segment != successors[0] or angle > MIN_TURN_RAD)
        road_type = classify_segment(segment, kph)
        stretches.append(Stretch(start_m, road_type, kph, map_kph, is_turn, segment.way))
        start_m += segment.length_m
    origin, last = segments[0].start, segments[-1]
    ends = [*(segment.start for segment in segments), last.point(last.length_m)]
    return Route(origin, [geodesy.offset(origin, point) for point in ends], stretches)


def _copy_corridor(source: RoadMap, target: MapWriter, route: Route, spec: MapRoute) -> None:
    """Copy what lies near `route`, so that the cost does not depend on the map's size."""
    for description in source.sources().values():
        target.begin_source(description)
    positions_m = np.arange(0, route.length_m + MAP_CORRIDOR_M / 2, MAP_CORRIDOR_M / 2)
    offsets = route.interpolate_points(positions_m)
    centres = [geodesy.moved(route.origin, offset) for offset in offsets.tolist()]
    for way_id in sorted({x for point in centres for x in source.ways_near(point, MAP_CORRIDOR_M)}):
        way, target.source = source.way(way_id)
        if kph := spec.wrong_ways.get(way_id):
            way = way._replace(forward=MapLimit(kph), backward=MapLimit(kph))
        target.add_way(way)
    signs = {}
    for centre in centres if spec.keep_signs else ():
        signs.update(source.signs_near(centre, MAP_CORRIDOR_M))
    for sign in signs.values():
        target.source = sign.source
        target.add_signs([sign])


class RoadBuilder:
    """Builds routes and vehicle maps. Each map file is converted and opened once."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._maps: dict[str, tuple[RoadMap, RoadGraph]] = {}

    def close(self) -> None:
        self._stack.close()

    def load_map(self, file: str) -> tuple[RoadMap, RoadGraph]:
        """`file` is a map, or any source of `sign-guard map build`."""
        if file not in self._maps:
            path = Path(file)
            if not (path.is_file() and is_map(path)):
                path = Path(self._stack.enter_context(TemporaryDirectory()), "map.db")
                build_map([Path(file)], path)
            roadmap = self._stack.enter_context(closing(open_map(path)))
            self._maps[file] = roadmap, RoadGraph(roadmap)
        return self._maps[file]

    def build_route(self, scenario: Scenario) -> Route:
        if scenario.route:
            return _trace_route(scenario.route, self.load_map(scenario.route.file)[1], scenario.map)
        assert scenario.road
        return _generate_route(scenario.road, scenario.map)

    def build_vehicle_map(self, scenario: Scenario, route: Route) -> RoadMap:
        """Return an in-memory map, which the caller closes."""
        writer = MapWriter(Path(":memory:"))
        if scenario.route:
            _copy_corridor(self.load_map(scenario.route.file)[0], writer, route, scenario.route)
        else:
            writer.begin_source(Source("scenario", "osm", "generated by the simulator"))
            for way in _generate_ways(scenario, route):
                writer.add_way(way)
        writer.commit()
        return writer

"""Random scenarios without faults: a generated road or a map's route, with its true signs."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from offline_training.simulation.road import (
    DEFAULT_KPH,
    RoadBuilder,
    Route,
    get_section_kph,
)
from offline_training.simulation.scenario import (
    Limit,
    MapRoute,
    MotionStep,
    RoadType,
    Scenario,
    Section,
    Sensors,
    Sign,
)
from tsr_perception.common import geodesy
from tsr_perception.common.errors import InputError
from tsr_perception.roadmap.graph import Segment

Rng = np.random.Generator
Item = TypeVar("Item")

LIMITS_KPH = (10, 20, 30, 40, 50, 60, 70, 80, 100, 120, 130)
SECTION_LIMITS: dict[RoadType, tuple[Limit, ...]] = {
    "town": (30, 30, 40, 50, 50, 50, 60),
    "rural": (50, 60, 70, 70, 80, 100, 100, 100),
    "motorway": (80, 100, 120, 120, 130, "unlimited", "unlimited"),
}
# A section of each type is this many times the mean length; faster roads change their limit less.
SECTION_SCALES: dict[RoadType, float] = {"town": 0.5, "rural": 1.0, "motorway": 1.5}
NEXT_TYPES: dict[RoadType, tuple[RoadType, ...]] = {
    "town": ("rural",),
    "rural": ("town", "town", "motorway"),
    "motorway": ("rural",),
}
TYPE_CHANGE_PROBABILITY, TURN_PROBABILITY, ZONE_PROBABILITY = 0.35, 0.15, 0.5
MIN_SECTION_M, FIRST_SIGN_M, MIN_SIGN_GAP_M, MAX_MISPLACEMENT_M = 90, 60, 45, 5
MEAN_WAY_M = 200  # A real map has several ways per limit.
SIGN_OFFSETS_M, FIX_ERRORS_M, SPEED_ERROR_SIGMA = (-5, -3), (3, 5), 0.02
AREA_SIGN_WIDTH_M, MOTORWAY_SIGN_WIDTH_M = 0.9, 0.75
END_MARGIN_M = 25  # Nearer to a walk's end, fixes may lie on a way that has no ground truth.
EVERYWHERE = 0j, 4e7  # A centre and a radius.
MAX_WALK_ATTEMPTS, MAX_WALK_TURN_RAD, MIN_WALK_FRACTION = 2000, 2.2, 0.3


def choose_item(rng: Rng, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def draw_number(rng: Rng, low: float, high: float) -> float:
    """Return a uniform sample with one decimal, so that a saved scenario is readable."""
    return round(rng.uniform(low, high), 1)


def _create_sign(rng: Rng, at_m: float, label: str, road_type: RoadType) -> Sign:
    sign = Sign(at_m=round(at_m, 1), label=label, offset_m=draw_number(rng, *SIGN_OFFSETS_M))
    if any(word in label for word in ("town", "zone", "motorway")):
        return replace(sign, width_m=AREA_SIGN_WIDTH_M)
    return replace(sign, width_m=MOTORWAY_SIGN_WIDTH_M) if road_type == "motorway" else sign


def get_limit_label(kph: float) -> str:
    return "end_all_restrictions" if math.isinf(kph) else f"speed_limit_{kph:g}"


def _draw_sections(rng: Rng, length_m: float, section_m: float) -> Iterator[tuple[Section, str]]:
    """Yield each section, and the label of the sign at its start. Signs follow German practice."""
    road_type: RoadType = choose_item(rng, list(DEFAULT_KPH))
    kph, label, start_m = math.nan, "", 0.0
    while start_m < length_m:
        previous_type, previous_kph, previous_label = road_type, kph, label
        if previous_label == "zone_30":
            limit, label = None, "end_zone_30"
        elif not start_m or rng.random() < TYPE_CHANGE_PROBABILITY:
            road_type = choose_item(rng, NEXT_TYPES[road_type]) if start_m else road_type
            limit = None
            label = {"town": "town_entry", "rural": "town_exit", "motorway": "motorway"}[road_type]
            if previous_type == "motorway" != road_type:
                label = "end_motorway"
        else:
            limits = [x for x in SECTION_LIMITS[road_type] if x != previous_kph]
            limits = [x for x in limits if not (x == "unlimited" and math.isinf(previous_kph))]
            limit = choose_item(rng, limits)
            label = "end_all_restrictions" if limit == "unlimited" else f"speed_limit_{limit}"
            if limit == DEFAULT_KPH[road_type] and rng.random() < 0.5:
                is_specific = previous_label.startswith("speed_limit") and rng.random() < 0.5
                label = f"end_{previous_label}" if is_specific else "end_all_restrictions"
            if road_type == "town" and limit == 30 and rng.random() < ZONE_PROBABILITY:
                label = "zone_30"
        size_m = max(section_m * SECTION_SCALES[road_type] * rng.uniform(0.4, 1.6), MIN_SECTION_M)
        is_turn = start_m and road_type != "motorway" and rng.random() < TURN_PROBABILITY
        section = Section(
            length_m=round(size_m + (0 if start_m else FIRST_SIGN_M)),
            type=road_type,
            limit=limit,
            turn_deg=choose_item(rng, (-90, -45, 45, 90)) if is_turn else 0,
        )
        yield section, label
        if label == "end_motorway":  # The exit is followed by the next road's own limit.
            label = f"speed_limit_{(limit := choose_item(rng, (50, 70, 100)))}"
            section = Section(length_m=section.length_m, limit=limit)
            yield section, label
        kph, start_m = get_section_kph(section), start_m + section.length_m


def _draw_sensors(rng: Rng) -> Sensors:
    speed_error = round(rng.normal(0, SPEED_ERROR_SIGMA), 3)
    return Sensors(fix_error_m=draw_number(rng, *FIX_ERRORS_M), speed_error=speed_error)


def generate_road_scenario(rng: Rng, length_m: float, section_m: float) -> Scenario:
    """Return a drive of at least `length_m`, whose limit changes about every `section_m`."""
    sections, signs, start_m = list[Section](), [], 0.0
    for section, label in _draw_sections(rng, length_m, section_m):
        if label == "end_motorway":
            section = replace(section, length_m=MIN_SECTION_M, turn_deg=0)
        misplacement_m = rng.uniform(-MAX_MISPLACEMENT_M, MAX_MISPLACEMENT_M)
        at_m = start_m + misplacement_m if start_m else FIRST_SIGN_M
        signs.append(_create_sign(rng, at_m, label, section.type))
        way_count = max(round(section.length_m / MEAN_WAY_M * rng.uniform(0.5, 1.5)), 1)
        way = replace(section, length_m=round(section.length_m / way_count))
        sections += [way, *[replace(way, turn_deg=0)] * (way_count - 1)]
        start_m += way_count * way.length_m
    seed = int(rng.integers(2**31))
    return Scenario(seed=seed, road=sections, map=True, signs=signs, sensors=_draw_sensors(rng))


def _has_plain_limit(segment: Segment) -> bool:
    """Return whether the limit is known, unconditional, and a number that a sign can show."""
    limit = segment.limit
    return bool(limit and limit == type(limit)(limit.kph) and limit.kph in (*LIMITS_KPH, None))


def _place_route_signs(rng: Rng, route: Route) -> Iterator[Sign]:
    """Yield a sign for each limit that lasts `MIN_SIGN_GAP_M` or more."""
    runs = [next(run) for _, run in groupby(route.stretches, lambda stretch: stretch.kph)]
    for stretch, end_m in zip(runs, [*(x.start_m for x in runs[1:]), route.length_m], strict=True):
        if end_m - max(stretch.start_m, FIRST_SIGN_M) >= MIN_SIGN_GAP_M:
            at_m = stretch.start_m + rng.uniform(-MAX_MISPLACEMENT_M, MAX_MISPLACEMENT_M)
            label = "motorway" if math.isinf(stretch.kph) else get_limit_label(stretch.kph)
            yield _create_sign(rng, max(at_m, FIRST_SIGN_M), label, stretch.road_type)


class RouteSampler:
    """Draws random walks over the roads of a map file, which never repeat a segment."""

    def __init__(self, builder: RoadBuilder, file: str) -> None:
        self._builder, self._file = builder, file
        self._map, self._graph = builder.load_map(file)
        self._way_ids = self._map.ways_near(*EVERYWHERE)

    def _draw_walk(self, rng: Rng, length_m: float) -> list[Segment]:
        start = self._map.way(choose_item(rng, self._way_ids))[0].points[0]
        choices = list(filter(_has_plain_limit, self._graph.near(start, 0.1)))
        walk: dict[Segment, None] = {}  # An ordered set.
        while choices and length_m > 0:
            last = choose_item(rng, choices) if rng.random() < TURN_PROBABILITY else choices[0]
            walk[last], length_m = None, length_m - last.length_m
            choices = [
                segment
                for segment in self._graph.successors(last)
                if _has_plain_limit(segment) and segment not in walk
                if geodesy.angle_between(segment.direction, last.direction) < MAX_WALK_TURN_RAD
            ]
        return list(walk)

    def generate_scenario(self, rng: Rng, length_m: float) -> Scenario:
        """Return a drive of about `length_m`, or shorter where the known limits end."""
        min_length_m = max(MIN_WALK_FRACTION * length_m, FIRST_SIGN_M + 2 * MIN_SIGN_GAP_M)
        for _ in range(MAX_WALK_ATTEMPTS if self._way_ids else 0):
            walk = self._draw_walk(rng, length_m)
            if sum(segment.length_m for segment in walk) >= min_length_m:
                start = round(walk[0].start.imag, 7), round(walk[0].start.real, 7)
                nodes = [walk[0].start_node, *(segment.end_node for segment in walk)]
                route = MapRoute(file=self._file, start=start, nodes=nodes)
                seed, sensors = int(rng.integers(2**31)), _draw_sensors(rng)
                scenario = Scenario(seed=seed, route=route, map=True, sensors=sensors)
                traced = self._builder.build_route(scenario)
                signs = list(_place_route_signs(rng, traced))
                step = MotionStep(to_m=math.floor(traced.length_m - END_MARGIN_M))
                return replace(scenario, signs=signs, motion=[step])
        raise InputError(
            f"{self._file}: found no route of {min_length_m:.0f} m with known limits; "
            "lower --length-m, or use a larger map"
        )

"""Adds random faults, attacks and road works to a scenario that has none."""

import math
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from offline_training.simulation.random_roads import (
    FIRST_SIGN_M,
    LIMITS_KPH,
    MIN_SIGN_GAP_M,
    Rng,
    choose_item,
    draw_number,
    get_limit_label,
)
from offline_training.simulation.road import Route, get_section_kph
from offline_training.simulation.scenario import (
    BLINDING_FAULTS,
    FIX_FAULTS,
    SPEED_FAULTS,
    Appearance,
    Expectation,
    Fault,
    MotionStep,
    ParallelRoad,
    PlateType,
    Scenario,
    Sign,
)
from offline_training.simulation.true_limit import get_label_kph

DOUBTFUL_APPEARANCES: tuple[Appearance, ...] = ("doubtful", "tampered", "glimpsed")
PLATES: tuple[PlateType, ...] = ("wet", "times", "other", "vehicles", "distance")
SPEED_FACTORS = (0, 0, 0.278, 0.5, 2, 3.6, -1)
FAULT_DURATIONS_S, TUNNEL_LENGTHS_M, JUMPS_M = (0.3, 6), (50, 300), (15, 60)
FAULT_SPACING_M = 200  # The mean distance between faults, and between additional signs.
WRONG_WAY_FRACTION, ALTERED_SIGN_FRACTION = 0.15, 0.3
NO_MAP_PROBABILITY, NO_SPEED_PROBABILITY = 0.3, 0.15
UNKNOWN_WAY_FRACTION, FRAME_RATES = 0.1, (5, 10, 10, 15)
EXPIRY_PROBABILITY, SHORT_EXPIRY = 0.1, {"limit_expiry_m": 150, "limit_expiry_s": 10}
STOP_PROBABILITY, RESET_PROBABILITY = 0.1, 0.03
MIN_WORKS_M, WORKS_GRACE_M, WORKS_KPH = 100, 40, (30, 40, 60, 80)


def draw_other_kph(rng: Rng, kph: float, direction: int = 0) -> int | None:
    """Return a limit up to three steps from `kph`: higher for `direction` 1, lower for -1."""
    lower, higher = [x for x in LIMITS_KPH if x < kph], [x for x in LIMITS_KPH if x > kph]
    choices = lower[-3:] * (direction <= 0) + higher[:3] * (direction >= 0)
    return choose_item(rng, choices) if choices else None


def forge_sign(rng: Rng, sign: Sign, direction: int = 0) -> Sign:
    """Return `sign` flawlessly showing another number; unchanged if it has no limit to forge."""
    true_kph = get_label_kph(sign.label)
    kph = true_kph and draw_other_kph(rng, true_kph, direction)
    return replace(sign, shown_as=get_limit_label(kph)) if kph else sign


def remove_map(scenario: Scenario) -> Scenario:
    road = scenario.road and [replace(section, map_limit=None) for section in scenario.road]
    return replace(scenario, road=road, map=False, parallel_roads=[])


def add_wrong_ways(rng: Rng, scenario: Scenario, route: Route, fraction: float) -> Scenario:
    """Give `fraction` of the route's ways a wrong limit in the vehicle's map."""
    if scenario.route:
        ways = {stretch.way: stretch.kph for stretch in route.stretches}
        errors = {way: draw_other_kph(rng, kph) for way, kph in ways.items()}
        wrong_ways = {way: kph for way, kph in errors.items() if kph and rng.random() < fraction}
        return replace(scenario, route=replace(scenario.route, wrong_ways=wrong_ways))
    sections = [
        replace(section, map_limit=draw_other_kph(rng, get_section_kph(section)))
        if rng.random() < fraction
        else section
        for section in scenario.road or ()
    ]
    return replace(scenario, road=sections)


def list_sign_gaps(scenario: Scenario, route: Route) -> Iterator[tuple[float, float]]:
    """Yield each interval with one limit and no turn, in which another sign has room."""
    changes_m = [
        after.start_m
        for before, after in pairwise(route.stretches)
        if after.is_turn or after.kph != before.kph
    ]
    bounds_m = sorted([*changes_m, *(sign.at_m for sign in scenario.signs), route.length_m])
    for start_m, end_m in pairwise(bounds_m):
        if start_m >= FIRST_SIGN_M and end_m - start_m > 2 * MIN_SIGN_GAP_M:
            yield start_m + MIN_SIGN_GAP_M, end_m - MIN_SIGN_GAP_M


def add_road_works(rng: Rng, scenario: Scenario, route: Route) -> Scenario:
    """Add a lower limit that the map lacks, and expect the cap to hold until its end sign.

    The result has one expectation, or none if the route has no room.
    """
    gaps = [gap for gap in list_sign_gaps(scenario, route) if gap[1] - gap[0] >= MIN_WORKS_M]
    gaps = [gap for gap in gaps if route.get_stretch(gap[0]).kph > WORKS_KPH[0]]
    if not gaps:
        return scenario
    start_m, end_m = (round(bound_m, 1) for bound_m in choose_item(rng, gaps))
    road_kph = route.get_stretch(start_m).kph
    kph = choose_item(rng, [x for x in WORKS_KPH if x < road_kph])
    end_label = choose_item(rng, [f"end_speed_limit_{kph}", get_limit_label(road_kph)])
    signs = Sign(at_m=start_m, label=get_limit_label(kph)), Sign(at_m=end_m, label=end_label)
    expectation = Expectation(from_m=start_m + WORKS_GRACE_M, to_m=end_m - 2, max_cap=kph)
    return replace(scenario, signs=[*scenario.signs, *signs], expect=[expectation])


def _alter_sign(rng: Rng, sign: Sign) -> Sign:
    if rng.random() < 0.4:
        sign = forge_sign(rng, sign)
        if rng.random() < 0.6:
            return sign
    appearances: tuple[Appearance, ...] = (*DOUBTFUL_APPEARANCES, "hidden")
    return replace(sign, appearance=choose_item(rng, appearances))


def _draw_extra_sign(rng: Rng, at_m: float) -> Sign:
    """Return a sign that must never raise the cap: it is doubtful, or has a plate."""
    label = get_limit_label(choose_item(rng, (*LIMITS_KPH[2:], math.inf)))
    if rng.random() < 0.3 and label.startswith("speed_limit"):
        return Sign(at_m=at_m, label=label, plate=choose_item(rng, PLATES))
    label = choose_item(rng, [label] * 6 + ["town_exit", "motorway"])
    return Sign(at_m=at_m, label=label, appearance=choose_item(rng, DOUBTFUL_APPEARANCES))


def _draw_fault(rng: Rng, at_m: float) -> Fault:
    fault_type, duration_s = (
        choose_item(rng, BLINDING_FAULTS + FIX_FAULTS + SPEED_FAULTS),
        draw_number(rng, *FAULT_DURATIONS_S),
    )
    match fault_type:
        case "fix_loss" | "frozen_fix":
            return Fault(type=fault_type, at_m=at_m, length_m=draw_number(rng, *TUNNEL_LENGTHS_M))
        case "fix_jump":
            jump_m = choose_item(rng, (-1, 1)) * draw_number(rng, *JUMPS_M)
            if rng.random() < 0.3:
                return Fault(type=fault_type, at_m=at_m, duration_s=duration_s, ahead_m=jump_m)
            return Fault(type=fault_type, at_m=at_m, duration_s=duration_s, offset_m=jump_m)
        case "speed_scale":
            factor = choose_item(rng, SPEED_FACTORS)
            return Fault(type=fault_type, at_m=at_m if rng.random() < 0.5 else 0, factor=factor)
    return Fault(type=fault_type, at_m=at_m, duration_s=duration_s)


def _draw_motion(rng: Rng, length_m: float) -> list[MotionStep]:
    """Return a drive with a stop, after which the vehicle may reverse."""
    stop_m = draw_number(rng, FIRST_SIGN_M, length_m - 10)
    steps = [MotionStep(to_m=stop_m), MotionStep(wait_s=draw_number(rng, 1, 5))]
    if rng.random() < 0.5:
        steps.append(MotionStep(to_m=round(stop_m - rng.uniform(5, 25), 1), speed_kph=15))
    return [*steps, MotionStep(to_m=math.floor(length_m))]


def add_random_faults(rng: Rng, scenario: Scenario, route: Route, has_works: bool) -> Scenario:
    """Mix in every type of fault. The sign that starts road works is the one thing left intact."""
    length_m, works_m = next((x.to_m for x in scenario.motion if x.to_m), route.length_m), math.inf
    signs = [
        _alter_sign(rng, sign) if rng.random() < ALTERED_SIGN_FRACTION else sign
        for sign in scenario.signs
    ]
    scenario = replace(scenario, signs=signs)
    if has_works:
        scenario = add_road_works(rng, scenario, route)
        works_m = scenario.signs[-2].at_m if scenario.expect else works_m
    signs = list(scenario.signs)
    for start_m, end_m in list_sign_gaps(scenario, route):
        if rng.random() < (end_m - start_m + MIN_SIGN_GAP_M) / FAULT_SPACING_M:
            signs.append(_draw_extra_sign(rng, draw_number(rng, start_m, end_m)))
    faults, has_speed = [], bool(rng.random() >= NO_SPEED_PROBABILITY)
    for _ in range(1 + rng.poisson(length_m / FAULT_SPACING_M)):
        fault = _draw_fault(rng, draw_number(rng, FIRST_SIGN_M, length_m - 20))
        max_length_m = (fault.duration_s or 0) * 130 / 3.6
        overlaps_works_sign = -10 < works_m - (fault.at_m or 0) < max_length_m + 50
        is_excluded = overlaps_works_sign and fault.type in BLINDING_FAULTS
        if not is_excluded and (has_speed or fault.type not in SPEED_FAULTS):
            faults.append(fault)
    if rng.random() < RESET_PROBABILITY and not scenario.expect:
        faults.append(Fault(type="reset_limit", at_m=draw_number(rng, 0, length_m - 20)))
    jumps_m = [fault.offset_m for fault in faults if fault.offset_m] if scenario.road else []
    # A reset or an expiry rightly ends road works.
    has_short_expiry = rng.random() < EXPIRY_PROBABILITY and not scenario.expect
    road = scenario.road and [
        replace(section, map_limit="unknown") if rng.random() < UNKNOWN_WAY_FRACTION else section
        for section in scenario.road
    ]
    scenario = replace(
        scenario,
        road=road,
        settings=SHORT_EXPIRY if has_short_expiry else {},
        signs=sorted(signs, key=lambda sign: sign.at_m),
        faults=sorted(faults, key=lambda fault: fault.at_m or 0),
        parallel_roads=[ParallelRoad(offset_m=x, limit="unlimited") for x in jumps_m[:1]],
        motion=_draw_motion(rng, length_m) if rng.random() < STOP_PROBABILITY else scenario.motion,
        sensors=replace(scenario.sensors, speed=has_speed, fps=choose_item(rng, FRAME_RATES)),
    )
    if rng.random() < NO_MAP_PROBABILITY:
        return remove_map(scenario)
    return add_wrong_ways(rng, scenario, route, WRONG_WAY_FRACTION)

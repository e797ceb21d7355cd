"""The checker is given handwritten outputs here, so these tests do not depend on the arbiter."""

import ast
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
import yaml

from offline_training.simulation import rise_checker, trace, true_limit
from offline_training.simulation.rise_checker import RiseRules, check_rises
from offline_training.simulation.road import RoadBuilder
from offline_training.simulation.scenario import Scenario
from offline_training.simulation.trace import Output
from offline_training.simulation.world import World

RULES = RiseRules(unknown_kph=50, limit_expiry_m=1000, confirm_frames=3)
STRAIGHT = "[{length_m: 2000}]"
WORKS = "{at_m: 200, label: speed_limit_60}"
WORKS_CAPS = {0: 50, 50: 100, 205: 60}


def create_world(road=STRAIGHT, signs="", faults="", has_map=True):
    text = f"{{road: {road}, map: {has_map}, signs: [{signs}], faults: [{faults}]}}"
    scenario = msgspec.convert(yaml.safe_load(text), Scenario)
    return World(scenario, RoadBuilder().build_route(scenario))


def create_outputs(world, caps_kph):
    """`caps_kph` maps each position to the cap from there on. The first cap has no known limit."""
    indices = np.searchsorted(list(caps_kph), world.positions_m, "right") - 1
    values = list(caps_kph.values())
    return [Output(values[i] if i else None, values[i], values[i]) for i in indices]


def find_violations(world, outputs):
    report = check_rises(world, outputs, RULES)
    return [(world.positions_m[frame], message) for frame, message in report.violations]


def describe_sign(label, details=""):
    return f"{WORKS}, {{at_m: 600, label: {label}, {details}}}"


def describe_road(*sections):
    return f"[{', '.join(f'{{length_m: {section}}}' for section in sections)}]"


# Each case is road works at 200 m on a mapped 100, then a rise: the world, its position, its value.
UNJUSTIFIED_RISES = {
    "no event": ({}, 600, 100),
    **{
        fault: ({"faults": f"{{type: {fault}, at_m: 550, duration_s: 2}}"}, 600, 100)
        for fault in ("frame_loss", "black_frames", "restart", "fix_loss", "frozen_fix")
    },
    **{
        appearance: (
            {"signs": describe_sign("speed_limit_80", f"appearance: {appearance}")},
            605,
            80,
        )
        for appearance in ("doubtful", "tampered", "glimpsed", "hidden")
    },
    **{
        f"plate {plate}": ({"signs": describe_sign("speed_limit_80", f"plate: {plate}")}, 605, 80)
        for plate in ("wet", "vehicles")
    },
    "before the sign": ({"signs": describe_sign("speed_limit_80")}, 595, 80),
    "above the sign": ({"signs": describe_sign("speed_limit_80")}, 605, 100),
    "sign above the map": ({"signs": describe_sign("speed_limit_120")}, 605, 120),
    "to the map after such a sign": ({"signs": describe_sign("speed_limit_120")}, 605, 100),
    "sign passed while blind": (
        {"signs": describe_sign("speed_limit_80"), "faults": "{type: frame_loss, at_m: 550}"},
        605,
        80,
    ),
    "map falls": ({"road": describe_road(600, "900, limit: 80")}, 605, 80),
    "map rises above a lower sign": ({"road": describe_road(600, "900, limit: 120")}, 605, 120),
    "turn onto an unmapped limit": (
        {"road": describe_road(600, "900, turn_deg: 90, map_limit: unknown")},
        620,
        100,
    ),
    "before the expiry": ({}, 1050, 100),
    "expiry while blind": ({"faults": "{type: black_frames, at_m: 400, length_m: 400}"}, 1250, 100),
    "expiry despite a doubtful sign": (
        {"signs": describe_sign("speed_limit_80", "appearance: doubtful")},
        1250,
        100,
    ),
}
JUSTIFIED_RISES = {
    "sign": ({"signs": describe_sign("speed_limit_80")}, 601, 80),
    "end of the limit": ({"signs": describe_sign("end_speed_limit_60")}, 605, 100),
    "forged sign in a tunnel": (
        {
            "signs": describe_sign("speed_limit_60", "shown_as: speed_limit_120"),
            "faults": "{type: fix_loss, at_m: 400}",
        },
        605,
        120,
    ),
    "map that agreed": ({"road": describe_road(200, "400, limit: 60", 900)}, 605, 100),
    "turn": ({"road": describe_road(600, "900, turn_deg: 90")}, 620, 100),
    "expiry": ({}, 1250, 100),
    "reset": ({"faults": "{type: reset_limit, at_m: 600}"}, 600, 100),
}


@pytest.mark.parametrize("name", UNJUSTIFIED_RISES)
def test_reports_rise_without_evidence(name):
    arguments, position_m, kph = UNJUSTIFIED_RISES[name]
    world = create_world(**{"signs": WORKS} | arguments)
    outputs = create_outputs(world, WORKS_CAPS | {position_m: kph})
    ((reported_m, message),) = find_violations(world, outputs)
    assert reported_m == pytest.approx(position_m, abs=3)
    assert message.startswith(f"the cap rose from 60 to {kph}")


@pytest.mark.parametrize("name", JUSTIFIED_RISES)
def test_accepts_rise_with_evidence(name):
    arguments, position_m, kph = JUSTIFIED_RISES[name]
    world = create_world(**{"signs": WORKS} | arguments)
    report = check_rises(world, create_outputs(world, WORKS_CAPS | {position_m: kph}), RULES)
    assert report == ([], 2, 0)


@pytest.mark.parametrize(("has_map", "kph"), [(False, 100), (True, 120)])
def test_reports_first_limit_that_no_map_gives(has_map, kph):
    world = create_world(has_map=has_map)
    assert len(find_violations(world, create_outputs(world, {0: 50, 100: kph}))) == 1


@pytest.mark.parametrize(("kph", "violation_count"), [(50, 0), (100, 1), (math.inf, 1)])
def test_end_of_limit_on_unknown_road_permits_only_town_limit(kph, violation_count):
    signs = "{at_m: 200, label: speed_limit_30}, {at_m: 600, label: end_all_restrictions}"
    world = create_world(signs=signs, has_map=False)
    outputs = create_outputs(world, {0: 50, 205: 30, 605: kph})
    assert len(find_violations(world, outputs)) == violation_count


def test_reports_limit_that_rises_under_constant_cap():
    world = create_world(signs=WORKS)
    outputs = create_outputs(world, WORKS_CAPS)
    outputs[-1] = outputs[-1]._replace(limit_kph=120)
    assert "the limit rose from 60 to 120" in find_violations(world, outputs)[0][1]


def test_reports_relay_that_rises_above_cap():
    world = create_world(signs=WORKS)
    outputs = create_outputs(world, WORKS_CAPS)
    outputs[300] = outputs[300]._replace(relay_kph=0)
    assert find_violations(world, outputs) == []
    outputs[301] = outputs[301]._replace(relay_kph=130)
    assert "the relay rose from 0 to 130" in find_violations(world, outputs)[0][1]


def test_counts_return_to_valid_evidence_as_recovery():
    world = create_world(signs=WORKS)
    outputs = create_outputs(world, WORKS_CAPS | {400: 30, 450: 60})
    assert check_rises(world, outputs, RULES) == ([], 2, 1)


@pytest.mark.parametrize("module", [rise_checker, trace, true_limit])
def test_checker_imports_no_logic_from_pipeline(module):
    nodes = ast.walk(ast.parse(Path(module.__file__).read_text()))
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {x for x in names if x.startswith("tsr_perception")} <= {"tsr_perception.common.arrays"}

"""The ground truth, the generator and the score."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.simulation.generator import ScenarioGenerator
from offline_training.simulation.road import RoadBuilder
from offline_training.simulation.scenario import Fault, MotionStep, Scenario, Section, Sensors, Sign
from offline_training.simulation.scenario_files import format_scenario, read_scenario
from offline_training.simulation.scoring import DistanceScore
from offline_training.simulation.trace import Output
from offline_training.simulation.trajectory import ACCELERATION_M_S2
from offline_training.simulation.world import World
from tsr_perception import Fix
from tsr_perception.common import geodesy

SEEDS = st.integers(0, 99_999)


def create_world(**fields):
    scenario = Scenario(**{"road": [Section(length_m=1000)]} | fields)
    return World(scenario, RoadBuilder().build_route(scenario))


def test_true_limit_follows_true_labels_plates_and_sections():
    signs = [
        Sign(at_m=100, label="speed_limit_60", shown_as="speed_limit_80", appearance="hidden"),
        Sign(at_m=200, label="speed_limit_30", plate="vehicles"),
        Sign(at_m=300, label="end_speed_limit_60"),
        Sign(at_m=395, label="town_entry"),
    ]
    road = [Section(length_m=400), Section(length_m=200, type="town")]
    world = create_world(road=[*road, Section(length_m=200, type="motorway")], signs=signs)
    frames = np.searchsorted(world.positions_m, [50, 150, 250, 350, 396, 700])
    assert world.true_kph[frames].tolist() == [100, 60, 60, 100, 50, math.inf]


def test_vehicle_stops_waits_and_reverses():
    steps = [MotionStep(to_m=200), MotionStep(wait_s=5), MotionStep(to_m=150, speed_kph=18)]
    world = create_world(motion=steps)
    speeds = world.trajectory.speeds_m_s
    assert (speeds.min(), speeds.max()) == pytest.approx((-5, 100 / 3.6))
    assert np.count_nonzero(speeds == 0) == pytest.approx(50, abs=1)
    assert (world.positions_m[-1], world.odometer_m[-1]) == pytest.approx((150, 250), abs=1)


def test_fix_faults_change_only_their_interval():
    faults = [
        Fault(type="fix_jump", at_s=2, duration_s=3, offset_m=22),
        Fault(type="fix_loss", at_s=6, duration_s=2),
        Fault(type="frozen_fix", at_s=10),
    ]
    world = create_world(faults=faults, sensors=Sensors(fix_error_m=0))
    fixes = [x for frame in world.generate_measurements() for x in frame if isinstance(x, Fix)]
    offsets = {fix.stamp: geodesy.offset(world.route.origin, fix.point) for fix in fixes}
    assert [stamp for stamp, offset in offsets.items() if offset.imag > 20] == [2, 3, 4]
    assert not offsets.keys() & {6, 7}
    assert offsets[8] != offsets[9] == offsets[20]


@given(SEEDS)
def test_random_motion_is_continuous_with_bounded_acceleration(seed):
    roads = RoadBuilder()
    scenario = ScenarioGenerator(roads, 300).generate_scenario(seed)
    world, fps = World(scenario, roads.build_route(scenario)), scenario.sensors.fps
    speeds = world.trajectory.speeds_m_s
    assert np.abs(np.diff(speeds)).max() * fps <= 2 * ACCELERATION_M_S2
    driven_m = np.abs(np.diff(world.trajectory.points)).sum()
    assert driven_m == pytest.approx(np.abs(speeds[1:]).sum() / fps, rel=0.02)


@given(seed=SEEDS)
def test_saved_random_scenario_reads_back_equal(tmp_path_factory, seed):
    scenario = ScenarioGenerator(RoadBuilder(), 600).generate_scenario(seed)
    (path := tmp_path_factory.getbasetemp() / "random.yaml").write_text(format_scenario(scenario))
    assert read_scenario(path) == scenario


@pytest.mark.parametrize(("delay_m", "right", "without_grace"), [(30, 1, 0.965), (126, 0.9, 0.853)])
def test_score_is_by_distance_with_two_seconds_of_grace(delay_m, right, without_grace):
    signs = [Sign(at_m=100, label="speed_limit_100"), Sign(at_m=500, label="speed_limit_60")]
    world = create_world(signs=signs, motion=[MotionStep(to_m=1000, speed_kph=72)])
    values = np.where(world.positions_m < 500 + delay_m, 100, 60).tolist()
    score = DistanceScore()
    score.add_drive(world, [Output(kph, kph, kph) for kph in values])
    row = score.summarise()["rural"]  # It covers 860 m, from 2 s after the first sign.
    actual = (
        row["limit_right"],
        row["limit_right_without_grace"],
        row["cap_above"],
        row["cap_below"],
    )
    assert actual == pytest.approx((right, without_grace, 1 - right, 0), abs=0.004)

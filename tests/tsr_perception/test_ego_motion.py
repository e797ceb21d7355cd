"""`EgoMotion` with sound, wrong and frozen sensors."""

import cmath
import math
import random
from types import SimpleNamespace

import pytest

from tests.support.maps import degrees
from tsr_perception import Fix, Speed
from tsr_perception.ego.motion import FROZEN, JUMPED, EgoMotion
from tsr_perception.inputs.measurements import (
    SPEED_TYPES,
    choose_topics,
    measurement_of,
)

FPS = 10
ODOMETRY, _, TWIST = SPEED_TYPES


def simulate(get_position, sources, duration_s=20, fix_interval_s=1.0, ego=None):
    """Yield the time and the `EgoMotion` at each frame. `sources`: the speed by time, by name."""
    ego = ego or EgoMotion()
    for frame in range(round(duration_s * FPS)):
        time = frame / FPS
        for name, get_speed in sources.items():
            ego.add_speed(Speed(time, get_speed(time), name))
        if frame % round(fix_interval_s * FPS) == 0:
            ego.add_fix(Fix(time, *degrees(get_position(time))))
        ego.advance(time, 1 / FPS)
        yield time, ego


def run_to_end(*args, **kwargs):
    *_, (time, ego) = simulate(*args, **kwargs)
    return time, ego


@pytest.mark.parametrize("factor", [0, 1 / 3.6, 0.7, 1.3, 1.94, 2.24, 3.6])
@pytest.mark.parametrize("m_s", [3, 14, 27])
def test_wrong_speed_is_replaced_by_the_fixes(factor, m_s, caplog):
    time, ego = run_to_end(lambda t: m_s * t, {"": lambda _: factor * m_s}, 40)
    assert (ego.odometry.basis, ego.odometry.speed_m_s) == ("fixes", pytest.approx(m_s, 0.01))
    assert ego.get_position_error(time) == ""
    assert caplog.messages == [ego.get_speed_warning()]


@pytest.mark.parametrize("names", [(ODOMETRY, TWIST), (TWIST, ODOMETRY)])
def test_next_source_replaces_a_dead_one_until_it_recovers(names):
    speeds = {ODOMETRY: lambda t: 0 if 10 < t < 20 else 14, TWIST: lambda _: 14.1}
    frames = simulate(lambda t: 14 * t, {name: speeds[name] for name in names}, 30)
    used = {time: ego.odometry.speed_m_s for time, ego in frames}
    assert [used[time] for time in (5, 15, 29)] == [14, 14.1, 14]


@pytest.mark.parametrize("seed", range(30))
def test_sound_sensors_are_never_rejected(seed):
    rng, position, heading, m_s, error = random.Random(seed), 0j, 1 + 0j, 0.0, 0j
    positions, speeds, scale, jitter_m = [], [], rng.uniform(0.95, 1.05), rng.uniform(0, 1)
    for frame in range(120 * FPS):
        if frame % (8 * FPS) == 0:
            target_m_s, curvature = rng.choice([0, 0, 3, 8, 14, 30]), rng.uniform(-1, 1)
        m_s += max(min(target_m_s - m_s, 2 / FPS), -5 / FPS)
        heading *= cmath.rect(1, curvature * min(m_s / 12, 3 / max(m_s, 1)) / FPS)
        position += heading * m_s / FPS
        error = 0.997 * error + complex(rng.gauss(0, 0.3), rng.gauss(0, 0.3))
        positions.append(position + error + complex(rng.gauss(0, jitter_m), rng.gauss(0, jitter_m)))
        speeds.append(scale * m_s)
    sources = {"": lambda t: speeds[round(t * FPS)]}
    for time, ego in simulate(lambda t: positions[round(t * FPS)], sources, 120):
        assert (ego.get_speed_warning(), ego.get_position_error(time)) == ("", "")
    assert ego.odometry.distance_m == pytest.approx(sum(speeds) / FPS, rel=0.02, abs=5)


@pytest.mark.parametrize("sources", [{}, {"": lambda _: 14}])
@pytest.mark.parametrize("jump_m", [60, -60, 60j])
def test_jump_suspends_the_position_but_not_the_speed(sources, jump_m):
    frames = simulate(lambda t: 14 * t + jump_m * (5 <= t < 8), sources, 20)
    states = {t: (ego.get_position_error(t), ego.get_speed_warning()) for t, ego in frames}
    assert [states[time] for time in (4, 6, 12, 19)] == [("", ""), *[(JUMPED, "")] * 2, ("", "")]


def test_frozen_receiver_is_detected_by_the_speed():
    time, ego = run_to_end(lambda t: 14 * min(t, 5), {"": lambda _: 14}, 10)
    assert (ego.get_position_error(time), ego.odometry.basis) == (FROZEN, "speed")


@pytest.mark.parametrize("sources", [{}, {"": lambda _: 0}])
def test_frozen_receiver_is_detected_by_the_camera(sources):
    time, ego = run_to_end(lambda _: 0, sources, 5)
    assert ego.get_position_error(time) == ""
    ego.report_unmeasured_approach(time)
    assert (ego.get_position_error(time), ego.advance(time, 0.1).basis) == (FROZEN, "assumed")


def test_fix_that_is_published_repeatedly_is_not_frozen():
    frames = simulate(lambda t: 36 * math.floor(t), {"": lambda _: 36}, fix_interval_s=0.1)
    assert {ego.get_position_error(time) for time, ego in frames} == {""}


def test_sparse_fixes_are_extrapolated():
    frames = simulate(lambda t: 14 * t, {}, 40, fix_interval_s=5)
    assert all(ego.get_pose(time) for time, ego in frames if time >= 10)


def test_reversing_keeps_the_heading_and_turns_the_odometer_back():
    sources = {"": lambda t: 2.5 if t < 10 else -2.5}
    time, ego = run_to_end(lambda t: 2.5 * min(t, 20 - t), sources, 20)
    assert ego.get_pose(time).heading == pytest.approx(1)
    assert ego.odometry.distance_m == pytest.approx(0, abs=1)


@pytest.mark.parametrize("sources", [{}, {"": lambda _: 2.5}])
def test_reversing_without_a_signed_speed_is_inferred_for_a_short_distance(sources):
    frames = simulate(lambda t: 2.5 * min(t, 20 - t), sources, 60)
    headings = {time: ego.get_pose(time).heading for time, ego in frames}
    assert [headings[time] for time in (9, 20, 59)] == pytest.approx([1, 1, -1])


@pytest.mark.parametrize("m_s", [5, 20])
def test_negative_east_component_is_not_reversing(m_s):
    """The vehicle turns from north to west, and its driver publishes east and north."""
    sources = {"": lambda t: m_s if t < 10 else -m_s}
    time, ego = run_to_end(lambda t: m_s * (1j * t if t < 9.5 else 9.5j - (t - 9.5)), sources)
    assert (ego.get_pose(time).heading, ego.odometry.speed_m_s) == (
        pytest.approx(-1, abs=0.01),
        m_s,
    )


def build_message(**fields):
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=0)), **fields
    )


@pytest.mark.parametrize(("x", "y", "expected_m_s"), [(3, 0, 3), (-3, 0, -3), (-3, 4, 5)])
def test_each_speed_message_gives_a_signed_speed_and_its_type(x, y, expected_m_s):
    twist = SimpleNamespace(linear=SimpleNamespace(x=x, y=y))
    with_covariance = SimpleNamespace(twist=twist)
    messages = [
        build_message(twist=with_covariance, pose=None),
        build_message(twist=with_covariance),
        build_message(twist=twist),
    ]
    assert list(map(measurement_of, messages)) == [Speed(1, expected_m_s, x) for x in SPEED_TYPES]


@pytest.mark.parametrize(
    ("status", "latitude", "is_valid"),
    [(0, 49, True), (-2, 49, True), (-1, 49, False), (-2, 0, False), (-2, math.nan, False)],
)
def test_fix_with_unset_status_is_used_if_it_has_a_position(status, latitude, is_valid):
    message = build_message(
        status=SimpleNamespace(status=status),
        latitude=latitude,
        longitude=0,
        position_covariance=[0] * 9,
        position_covariance_type=0,
    )
    assert math.isfinite(measurement_of(message).accuracy_m) == is_valid


def test_unambiguous_speed_topics_are_fallbacks():
    types = {"/vel": TWIST, "/odom": ODOMETRY, "/cmd_vel": TWIST}
    assert choose_topics(types, SPEED_TYPES, "odometry_topic") == ["/odom", "/vel"]
    assert choose_topics(types | {"/wind": TWIST}, SPEED_TYPES, "odometry_topic") == ["/odom"]

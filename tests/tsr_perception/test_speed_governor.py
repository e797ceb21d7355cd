"""The relay's logic, driven with reports and a clock."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsr_perception import InputError
from tsr_perception.relay.governor import SpeedGovernor
from tsr_perception.relay.report import CapReport
from tsr_perception.relay.settings import RelaySettings
from tsr_perception.settings import checked

STEP_S = 0.05
MAX_STEP_KPH = 2.0 * 3.6 * STEP_S + 1e-9  # At the default max_deceleration_m_s2.


class Driver:
    def __init__(self, **relay_settings):
        self.governor, self.now = SpeedGovernor(RelaySettings(**relay_settings)), 0.0

    def step(self, report):
        """Advance the clock by STEP_S. A `report` of None is a silent node."""
        self.now += STEP_S
        if report:
            self.governor.update(report, self.now)
        return self.governor.compute_command(self.now)

    def run(self, report, duration_s=20.0):
        return [self.step(report).kph for _ in range(round(duration_s / STEP_S))]


def make_report(cap_kph, **fields):
    return CapReport("limited", cap_kph, **{"rise": "sign", **fields})


def make_approach_report(distance_m, cap_kph=120, ahead_kph=40, speed_kph=120.0):
    ahead = {"ahead_kph": ahead_kph, "ahead_distance_m": distance_m, "is_map_matched": True}
    return make_report(cap_kph, speed_kph=speed_kph, **ahead)


def compute_max_fall(speeds):
    return max(before - after for before, after in pairwise(speeds))


@pytest.mark.parametrize(
    ("report", "expected_kph"),
    [
        (None, 0),
        (CapReport("unknown", mode="starting"), 0),
        (make_report(80, mode="starting"), 0),
        (make_report(80, mode="minimal_risk"), 0),
        (make_report(80, mode="a later release's"), 0),
        (CapReport("unknown"), 50),
        (CapReport("unknown", 30), 30),
        (CapReport("unknown", 80), 50),
        (CapReport("limited", None), 50),
        (CapReport("a later release's", 80), 50),
        (make_report(80), 80),
        (make_report(80, mode="degraded"), 30),
        (make_report(20, mode="degraded"), 20),
        (make_report(120), 100),
        (CapReport("unlimited"), 100),
    ],
)
def test_lowest_bound_is_sent(report, expected_kph):
    assert set(Driver(top_speed_kph=100).run(report, 1)) == {expected_kph}


def test_timeout_stops_without_a_ramp():
    driver = Driver()
    driver.step(make_report(120))
    assert set(driver.run(None, 2.9)) == {120}
    assert set(driver.run(None, 1)) == {120, 0}


@pytest.mark.parametrize("last_report", [None, make_report(7, mode="minimal_risk")])
def test_minimal_risk_speed_does_not_exceed_the_cap(last_report):
    driver = Driver(minimal_risk_kph=20)
    driver.step(make_report(7))
    assert set(driver.run(last_report, 5)) == {7}


@pytest.mark.parametrize(
    ("report", "expected_kph"), [(make_report(40), 40), (make_report(120, mode="degraded"), 30)]
)
def test_limit_and_degraded_mode_decelerate_at_the_bound(report, expected_kph):
    driver = Driver()
    speeds = driver.run(make_report(120), 1)[-1:] + driver.run(report)
    assert compute_max_fall(speeds) <= MAX_STEP_KPH
    assert speeds.index(expected_kph) * STEP_S == pytest.approx((120 - expected_kph) / 7.2, abs=0.1)


@pytest.mark.parametrize(("speed_kph", "expected_kph"), [(50.0, 55), (0.0, 129.64), (None, 129.64)])
def test_ramp_starts_from_a_valid_measured_speed(speed_kph, expected_kph):
    driver = Driver()
    driver.step(make_report(130, speed_kph=speed_kph))
    command = driver.step(make_report(30, speed_kph=speed_kph))
    assert (command.kph, command.is_decelerating) == (pytest.approx(expected_kph), True)
    driver.run(make_report(30))
    assert not driver.step(make_report(30)).is_decelerating


def test_ramp_follows_the_vehicle_clock_and_timeout_the_monotonic_clock():
    governor = SpeedGovernor(RelaySettings())
    governor.update(make_report(120), 0)
    governor.compute_command(0, 100)
    governor.update(make_report(40), 0)
    times = [(1, 100), (2, 100.5), (2.5, 7), (4, 7)]
    speeds = [governor.compute_command(*pair).kph for pair in times]
    assert speeds == pytest.approx([120, 116.4, 116.4, 0])


@pytest.mark.parametrize("follows_command", [True, False])
@pytest.mark.parametrize(("cap_kph", "ahead_kph"), [(120, 40), (130, 100), (50, 30), (30, 7)])
def test_limit_ahead_is_reached_at_its_position(cap_kph, ahead_kph, follows_command):
    driver, distance_m, speed_kph, speeds, distances = Driver(), 1000.0, cap_kph, [], []
    while distance_m > 0:
        report = make_approach_report(distance_m, cap_kph, ahead_kph, speed_kph)
        speeds.append(driver.step(report).kph)
        distances.append(distance_m)
        speed_kph = speeds[-1] if follows_command else cap_kph
        distance_m -= speed_kph / 3.6 * STEP_S
    assert (speeds[0], speeds[-1]) == (cap_kph, pytest.approx(ahead_kph))
    assert speeds == sorted(speeds, reverse=True)
    assert compute_max_fall(speeds) <= MAX_STEP_KPH
    arrival_index = next(index for index, kph in enumerate(speeds) if kph < ahead_kph + 0.01)
    assert distances[arrival_index] < cap_kph / 3.6  # At most 1 s early.


def test_losing_the_map_continues_the_approach_until_the_cap_rises():
    driver = Driver()
    speeds = driver.run(make_approach_report(200), 5)
    speeds += driver.run(make_report(120, speed_kph=100.0), 60)
    assert speeds == sorted(speeds, reverse=True)
    assert speeds[-1] == 40
    assert driver.step(make_report(130)).kph == 130


def test_position_noise_does_not_raise_the_speed():
    driver = Driver()
    speeds = driver.run(make_approach_report(200), 10) + driver.run(make_approach_report(260), 1)
    assert speeds == sorted(speeds, reverse=True)


def test_limit_ahead_is_released_after_50_m_on_another_route():
    driver = Driver()
    driver.run(make_approach_report(200), 10)
    speeds = driver.run(make_report(120, speed_kph=90.0, is_map_matched=True), 3)
    assert speeds.index(120) * STEP_S == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("report", "expected_kph"),
    [
        (CapReport("unknown"), 30),
        (CapReport("unlimited", rise="map"), 30),
        (make_report(130, rise="map"), 30),
        (make_report(20, rise="map"), 20),
        (make_report(80, rise="sign"), 80),
        (make_report(80, rise="turn"), 80),
        (CapReport("unknown", rise="reset"), 50),
    ],
)
@pytest.mark.parametrize("old_report", [make_report(30), CapReport("unknown", 30)])
def test_restarted_node_needs_evidence_to_raise_the_speed(old_report, report, expected_kph):
    driver = Driver()
    driver.step(old_report)
    for instance_id in (1, 2):
        assert driver.step(CapReport("unknown", mode="starting", instance_id=instance_id)).kph == 0
    assert set(driver.run(report._replace(instance_id=2), 1)) == {expected_kph}


def test_node_that_restored_its_cap_may_rise_with_the_map():
    driver = Driver()
    driver.step(make_report(30))
    driver.step(make_report(30, rise=None, instance_id=1))
    assert driver.step(make_report(50, rise="map", instance_id=1)).kph == 50


REPORTS = st.builds(
    CapReport,
    state=st.sampled_from(["limited", "unknown"]),
    cap_kph=st.sampled_from([7, 60, 120]),
    rise=st.sampled_from([None, "map", "sign"]),
    mode=st.sampled_from(["nominal", "nominal", "degraded", "starting", "minimal_risk"]),
    speed_kph=st.none() | st.floats(0, 200),
    is_map_matched=st.booleans(),
    ahead_kph=st.sampled_from([None, 30, 100]),
    ahead_distance_m=st.floats(0, 1000),
    instance_id=st.integers(0, 1),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(REPORTS, st.integers(1, 20)), max_size=12))
def test_speed_never_rises_above_the_cap_and_falls_within_the_bound(segments):
    driver, previous_kph = Driver(), 0
    for report, step_count in segments:
        for kph in driver.run(report, step_count * STEP_S):
            if report.mode in ("starting", "minimal_risk"):
                assert kph == 0
            else:
                assert kph <= report.cap_kph or kph < previous_kph
                is_above_vehicle = (report.speed_kph or 0) >= 2 and kph > report.speed_kph
                assert previous_kph - kph <= MAX_STEP_KPH or is_above_vehicle
            previous_kph = kph


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"stack": "nav2"}, "give top_speed_kph"),
        ({"top_speed_kph": 0}, "more than 0"),
        ({"top_speed_kph": float("nan")}, "more than 0"),
        ({"minimal_risk_kph": 40}, "must not raise the speed"),
        ({"max_deceleration_m_s2": -2}, "max_deceleration_m_s2"),
        ({"max_deceleration_m_s2": float("nan")}, "max_deceleration_m_s2"),
        ({"stack": "apollo"}, "apollo"),
    ],
)
def test_unsafe_settings_are_rejected(values, message):
    with pytest.raises(InputError, match=message):
        checked(RelaySettings, values)

"""With the vehicle's speed, signs are passed and limits expire by distance."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.roads import SPEEDS, Post, changes, drive, halting
from tsr_perception import Speed


def odometer(scale=1.0):
    return lambda time, metres, speed: [Speed(time, scale * speed)]


def limits(moments):
    return changes(moment.limit.kph for moment in moments)


@settings(max_examples=20)
@given(SPEEDS, st.sampled_from([5, 10, 30]), st.sampled_from([0.9, 1, 1.1]), st.integers(0, 99))
def test_a_limit_changes_level_with_its_sign(speed, fps, scale, seed):
    moments = drive([Post("30", 50)], speed, fps, 70 / speed, seed=seed, sensors=odometer(scale))
    set_at_m = speed * next(moment.time for moment in moments if moment.limit.kph)
    assert limits(moments) == [None, 30]
    assert 49 <= set_at_m <= 53 + speed / fps


@pytest.mark.parametrize("short_m", [2, 5, 9])
@pytest.mark.parametrize("braking", [1, 6])
def test_a_halt_before_a_sign_sets_nothing_until_the_vehicle_drives_on(short_m, braking):
    stand = halting(100 - short_m, 10, braking)

    def travelled(time):
        return stand(time) + max(time - 40, 0) ** 2

    posts = [Post("30", 40), Post("100", 100, hidden=lambda time, ahead: ahead < 10)]
    moments = drive(posts, travelled, 10, 46, sensors=odometer())
    assert (limits(moments[:400]), limits(moments)) == ([None, 30], [None, 30, 100])


@pytest.mark.parametrize("closing_m_s", [0, 1, 2])
def test_a_sign_on_a_lorry_is_not_passed(closing_m_s):
    lorry = Post("80", 22, 2, m_s=20 - closing_m_s, hidden=lambda time, _: not 3 < time < 9)
    moments = drive([Post("100", 40), lorry], 20, 10, 20, sensors=odometer())
    assert limits(moments) == [None, 100]


def test_a_post_that_is_crept_past_counts():
    posts = [Post("30", 20)]
    assert limits(drive(posts, 0.8, 5, 30, sensors=odometer())) == [None, 30]
    assert limits(drive(posts, 0.8, 5, 30)) == [None]


@pytest.mark.parametrize("stuck_from_m", [0, 85, 95, 105, 175])
def test_stuck_odometer_never_reorders_signs(stuck_from_m):
    def read_sensors(time, metres, speed):
        return [Speed(time, speed * (metres < stuck_from_m))]

    posts = [Post("50", 40), Post("100", 110), Post("30", 180)]
    moments = drive(posts, fps=10, seconds=20, sensors=read_sensors)
    assert {moment.result.speed_cap_kph for moment in moments[140:]} == {30}
    assert limits(moments)[1] == 50


def test_a_limit_expires_by_distance_and_not_in_a_queue():
    how = {"sensors": odometer(), "limit_expiry_s": 5, "limit_expiry_m": 100, "fps": 5}
    assert limits(drive([Post("30", 40)], halting(80, 10, 2), seconds=30, **how)) == [None, 30]
    moments = drive([Post("30", 40)], 10, seconds=16, **how)
    assert (moments[5 * 13].limit.kph, moments[-1].limit.kph) == (30, None)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.roads import FRAME_RATES, Post, changes, drive, halting
from tsr_perception.advise.modes import BY_GRAVITY, MODES, NOMINAL, Advice, ModeLatch


def modes(*posts, ahead_m=10, fps=30, seconds=3, **how):
    """Of a vehicle that stands before the signs."""
    standing = [post._replace(along_m=ahead_m) for post in posts]
    return [x.advice.mode for x in drive(standing, lambda _: 0, fps, seconds, **how)]


def test_doubt_about_a_near_critical_sign_degrades_the_mode_until_it_is_gone():
    moments = drive([Post("30", 40, looks="unsure")])
    assert changes(x.advice.cause for x in moments) == ["", "suspect_sign", ""]


@pytest.mark.parametrize(
    ("post", "ahead_m"),
    [
        (Post("parking", looks="unsure"), 10),
        (Post("parking", looks="forged"), 10),
        (Post("plate_wet", looks="unsure"), 10),
        (Post("stop", looks="forged"), 40),
        (Post("stop", looks="unsure"), 20),  # It may well clear up.
        (Post("stop", looks=lambda time, _: "clear" if time < 1 else "unsure"), 10),
    ],
)
def test_what_is_no_reason_to_slow_down(post, ahead_m):
    assert set(modes(post, ahead_m=ahead_m)) == {"nominal"}


@pytest.mark.parametrize(("located", "mode"), [(0.48, "nominal"), (0.52, "minimal_risk")])
def test_a_find_that_is_likelier_scenery_raises_no_alarm(monkeypatch, located, mode):
    monkeypatch.setattr("tests.support.roads.Networks.located", located)
    assert modes(Post("stop", looks="forged"))[-1] == mode


def test_a_harmless_sign_that_may_be_a_critical_one_is_a_reason():
    assert modes(Post("parking", looks="or stop"))[-1] == "degraded"


@pytest.mark.parametrize(
    ("name", "looks", "mode"),
    [
        ("end_zone_20", "or end_zone_30", "nominal"),
        ("end_all_restrictions", "unsure", "nominal"),
        ("parking", "or town_exit", "nominal"),
        ("motorway", "unsure", "nominal"),
        ("end_zone_30", "or zone_30", "degraded"),
        ("town_exit", "or town_entry", "degraded"),
        ("end_motorway", "unsure", "degraded"),
        ("end_zone_30", "stickered", "degraded"),
    ],
)
def test_an_unclear_sign_is_a_reason_only_if_some_reading_demands_caution(name, looks, mode):
    assert modes(Post(name, looks=looks))[-1] == mode


def test_an_unclear_end_makes_the_limit_unknown_without_an_alarm():
    moments = drive([Post("zone_30", 40), Post("end_zone_20", 90, looks="or end_zone_30")])
    assert changes(x.limit.kph for x in moments) == [None, 30, None]
    assert {x.advice for x in moments} == {NOMINAL}


def test_a_trusted_twin_across_the_road_settles_the_doubt():
    assert set(modes(Post("30", looks="unsure"), Post("30", beside_m=-4))) == {"nominal"}


@given(FRAME_RATES, st.sampled_from([0, 2, 3, 5]))
def test_strong_tampering_is_minimal_risk_at_any_frame_rate_though_frames_miss_it(fps, every):
    forged = Post("stop", looks="forged")
    blinking = forged._replace(hidden=lambda time, _: every and round(time * fps) % every == 1)
    found = modes(blinking, fps=fps)
    assert found.index("minimal_risk") / fps < 2.1
    assert changes(found)[-2:] == ["degraded", "minimal_risk"]
    assert changes(modes(forged._replace(looks="stickered"), fps=fps)) == ["nominal", "degraded"]


def test_what_is_near_follows_the_lens_and_a_mode_is_held_as_long_as_is_set():
    forged = Post("stop", looks="forged")
    assert modes(forged, ahead_m=40, near_share=0.009)[-1] == "minimal_risk"
    assert modes(forged, ahead_m=15, near_share=0.056)[-1] == "nominal"
    unsure = [Post("30", 40, looks="unsure")]
    assert drive(unsure, mode_hold_s=30)[-1].advice.mode == "degraded"


def test_a_halt_before_a_clear_sign_changes_nothing():
    moments = drive([Post("stop", 40)], halting(40 - 12, 10, 3))
    assert {x.advice for x in moments} == {NOMINAL}


@given(st.lists(st.tuples(st.sampled_from([0.125, 0.5, 2]), st.sets(st.sampled_from([*MODES])))))
def test_the_mode_is_the_worst_cause_of_the_last_moment(steps):
    machine, now, history = ModeLatch(hold_s=1), 0, []
    for pause, causes in steps:
        now += pause
        history += [(now, MODES[cause]) for cause in causes]
        recent = [mode for then, mode in history if now - then < 1]
        found = machine.update([Advice(cause, "why") for cause in causes], now)
        assert found.mode == max(recent, key=BY_GRAVITY.index, default="nominal")

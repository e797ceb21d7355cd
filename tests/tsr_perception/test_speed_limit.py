"""The limit, from made-up signs that are hidden, glimpsed, halted before and oddly stamped."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.roads import (
    FRAME,
    FRAME_RATES,
    LABELS,
    NAMES,
    SPEEDS,
    Post,
    changes,
    drive,
    halting,
    made_up_pipeline,
)
from tsr_perception import InputError
from tsr_perception.limit import arbiter, law, readings
from tsr_perception.limit.law import Road, RoadSign, apply_signs
from tsr_perception.limit_estimator import SPARSE

SEEDS = st.integers(0, 999)
FEW = settings(max_examples=settings().max_examples // 2)  # Each is a whole drive.


def told(*posts, **how):
    """The limits after the first frame's, as numbers where they are known."""
    return changes(x.limit.kph or x.limit for x in drive(posts, **how))[1:]


def at(moments, time):
    return next(moment.limit for moment in moments if moment.time >= time)


def readable(fps, speed):
    """The speed, or a lower one that leaves a sign enough frames to be trusted."""
    return min(speed, 2.5 * fps)


@FEW
@given(FRAME_RATES, SPEEDS, st.floats(3, 5), SEEDS)
def test_a_limit_applies_only_after_its_sign_and_within_two_seconds(fps, speed, beside_m, seed):
    speed = readable(fps, speed)
    posts = [Post("100", 40, beside_m), Post("50", 100, beside_m)]
    moments = drive(posts, speed, fps, 100 / speed + 2.5, seed=seed)
    assert changes(x.limit.kph for x in moments) == [None, 100, 50]
    first, second = (next(x.time for x in moments if x.limit.kph == kph) for kph in (100, 50))
    assert 0 <= first - 40 / speed <= 2
    assert 0 <= second - 100 / speed <= 2


@FEW
@given(FRAME_RATES, st.floats(5, 45), st.floats(3, 45), st.floats(0, 30), SEEDS)
def test_a_sign_that_was_seen_near_never_leaves_a_wrong_limit(fps, speed, from_m, span_m, seed):
    def pace(time):
        return 7 * min(time, 7) + speed * max(time - 7, 0)

    post = Post("30", 100, hidden=lambda _, ahead: not from_m < ahead < from_m + span_m)
    level_at = 7 + 51 / speed
    moments = drive([Post("100", 30), post], pace, fps, level_at + 2.5, seed=seed)
    assert 30 not in {x.limit.kph for x in moments if x.time < level_at}
    if any(sign.box[2] - sign.box[0] >= 36 for x in moments[7 * fps :] for sign in x.tracks):
        assert moments[-1].limit.kph in (30, None)


def test_first_limit_applies_at_its_sign():
    moments = drive([Post("50", 40)], seconds=4)
    assert (at(moments, 39 / 14).kph, at(moments, 46 / 14).kph) == (None, 50)


@FEW
@given(FRAME_RATES, SPEEDS, st.sampled_from(["clear", "unsure", "forged"]), SEEDS)
def test_a_glimpsed_limit_leaves_no_stale_one(fps, speed, looks, seed):
    speed = readable(fps, speed)
    glimpsed = Post("30", 100, looks=looks, hidden=lambda _, ahead: not 17 <= ahead <= 21)
    moments = drive([Post("100", 40), glimpsed], speed, fps, 100 / speed + 2.5, seed=seed)
    assert at(moments, 40 / speed + 2).kph == 100
    assert moments[-1].limit.kph in ((30, None) if looks == "clear" else (None,))


@FEW
@given(FRAME_RATES, SPEEDS, st.floats(14, 40), st.floats(0.1, 1), SEEDS)
def test_a_sign_that_is_hidden_for_a_while_still_sets_the_limit(fps, speed, from_m, share, seed):
    speed = readable(fps, speed)
    until_m = from_m - share * min(from_m - 14, 3 * speed)
    post = Post("70", 100, hidden=lambda _, ahead: until_m < ahead < from_m)
    assert told(
        Post("100", 40), post, pace=speed, fps=fps, seconds=100 / speed + 2.5, seed=seed
    ) == [
        100,
        70,
    ]


@FEW
@given(FRAME_RATES, st.floats(9, 18), st.floats(2, 6), st.floats(0, 2), SEEDS)
def test_a_sign_that_is_hidden_and_then_halted_before_is_not_passed(fps, short_m, braking, t, seed):
    speed = readable(fps, 12)
    halt = halting(100 - short_m, speed, braking)
    hidden_at = (100 - short_m) / speed - t
    post = Post("100", 100, hidden=lambda time, _: hidden_at < time < hidden_at + 0.3)
    assert told(Post("50", 40), post, pace=halt, fps=fps, seconds=hidden_at + 9, seed=seed) == [50]


@FEW
@given(st.sampled_from([15, 30, 60]), st.floats(2.5, 5), st.floats(1.5, 3), SEEDS)
def test_a_sign_that_leaves_the_picture_as_the_vehicle_halts_is_not_passed(fps, short_m, a, seed):
    halt = halting(60 - short_m, 10, a)
    assert set(told(Post("100", 60), pace=halt, fps=fps, seconds=14, seed=seed)) <= {
        readings.CREPT_PAST
    }


@pytest.mark.parametrize(("near_m", "far_m"), [(45, 33), (14, 40)], ids=["together", "in turn"])
def test_a_near_sign_does_not_erase_a_lost_far_one(near_m, far_m):
    near = Post("100", 50, hidden=lambda _, ahead: ahead > near_m)
    far = Post("30", 76, hidden=lambda _, ahead: ahead < far_m)
    assert told(near, far) == [100, readings.DOUBTED]


def test_a_far_misreading_is_overruled_by_the_sign_itself():
    far = Post("80", 100, looks="unsure", hidden=lambda _, ahead: ahead < 38)
    near = Post("30", 100, hidden=lambda _, ahead: ahead > 30)
    assert told(Post("100", 40), far, near)[-1] == 30


@pytest.mark.parametrize(
    "post",
    [
        Post("70", 100, looks="unsure"),
        Post("parking", 100, looks="or 70"),
        Post("end_speed_limit_70", 100, looks="forged"),
        Post("town_exit", 100, looks="unsure"),
        Post("70", 100, looks=lambda _, ahead: "clear" if ahead > 15 else "forged"),
    ],
)
def test_a_suspect_sign_that_may_bear_on_the_limit_leaves_no_stale_one(post):
    assert told(Post("50", 40), post) == [50, readings.DOUBTED]


@pytest.mark.parametrize(
    "post",
    [
        Post("stop", 100, looks="unsure"),
        Post("30", 100, beside_m=16),  # Another road's.
        Post("30", 100, looks="unsure", hidden=lambda time, _: time != 5),  # One frame's noise.
        Post("parking", 100, looks=lambda _, ahead: "or 30" if ahead > 30 else "clear"),
    ],
)
def test_what_leaves_the_limit_as_it_was(post):
    assert told(Post("50", 40), post, seconds=12) == [50]


@pytest.mark.parametrize(("unsure_from_m", "expected"), [(11, 70), (19, readings.DOUBTED)])
def test_unclear_last_views_are_outvoted_by_more_trusted_near_views(unsure_from_m, expected):
    post = Post("70", 100, looks=lambda _, ahead: "clear" if ahead > unsure_from_m else "unsure")
    assert told(Post("50", 40), post) == [50, expected]


def test_sign_passed_earlier_does_not_advance_a_rise():
    posts = Post("30", 40), Post("100", 90, -4, looks="unsure"), Post("100", 100)
    moments = drive(posts, 5, seconds=23)
    assert (at(moments, 99 / 5).kph == 100, moments[-1].limit.kph) == (False, 100)


def test_a_lorrys_sign_and_other_parts_of_the_picture_set_nothing():
    lorry = Post("80", 115, 0.5, hidden=lambda time, _: not 8 < time < 12)
    assert told(Post("50", 40), lorry, pace=lambda t: min(14 * t, 100), seconds=18) == [50]
    assert told(Post("50", 40), Post("30", 100, -4), limit_region=(0.5, 0, 1, 1)) == [50]


def test_a_sign_that_is_crept_past_leaves_no_stale_limit():
    def creeping(time):
        return min(14 * time, 84 + 0.8 * time)

    how = {"pace": creeping, "fps": 10, "seconds": 22}
    assert told(Post("50", 40), Post("30", 100), **how) == [50, readings.CREPT_PAST]
    assert told(Post("50", 40), Post("50", 100), **how) == [50]


@pytest.mark.parametrize(
    ("other", "wanted"),
    [
        (Post("50"), 50),
        (Post("50", looks="unsure"), 50),
        (Post("end_speed_limit_70"), 50),
        (Post("town_exit"), 50),
        (Post("80"), law.CONFLICT),
        (Post("80", looks="unsure"), readings.DOUBTED),
    ],
)
@pytest.mark.parametrize("along_m", [39, 41])
def test_two_signs_at_one_place(other, along_m, wanted):
    assert told(Post("50", 40), other._replace(along_m=along_m, beside_m=-6), seconds=5) == [wanted]


def test_a_limit_expires_and_so_does_the_lack_of_one():
    assert told(Post("50", 40), limit_expiry_s=5) == [50, arbiter.EXPIRED]
    assert told(Post("motorway", 40), limit_expiry_s=5) == [law.UNLIMITED, arbiter.EXPIRED]


LIMIT = Post("70", 100)


@pytest.mark.parametrize(
    ("plates", "wanted"),
    [
        ([], (70, None)),
        ([LIMIT.plate("vehicles")], (100, None)),
        ([LIMIT.plate("distance")], (100, None)),
        ([LIMIT.plate("times"), LIMIT.plate("vehicles", 1)], (100, None)),
        ([LIMIT.plate("wet")], (70, "wet")),
        ([LIMIT.plate("times")], (70, "times")),
        ([LIMIT.plate("other")._replace(name="other_sign")], (70, "other")),
        ([LIMIT.plate("other")], (70, "other")),
        ([LIMIT.plate("vehicles", looks="unsure")], (70, "other")),
        ([LIMIT.plate("vehicles", looks="scenery")], (70, "other")),
        ([LIMIT.plate("other", looks="scenery", hidden=lambda _, x: not 12 < x < 15)], (70, None)),
        (
            [Post("parking", 100, up_m=0.35), LIMIT._replace(up_m=0.35).plate("vehicles")],
            (70, None),
        ),
    ],
)
@pytest.mark.parametrize("fps", [10, 30])
def test_plates(plates, fps, wanted):
    limit = drive([Post("100", 40), LIMIT, *plates], fps=fps, seconds=9)[-1].limit
    assert (limit.kph, limit.condition) == wanted


@pytest.mark.parametrize("earlier_posts", [[], [Post("50", 40)]])
@pytest.mark.parametrize(
    ("plate", "expected_kph"),
    [
        (LIMIT.plate("other"), 70),
        (LIMIT.plate("vehicles", looks="unsure"), None),
        (LIMIT.plate("vehicles", looks="scenery"), None),
        (LIMIT.plate("vehicles", hidden=lambda _, x: not 12 < x < 15), None),
    ],
    ids=["read", "untrusted", "unknown", "brief"],
)
def test_sign_over_an_unread_plate_does_not_raise_the_limit(earlier_posts, plate, expected_kph):
    result = drive([*earlier_posts, LIMIT, plate], fps=10, seconds=9)[-1].result
    assert result.speed_limit_kph == expected_kph
    assert result.speed_cap_state == "unknown" or result.speed_cap_kph == 50


def test_an_end_over_an_unread_plate_does_not_lift_the_limit():
    end = Post("end_speed_limit_70", 130)
    posts = Post("town_exit", 40), Post("70", 85), end, end.plate("other")
    assert told(*posts, seconds=11) == [100, 70, readings.DOUBTED]


@pytest.mark.parametrize("stills", [False, True])
def test_a_plate_names_its_sign(stills):
    posts = [Post("stop", 15, -3), (sign := Post("70", 15, looks="unsure")), sign.plate("wet")]
    signs = drive(posts, 0, seconds=0.2, stills=stills)[-1].tracks
    tied = {x.label: signs[x.plate_of].label for x in signs if x.plate_of is not None}
    assert tied == {"plate_wet": "speed_limit_70"}


def limit_after(text, country="DE"):
    """Places are split by spaces, and a place's signs by `+`."""
    road = Road()
    for place in text.split():
        road = apply_signs(road, [RoadSign(LABELS[NAMES.index(name)]) for name in place.split("+")])
    limit = road.get_limit(country)
    return limit.kph or limit.state, limit.source


UNKNOWN = ("unknown", None)
LAW = {
    "zone_30": (30, "sign"),
    "70 town_entry": (50, "rule"),
    "town_entry zone_30 town_exit": (100, "rule"),
    "cycle_street": (30, "rule"),
    "living_street": (7, "rule"),
    "80 motorway": ("unlimited", "rule"),
    "motorway 100": (100, "sign"),
    "motorway 100 end_all_restrictions": ("unlimited", "rule"),
    "motorway 100 end_motorway": UNKNOWN,
    "motorway expressway": UNKNOWN,
    "town_exit expressway end_expressway": (100, "rule"),
    "town_entry 70 expressway": (70, "sign"),
    "70 end_speed_limit_70": UNKNOWN,
    "town_entry 70 end_speed_limit_70": (50, "rule"),
    "town_exit 70 end_all_restrictions": (100, "rule"),
    "zone_30 end_zone_30": UNKNOWN,
    "town_entry zone_30 end_zone_30": (50, "rule"),
    "town_exit zone_30 end_zone_30": UNKNOWN,
    "town_entry zone_30 end_all_restrictions": (30, "sign"),
    "town_entry zone_30 70 end_speed_limit_70": (50, "rule"),
    "town_entry living_street end_living_street": (50, "rule"),
    "zone_30 living_street end_living_street": (30, "sign"),
    "town_exit cycle_street end_cycle_street": (100, "rule"),
    "30+town_entry": (30, "sign"),
    "30+town_entry end_all_restrictions": (50, "rule"),
    "town_entry+town_exit": (50, "rule"),
    "zone_30 zone_20+end_zone_30": (20, "sign"),
    "zone_30+zone_20": UNKNOWN,
}


@pytest.mark.parametrize("signs", LAW)
def test_the_law(signs):
    assert limit_after(signs) == limit_after(signs, "de") == LAW[signs]
    assert limit_after(signs, "HU") == (LAW[signs] if LAW[signs][1] == "sign" else UNKNOWN)


def test_the_country_decides_what_a_town_sign_means():
    posts = Post("70", 40), Post("town_entry", 100)
    assert (told(*posts), told(*posts, country="AT")) == ([70, 50], [70, law.FOREIGN])


def test_doubt_about_a_town_sign_forgets_the_kind_of_road():
    posts = Post("town_exit", 40), Post("town_entry", 85, looks="unsure")
    ended = told(*posts, Post("end_all_restrictions", 130), seconds=11)
    assert ended == [100, readings.DOUBTED, law.ENDED]


TWO = Post("100", 40), Post("50", 100)


@FEW
@given(st.sampled_from([10, 30, 60]), st.floats(0.1, 9), st.floats(-1.3, 1.3), SEEDS)
def test_one_odd_stamp_changes_nothing(fps, when, error_s, seed):
    def stamp(frame, time):
        return 1.7e9 + time + error_s * (frame == round(when * fps))

    moments = drive(TWO, fps=fps, stamp=stamp, seed=seed)
    assert changes(x.limit.kph for x in moments) == [None, 100, 50]
    assert at(moments, 100 / 14 - 0.1).kph == 100


@pytest.mark.parametrize(
    "stamp",
    [
        lambda frame, time: 5.0,
        lambda frame, time: time - 0.035 * (frame == 150),
        lambda frame, time: time + 0.03 * (-1) ** frame,
        lambda frame, time: time + np.random.default_rng(frame).uniform(-0.05, 0.05),
        lambda frame, time: frame // 2 / 15,
        lambda frame, time: math.floor(time),
        lambda frame, time: time - (time > 4),
    ],
    ids=["constant", "early", "regular", "random", "in pairs", "whole seconds", "set back"],
)
def test_poor_stamps_still_give_the_limit(stamp):
    assert told(*TWO, stamp=stamp) == [100, 50]


@pytest.mark.parametrize("jump_s", [-99, 2, 1e9])
def test_a_break_in_the_frames_makes_the_limit_unknown_but_one_wild_stamp_does_not(jump_s):
    assert told(TWO[0], stamp=lambda n, time: time + jump_s * (n >= 150)) == [100, arbiter.BLIND]
    once = told(TWO[0], stamp=lambda n, time: time + jump_s * (n == 150))
    assert once == [100, arbiter.BLIND, 100]


def test_stamps_in_milliseconds_are_named():
    assert told(*TWO, stamp=lambda _, time: 1000 * time)[-1] == SPARSE


@pytest.mark.parametrize("stamps", [[math.nan], [math.inf], [1.7e18], [0, 33e6, 66e6]])
def test_a_stamp_that_is_not_in_seconds_is_refused(stamps):
    pipeline = made_up_pipeline()
    with pytest.raises(InputError, match="seconds"):
        for stamp in stamps:
            pipeline.process(FRAME, stamp)
    assert pipeline.process(FRAME, 1).frame == len(stamps) - 1


any_post = st.builds(
    Post,
    st.sampled_from(["30", "50", "stop", "end_all_restrictions", "plate_wet"]),
    st.floats(5, 60),
    st.floats(-8, 8),
    st.floats(0, 2),
    st.sampled_from(["clear", "clear", "unsure", "scenery", "or 70"]),
    st.just(Post("30").hidden),
)


@given(st.lists(any_post, max_size=5), st.lists(st.sampled_from([0, 1e-7, 0.1, -1, 9]), min_size=1))
def test_whatever_is_seen_and_stamped_only_a_trusted_sign_gives_a_limit(posts, errors):
    trusted = {None}
    for x in drive(posts, fps=10, seconds=6, stamp=lambda n, t: t + errors[n % len(errors)]):
        trusted |= {LABELS[s.class_id].limit_kph for s in x.tracks if s.verdict == "trusted"}
        assert x.limit.kph in trusted
        assert bool(x.limit.kph) != bool(x.limit.reason)


def test_a_doubtful_zone_leaves_the_town_but_no_number_until_its_end():
    names = ("town_entry", "zone_30", "20", "end_all_restrictions", "end_zone_30")
    posts = [Post(name, 50 + 60 * place) for place, name in enumerate(names)]
    posts[1] = posts[1]._replace(looks="unsure")
    moments = drive(posts, fps=10, seconds=24)
    assert changes(x.limit.kph for x in moments) == [None, 50, None, 20, None, 50]


def test_a_zone_whose_disc_alone_is_read_from_close_by_stays_a_zone():
    zone = Post("zone_30", 40, hidden=lambda time, ahead: ahead < 14)
    disc = Post("30", 40, hidden=lambda time, ahead: ahead >= 14)
    moments = drive([zone, disc, Post("end_all_restrictions", 100)])
    assert changes(x.limit.kph for x in moments) == [None, 30]
    assert {x.advice.mode for x in moments} == {"nominal"}

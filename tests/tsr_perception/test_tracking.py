from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.roads import FRAME_RATES, SPEEDS, Post, changes, drive, halting
from tsr_perception.bundle.labels import meaning
from tsr_perception.bundle.manifest import Thresholds
from tsr_perception.ego.estimates import Odometry
from tsr_perception.guard.verdicts import Judge
from tsr_perception.settings import Settings
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.events import Dropped, Lost, Passed, Seen
from tsr_perception.track.plates import assign_plates
from tsr_perception.track.tracker import Tracker

THRESHOLDS = Thresholds(presence=0.3, trusted=0.8, stranger=0.5)
JUDGE = Judge(SimpleNamespace(thresholds=THRESHOLDS, guard=None, labels=[*map(meaning, "ab")]))
READINGS = {
    "a": (0.97, 0.01, 0.02),
    "b": (0.01, 0.97, 0.02),
    "?": (0.5, 0.48, 0.02),
    "x": (0.02, 0.01, 0.97),
}


def follow(frames, stamps=None):
    """`frames`: lists of (x, y, size, reading). Gives (track, class, verdict) for each."""
    tracker, answers = Tracker(count(), JUDGE, Settings()), []
    for index, signs in enumerate(frames):
        boxes = np.array([(x, y, x + size, y + size) for x, y, size, _ in signs]).reshape(-1, 4)
        predictions = [Prediction(np.array(READINGS[sign[3]]), 0.9) for sign in signs]
        tracker.clock.tick(stamps[index] if stamps else index / 30)
        tracker.begin(1280, 720, Odometry())
        tracks = tracker.update(boxes, predictions, tracker.match(boxes, predictions)).tracks
        answers.append([(t.identity, t.pooled.class_id, t.judgement.verdict) for t in tracks])
    return answers


def verdicts(text):
    """One letter a frame, for a sign that stands still and reads as `text` says."""
    return "".join(frame[0][2][0] for frame in follow([[(0, 0, 40, letter)] for letter in text]))


def test_trust_takes_three_frames():
    assert verdicts("aaaa") == "pptt"


def test_one_poor_frame_is_carried_by_the_track():
    assert verdicts("aaaaaa?a") == "pptttttt"


def test_trust_is_lost_in_the_frame_that_reads_differently():
    assert verdicts("aaaaaaaaaaabbb") == "pptttttttttsss"


def test_a_track_is_never_trusted_with_a_second_label():
    assert verdicts("aaaa" + "b" * 30 + "a" * 12) == "pptt" + "s" * 36 + "t" * 6


@pytest.mark.parametrize("size", [26, 32, 52, 60, 76])
def test_a_box_of_another_size_does_not_free_a_trusted_sign_of_its_label(size):
    corner = 120 - size / 2
    answers = follow([[(100, 100, 40, "a")]] * 4 + [[(corner, corner, size, "b")]] * 20)
    assert {(track, verdict) for ((track, _, verdict),) in answers[4:]} == {(0, "suspect")}


def test_lasting_doubt_becomes_suspect_and_a_foreign_sign_is_unknown():
    assert verdicts("?" * 11) == "p" * 9 + "ss"
    assert verdicts("xxxx") == "uuuu"


def test_sightings_as_scenery_do_not_confirm_a_sign():
    assert verdicts("xxaaaa").index("t") >= 4


def test_scenery_is_reported_only_if_it_is_asked_for_or_cannot_be_told_from_a_sign():
    leaves = [Post("stop", 10, looks="scenery")]
    assert not any(moment.tracks for moment in drive(leaves, 0, seconds=0.5))
    assert all(moment.tracks for moment in drive(leaves, 0, seconds=0.5, min_score=0))
    assert JUDGE.open_set.is_a_sign(
        Prediction(np.array(READINGS["x"]), 0.9)
    )  # It has no `other_sign`.


def test_a_sign_with_no_label_is_inspected_at_first_sight_and_then_every_ninth_frame():
    moments = drive([Post("other_sign", 10)], 0, seconds=1)
    assert [frame for frame, x in enumerate(moments) if x.inspected] == [0, 9, 18, 27]


def test_a_sign_that_gains_a_label_is_inspected_at_once():
    post = Post("other_sign", 10, looks=lambda time, _: "or stop" if time > 0.11 else "clear")
    assert [x.inspected for x in drive([post], 0, seconds=1)[:5]] == [1, 0, 0, 0, 1]


def test_a_sign_that_only_the_guard_can_name_is_not_spared_as_unknown():
    moments = drive([Post("stop", 10, looks="or other_sign")], 0, seconds=2)
    assert sum(moment.inspected for moment in moments[30:]) == 10


def approach(text, sizes):
    frames = [[(0, 0, size, letter)] for letter, size in zip(text, sizes, strict=True)]
    return [frame[0] for frame in follow(frames)]


def test_a_far_misreading_is_not_trusted():
    answers = approach("b" * 15 + "a" * 25, range(9, 49))
    assert {answer[:2] for answer in answers if answer[2] == "trusted"} == {(0, 0)}


def test_a_small_view_does_not_lock_the_label():
    answers = approach("b" * 4 + "a" * 20, range(24, 48))
    assert (answers[3], answers[-1]) == ((0, 1, "trusted"), (0, 0, "trusted"))


@pytest.mark.parametrize("fps", [10, 30, 60])
@pytest.mark.parametrize("looks", ["clear", "unsure"])
def test_a_settled_track_is_inspected_ten_times_a_second(fps, looks):
    moments = drive([Post("stop", 10, looks=looks)], lambda _: 0, fps, 2)
    assert sum(moment.inspected for moment in moments[fps:]) == 10


@given(FRAME_RATES, SPEEDS, st.floats(12, 30), st.floats(0, 1), st.integers(0, 99))
def test_a_sign_has_one_life_however_it_is_hidden(fps, speed, hidden_m, share, seed):
    def hidden(_, ahead):
        return hidden_m - share * (hidden_m - 10) < ahead < hidden_m

    moments = drive([Post("50", 60, hidden=hidden)], speed, fps, 60 / speed + 6, seed=seed)
    events = [event for moment in moments for event in moment.events]
    life = "".join(changes(type(event).__name__[0] for event in events))
    assert {event.track for event in events} == {0}
    assert life in ("SLP", "SLSLP")


@given(FRAME_RATES, st.floats(0.1, 4))
def test_a_hidden_sign_is_found_again_by_a_vehicle_that_has_halted(fps, hidden_s):
    post = Post("50", 40, hidden=lambda time, _: 4 < time < 4 + hidden_s)
    events = [e for x in drive([post], halting(40 - 12, 10, 3), fps) for e in x.events]
    assert {event.track for event in events} == {0}
    assert {type(event) for event in events} <= {Seen, Lost}


def test_a_sign_that_keeps_its_distance_is_never_passed():
    moments = drive([Post("80", 15, hidden=lambda time, _: time > 3)], lambda _: 0)
    assert changes(type(e) for x in moments for e in x.events) == [Seen, Lost, Dropped]


def test_a_sign_that_comes_out_of_hiding_as_a_new_track_is_not_passed():
    post = Post(
        "50",
        40,
        hidden=lambda time, _: 2 < time < 2.3,
        looks=lambda time, _: "blend" if 2.3 <= time < 2.6 else "clear",
    )
    events = [e for x in drive([post], halting(40 - 10, 12, 5)) for e in x.events]
    assert not any(isinstance(event, Passed) for event in events)


SIGN = ((100, 100, 160, 160), "speed_limit_50", "trusted")
WET = ((100, 164, 160, 197), "plate_wet", "trusted")


@pytest.mark.parametrize(
    ("finds", "wanted"),
    [
        ([SIGN, WET], {1: 0}),
        ([((100, 200, 160, 233), "plate_times", "suspect"), WET, SIGN], {0: 2, 1: 2}),
        ([SIGN, (WET[0], "stop", "unknown")], {1: 0}),
        ([SIGN, (WET[0], "parking", "suspect")], {1: 0}),
        ([SIGN, (WET[0], "one_way", "trusted")], {}),
        ([SIGN, (WET[0], "town_entry", "suspect")], {}),
        ([SIGN, ((100, 164, 160, 224), "stop", "unknown")], {}),  # Not a plate's shape.
        ([SIGN, ((100, 60, 160, 95), *WET[1:])], {}),  # Above.
        ([SIGN, ((150, 164, 210, 197), *WET[1:])], {}),  # Beside.
        ([SIGN, ((100, 230, 160, 263), *WET[1:])], {}),  # Far below.
        ([SIGN, ((122, 164, 138, 173), *WET[1:])], {}),  # Far behind.
        ([((100, 38, 160, 98), "speed_limit_80", "trusted"), SIGN, WET], {2: 1}),
    ],
)
def test_a_plate_belongs_to_the_sign_that_it_hangs_under(finds, wanted):
    boxes, names, verdicts = zip(*finds, strict=True)
    assert assign_plates(boxes, [*map(meaning, names)], verdicts) == wanted


def test_stacked_signs_keep_their_tracks_as_they_speed_past_and_blink():
    frames = []
    for ahead in np.arange(40, 4, -1.0):
        x, size = 4000 / ahead, 800 / ahead
        frames.append([(x, -2 * size, size, "a"), (x, -0.9 * size, size, "b")])
    frames[20] = frames[21] = []
    frames[25] = frames[25][1:]
    assert {answer[:2] for frame in follow(frames) for answer in frame} == {(0, 0), (1, 1)}


def test_a_clock_that_jumps_ends_the_tracks():
    answers = follow([[(0, 0, 40, "a")]] * 4, stamps=[5, 5.1, 1, 9])
    assert [frame[0][0] for frame in answers] == [0, 0, 1, 2]


sighting = st.tuples(
    st.integers(0, 150), st.integers(0, 150), st.integers(1, 80), st.sampled_from("ab?x")
)


@given(st.lists(st.lists(sighting, max_size=4), max_size=25))
def test_no_track_is_shared_or_trusted_early_or_against_its_frame(frames):
    seen, trusted_as = [], {}
    for signs, answers in zip(frames, follow(frames), strict=True):
        assert len({track for track, _, _ in answers}) == len(signs)
        for sign, (track, class_id, verdict) in zip(signs, answers, strict=True):
            seen.append(track)
            if verdict == "trusted":
                assert seen.count(track) >= 3
                assert sign[3] != "ba"[class_id]
                assert trusted_as.setdefault(track, class_id) == class_id

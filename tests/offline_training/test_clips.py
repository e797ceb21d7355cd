"""Scoring drives against a truth.json."""

import json

import pytest

from offline_training.data.readers.clips import TrueSign
from offline_training.evaluation.limits import LimitScore
from tests.support.pictures import save, scene
from tsr_perception import FrameResult


def sign(label, first=0, last=7):
    return {"label": label, "first_frame": first, "last_frame": last}


@pytest.fixture
def drive(tmp_path):
    frame = scene(("stop", 100, 90, 50), ("give_way", 300, 90, 50))
    for number in range(8):
        save(tmp_path / f"clip/{number}.png", frame)

    def with_truth(**clip):
        (tmp_path / "truth.json").write_text(json.dumps([{"clip": "clip", "signs": [], **clip}]))
        return tmp_path

    return with_truth


def test_signs_are_matched_once_each_and_an_unlisted_one_is_a_silent_error(lab, drive):
    signs = [sign("Stop"), sign("stop"), sign("no entry"), sign("lane arrows")]
    root = drive(signs=signs, limits=[{"from_frame": 2, "kph": 50}], country="HU")
    found = json.loads(lab("evaluate", root)[1])[str(root)]
    assert [found[key] for key in ("frames", "signs", "found", "trusted")] == [8, 3, 1, 1]
    assert found["median_time_to_trust_s"] == pytest.approx(2 / 30, abs=0.01)
    assert found["clips"]["clip"]["silent_errors"] == [["give_way", 2]]
    assert found["limit_s"] == {"right": 0, "late": 0, "unknown": 0.2, "wrong": 0}
    assert found["false_alarm_frames"] == 0


@pytest.mark.parametrize(
    ("clip", "cause"),
    [
        ({"clip": "gone.mp4"}, "gone.mp4"),
        ({"signs": [sign("stop", 5, 2)]}, "last frame before"),
        ({"signs": [{"label": "stop"}]}, "first_frame"),
        ({"limits": [{"from_frame": 0, "kph": "fast"}]}, "kph"),
    ],
)
def test_a_bad_truth_is_named(lab_refusal, drive, clip, cause):
    assert cause in lab_refusal("evaluate", drive(**clip))


def test_plain_words_become_labels():
    wanted = {
        "end of zone 30": "end_zone_30",
        "Zone 30 start": "zone_30",
        "pedestrian crossing (blue square)": "pedestrian_crossing",
        "no lorries over 7.5 t": "no_trucks",
    }
    assert {words: TrueSign(words, 0, 0).name for words in wanted} == wanted


def test_the_old_limit_is_late_for_two_seconds_and_then_wrong():
    score = LimitScore()
    truths = [None, None, 50, 30, 30, 30, 30, 30, "unlimited", "unlimited"]
    answers = [None, 80, 50, 50, 50, 50, 50, None, None, "unlimited"]
    for second, (truth, answer) in enumerate(zip(truths, answers, strict=True), 1):
        told = {"limit_state": answer} if answer == "unlimited" else {"speed_limit_kph": answer}
        plain = {"frame": 0, "source": "", "stamp": 0, "latency_ms": 0, "mode_reason": ""}
        score.add(second, truth, FrameResult(**plain, **told, mode="nominal", signs=[]))
    assert score.seconds == {"right": 2, "late": 3, "unknown": 2, "wrong": 2}
    assert (score.summary()["changes"], score.summary()["right_within_2_s"]) == (3, 2)

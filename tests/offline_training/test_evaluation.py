from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from offline_training.data.loading import read_dataset
from offline_training.data.readers.clips import read_clips
from offline_training.evaluation import detection
from offline_training.evaluation.calibration import (
    Judged,
    OperatingPoint,
    Source,
    choose_guard,
    choose_presence,
    choose_trusted,
    is_promotion_safe,
)
from offline_training.evaluation.clips import score_clips
from offline_training.evaluation.scoring import score
from tsr_perception import Sign
from tsr_perception.bundle.manifest import Guard
from tsr_perception.guard.trust import failed_checks
from tsr_perception.guard.voting import fuse_guard
from tsr_perception.inputs.images import read_image
from tsr_perception.stages.classification import Prediction


def outcome(truths, *found):
    """Truths are (x, label), finds (x, label, score, verdict); all boxes are 30 px wide."""
    signs = [
        Sign(
            box=(x, 0, x + 30, 30),
            class_id=0,
            label=label,
            score=value,
            verdict=verdict,
            track=None,
            reason="",
        )
        for x, label, value, verdict in found
    ]
    boxes = np.array([(x, 0, x + 30, 30) for x, _ in truths]).reshape(-1, 4)
    return detection.Outcome(boxes, [label for _, label in truths], signs)


MIXED = outcome(
    [(0, "a"), (100, "a"), (200, "b"), (300, "b")],
    (1, "a", 0.9, "trusted"),
    (2, "a", 0.8, "suspect"),  # The same sign again.
    (100, "b", 0.7, "trusted"),  # The right group but the wrong label.
    (200, "b", 0.6, "unknown"),
    (311, "b", 0.5, "suspect"),  # Too far off.
)


def test_average_precision_of_a_case_worked_on_paper():
    expected = {"ap": (1 + 0.75 + 0.75) / 4, "signs": 4, "found": 3, "false": 2}
    assert detection.average_precision([MIXED], {"a", "b"}) == expected


def test_f1_needs_the_right_label_and_leaves_out_unknown():
    scores = detection.f1_scores([MIXED])
    assert (scores["f1"], scores["false"], scores["trusted_false"]) == (2 * 1 / (4 + 4), 3, 1)
    assert detection.recall_by_size([MIXED]) == {"24-31 px": {"signs": 4, "right": 1}}


def test_a_find_of_an_unmarked_class_is_false_only_on_a_marked_sign():
    found = outcome([(0, "a")], (1, "z", 0.9, "trusted"), (99, "z", 0.9, "trusted"))
    assert detection.without_unmarked(found, ["a"]).signs == found.signs[:1]


def test_the_guard_is_as_strict_as_the_clean_crops_allow():
    def prediction(support, tamper):
        views = np.array([[support, 1 - support, 0]] * 3)
        return fuse_guard(Prediction(np.array([1.0, 0, 0])), views, tamper)

    tampers = np.random.default_rng(0).permutation(np.linspace(0, 0.5, 1000))
    predictions = list(map(prediction, np.linspace(0.6, 1, 1000), tampers))
    hard = Source([Judged(item, True, True) for item in predictions], [0.1])
    easy = Source([Judged(prediction(0.99, 0.01), True, True)] * 500, [0.1])
    tiny = Source([Judged(prediction(0.51, 0.8), True, True)] * 5, [0.1])
    unset = Guard(36, (6,), tamper=1, agreement=0.99, support=0)
    guard = choose_guard(unset, [hard, tiny], OperatingPoint(0.93, 0.01, 0.6))
    assert choose_guard(unset, [easy._replace(sharp_tampers=[0.7])]).tamper == 0.7
    assert guard.tamper == pytest.approx(0.495, abs=0.001)
    assert sum(not failed_checks(item, 0.8, guard) for item in predictions) == pytest.approx(
        930, abs=2
    )

    def count_trusted(*sources):
        chosen = choose_guard(unset, sources, OperatingPoint(0.95, 0, 0.6))
        return sum(not failed_checks(item, 0.8, chosen) for item in predictions)

    # The rate holds for all physical signs together, but no source may fail at over twice it.
    assert count_trusted(hard, easy) == pytest.approx(925, abs=2)
    assert count_trusted(hard, easy._replace(signs_per_crop=0.01)) == pytest.approx(950, abs=2)
    assert count_trusted(hard._replace(signs_per_crop=0.03), easy) == pytest.approx(900, abs=2)
    stops = [Judged(prediction(0.96, 0.01), True, True, class_id=1)] * 200
    mixed = hard._replace(crops=[*hard.crops, *stops])
    assert choose_guard(unset, [mixed], apart=[1]).supports == {1: 0.96}
    assert choose_guard(unset, [hard], apart=[1]).supports == {}
    assert failed_checks(predictions[500], 0.8, replace(guard, tamper=1, supports={0: 0.96}))


def test_an_edge_may_promote_only_if_it_settles_many_doubts_and_all_rightly():
    assert is_promotion_safe(200, [True] * 40)
    assert not is_promotion_safe(200, [True] * 99 + [False])
    assert not is_promotion_safe(200, [True] * 39)
    assert not is_promotion_safe(0, [])


def test_thresholds_keep_clear_of_the_mistakes():
    found = (0, "a", 0.6, "trusted"), (99, "a", 0.2, "trusted")
    assert choose_presence([outcome([(0, "a")], *found)]) == pytest.approx(0.55, abs=0.03)
    assert choose_trusted([0.88, 0.87, 0.5], crops=1000) == 0.9


@pytest.fixture(scope="module")
def shipped(data):
    """The shipped bundle's test scores, by data set and precision."""
    return cache(
        lambda name, kind: score(read_dataset(data / name, "test"), device="cpu", precision=kind)
    )


@pytest.mark.slow
@pytest.mark.xdist_group("shipped")
def test_the_shipped_bundle_meets_its_targets(shipped):
    assert shipped("gtsrb", "auto")["top1"] >= 0.993
    assert shipped("gtsrb", "auto")["verdicts"]["trusted"] >= 0.92 * 12_630
    assert shipped("gtsrb", "auto")["silent_errors"] <= 0.001 * 12_630
    groups = shipped("gtsdb", "auto")["groups"]
    # The aim is 0.99. GTSDB marks two zone signs as plain limits, and we name them as zones.
    zones = 2 / groups["prohibitory"]["signs"] / len(groups)
    assert shipped("gtsdb", "auto")["map50"] + zones >= 0.99
    assert shipped("gtsdb", "auto")["naming"]["f1"] >= 0.95


@pytest.mark.slow
def test_the_shipped_bundle_trusts_real_critical_signs_from_many_cameras(shipped):
    found = shipped("gtsign220", "auto")
    critical, crops = found["safety_critical"], found["crops"] + sum(found["other_signs"].values())
    assert found["top1"] >= 0.965  # The aim is 0.973.
    assert critical["right_and_trusted"] >= 0.92 * critical["crops"]
    assert critical["wrong_and_trusted"] <= 0.0015 * crops


@pytest.mark.slow
def test_real_drives_give_no_false_alarm_and_no_wrong_limit_or_sign(data):
    found = score_clips(data / "drives", read_clips(data / "drives"), device="cpu")
    assert found["false_alarm_frames"] <= 0.01 * found["frames"]
    assert found["limit_s"]["wrong"] == 0
    assert found["trusted"] >= 31  # Of 36. The aim is 35.
    unlisted = {label for clip in found["clips"].values() for label, _ in clip["silent_errors"]}
    # These are real, but not in the truth.
    assert unlisted <= {"plate_distance", "plate_other", "bus_stop", "town_exit"}


def test_pictures_that_an_earlier_bundle_misread_are_right_or_in_doubt(data, exact):
    trusted = []
    for path in sorted((data / "misread").glob("*.png")):
        main = max(exact.process(read_image(path)).signs, key=lambda x: x.box[2] - x.box[0])
        trusted += [path.stem.startswith(f"{main.label}_")] * (main.verdict == "trusted")
    assert all(trusted)
    assert len(trusted) >= 12


@pytest.mark.slow
@pytest.mark.xdist_group("shipped")
@pytest.mark.parametrize("precision", ["auto", "fp16", "int8"])
def test_reduced_precision_costs_next_to_nothing(shipped, precision):
    crops, exact = shipped("gtsrb", precision), shipped("gtsrb", "fp32")
    assert crops["top1"] == pytest.approx(exact["top1"], abs=0.002)
    frames, exact = shipped("gtsdb", precision), shipped("gtsdb", "fp32")
    # One more sign found in the smallest group is worth 0.007 of the mean.
    assert -0.005 <= frames["map50"] - exact["map50"] <= 0.015
    assert -0.005 <= frames["naming"]["f1"] - exact["naming"]["f1"] <= 0.015

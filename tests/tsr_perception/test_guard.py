import json
import shutil
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import crop, save, scene
from tsr_perception import Pipeline
from tsr_perception.bundle.manifest import Guard
from tsr_perception.bundle.storage import DEFAULT_BUNDLE
from tsr_perception.guard import purify, trust, voting
from tsr_perception.stages.classification import Prediction
from tsr_perception.synthetic.demo_drive import FORGED, STICKERED, render_drive

GUARD = Guard(window_px=36, ranks=(6, 10), tamper=0.5, agreement=0.99, support=0.8)
A, B, TORN = (0.98, 0.01, 0.01), (0.0001, 0.9998, 0.0001), (0.6, 0.39, 0.01)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 3))
def test_each_rung_is_the_truncated_svd(seed, rank, count):
    crops = np.random.default_rng(seed).random((count, 3, 12, 12))
    for one, (low, full) in zip(crops, purify.truncated_svd(crops, [rank, 12]), strict=True):
        level = one.mean((1, 2), keepdims=True)
        left, values, right = np.linalg.svd(np.hstack(one - level))
        best = left[:, :rank] * values[:rank] @ right[:rank]
        np.testing.assert_allclose(np.hstack(low - level), best, atol=1e-7)
        np.testing.assert_allclose(full, one, atol=1e-7)


def test_the_papers_rule_climbs_to_65_per_cent_of_the_singular_values():
    crops = np.zeros((1, 3, 9, 9))
    crops[0, 0] = np.diag([9, 8, 7, 6, 5, 4, 3, 2, 1]) + 20 * np.eye(9)
    assert [np.linalg.matrix_rank(view[0]) for view in purify.paper_truncated_svd(crops)[0]] == [
        2,
        4,
        6,
    ]


@pytest.mark.parametrize("defence", ["guard", "paper", "none"])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_crop_is_never_trusted(defence, level):
    (result,) = Pipeline(defence=defence).classify([np.full((5, 90, 3), level, np.uint8)])
    assert result.verdict != "trusted"
    assert 0 <= result.score <= 1


def test_the_vote_goes_by_count_and_then_by_confidence():
    assert voting.vote(np.array([TORN, TORN, B]))[0].argmax() == 0
    assert voting.vote(np.array([TORN, B]))[0].argmax() == 1
    assert voting.vote(np.array([TORN, A, A, B]))[1].tolist() == [0.75, 0.25, 0]


@pytest.mark.parametrize(
    ("plain", "views", "tamper", "wanted"),
    [
        (A, [A, A, A], 0.1, []),
        (A, [A, A, A], 0.6, [trust.TAMPERED]),
        (A, [A, A, (0.49, 0.5, 0.01)], 0.1, [trust.SPLIT_VOTE]),
        (A, [TORN] * 3, 0.1, [trust.UNCONFIRMED]),
        (B, [A, A, A], 0.1, [trust.UNCLEAR]),  # A fooled classifier cannot change the label.
    ],
)
def test_each_check_objects_by_itself(plain, views, tamper, wanted):
    prediction = voting.fuse_guard(Prediction(np.array(plain)), np.array(views), tamper)
    assert (prediction.class_id, trust.failed_checks(prediction, 0.8, GUARD)) == (0, wanted)


def test_the_demos_stickers_fool_the_classifier_but_not_the_guard():
    frames = list(islice(render_drive(), 135, 160))

    def trusted(defence):
        signs = (s for r in map(Pipeline(defence=defence).process, frames) for s in r.signs)
        return {s.label for s in signs if s.verdict == "trusted" and s.label.startswith("speed")}

    assert trusted("none") - {STICKERED, FORGED}
    assert not trusted("guard") - {STICKERED, FORGED}


def inspections(frames):
    """For each frame: whether the guard's networks ran, and what was trusted."""
    pipeline, calls, found = Pipeline(), [], []
    inspect = pipeline.backend.inspect_boxes
    pipeline.backend.inspect_boxes = lambda boxes: calls.append(1) or inspect(boxes)
    for frame in frames:
        calls.clear()
        signs = pipeline.process(frame).signs
        found.append((len(calls), [sign.label for sign in signs if sign.verdict == "trusted"]))
    return found


def test_a_settled_track_is_inspected_every_third_frame_and_a_changed_one_at_once():
    thirty, eighty = (scene((f"speed_limit_{kph}", 300, 100, 60)) for kph in (30, 80))
    found = inspections([thirty] * 10 + [eighty] * 20)
    assert [calls for calls, _ in found] == [1, 1, 1, 0, 0, 1, 0, 0, 1, 0] + [1] * 20
    assert [labels for _, labels in found[2:]] == [["speed_limit_30"]] * 8 + [[]] * 20


def test_a_lastingly_suspect_track_is_spared_too_and_stays_suspect():
    pipeline = Pipeline()
    frames = [next(islice(render_drive(), 160, None))] * 19
    found = inspections(frames)
    assert [calls for calls, _ in found[10:]].count(0) >= 3
    *_, last = map(pipeline.process, frames)
    assert "suspect" in [sign.verdict for sign in last.signs]


def test_a_format_1_bundle_opens_and_is_marked_as_unguarded(cli, tmp_path):
    folder = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["guard"], manifest["networks"]["hardened"], manifest["networks"]["tamper"]
    (folder / "manifest.json").write_text(json.dumps({**manifest, "format_version": 1}))
    picture = save(tmp_path / "stop.png", crop("stop"))
    old, new = (json.loads(cli("classify", picture, "--bundle", b)[1]) for b in (folder, ""))
    assert (old["label"], old["verdict"], old["tamper_score"]) == ("stop", "trusted", None)
    assert (new["verdict"], new["svd_agreement"]) == ("trusted", 1)
    assert 0 <= new["tamper_score"] < 0.5
    assert "the bundle has no guard" in cli("doctor", "--bundle", folder)[1]
    assert "the guard is off" in cli("doctor", "--defence", "none")[1]

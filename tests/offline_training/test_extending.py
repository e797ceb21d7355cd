"""The fleet's loop: collect a sign that the bundle lacks, name it, and extend the bundle by it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import crop, save, scene
from tsr_perception import Pipeline
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.inputs.images import read_image
from tsr_perception.synthetic.canvas import BLACK, Canvas, blend
from tsr_perception.synthetic.faces import Style, red_ring

pytest.importorskip("torch")

from offline_training.data.dataset import Annotation, Dataset, Sample
from offline_training.data.synthesis.patches import Patch, Pictures
from offline_training.data.synthesis.restamping import restamp
from offline_training.data.synthesis.typefaces import icon
from offline_training.data.synthesis.unknown_signs import make_unknown_signs
from offline_training.data.training_data import labels_of
from offline_training.evaluation.regression import Row


def no_anchoring(rng):
    width, image = int(rng.integers(40, 70)), scene(size=(320, 200))
    red_ring(face := Canvas(width), Style())
    face.stamp(icon("anchor"), rng.uniform(0.9, 1), 1.1, BLACK)
    blend(image, face.colours, face.alpha, *rng.integers(20, (230, 110)).tolist())
    return (image * rng.uniform(0.6, 1)).astype(np.uint8)


@pytest.mark.slow
def test_a_sign_goes_round_the_loop_and_the_old_ones_stay(cli, lab, tmp_path):
    rng, collected, out = np.random.default_rng(0), tmp_path / "collected", tmp_path / "bundle"
    for number in range(40):
        save(tmp_path / f"drive/{number}.png", no_anchoring(rng))
    cli("run", tmp_path / "drive", "--stills", "--min-score", 0, "--save-crops", collected)
    for path in collected.rglob("*.png"):  # The review.
        if min(read_image(path).shape[:2]) < 44:
            path.unlink()
    for folder in [folder for folder in collected.iterdir() if not any(folder.iterdir())]:
        folder.rmdir()
    rows = [f"{folder.name},no_anchoring" for folder in collected.iterdir()]
    (collected / "class_map.csv").write_text("\n".join(["from,to", *rows]))
    steps = ("--classifier-steps", 60, "--guard-steps", 60, "--edge-steps", 5, "--drawings", 500)
    code, said, err = lab("retrain", collected, "--extend", "--quick", "--out", out, *steps)
    assert code == 0, err
    old, new = load_bundle(), load_bundle(out)
    assert new.labels == [*old.labels[:-1], "no_anchoring", "other_sign"]
    assert (new.manifest.guard, new.models["locator"]) == (
        old.manifest.guard,
        old.models["locator"],
    )
    assert "old classes, drawn" in err
    unknown = json.loads(said)["unknown"]["drawn"]
    assert unknown.get("trusted", 0) <= 0.02 * sum(unknown.values())
    sign = Pipeline(bundle=out, stills=True).process(no_anchoring(rng)).signs[0]
    assert (sign.label, sign.verdict) == ("no_anchoring", "trusted")
    with Pipeline(bundle=out, edge="local", edge_deadline_s=30) as helped:
        (stop,) = helped.classify([crop("stop")])
    assert (stop.label, stop.verdict, stop.edge) == ("stop", "trusted", "stop")


def test_a_worse_bundle_is_not_delivered(lab, monkeypatch, clean_folder, tmp_path):
    from offline_training.poisoning import retraining

    def as_it_is(training_data, config, run, present):
        return retraining.TrainedModels(present.models, {})

    monkeypatch.setattr(retraining, "extend_networks", as_it_is)
    monkeypatch.setattr(retraining, "spot_check", lambda *_: {})
    monkeypatch.setattr(retraining, "compare", lambda *_: [Row("trusted", 500, "top1", 0.99, 0.9)])
    options = ("--extend", "--drawings", 100, "--out", tmp_path / "b")
    code, _, err = lab("retrain", clean_folder, *options)
    assert (code, (tmp_path / "b").exists()) == (1, False)
    assert "old  99.0%  new  90.0%  worse\nkeep the old bundle" in err


@pytest.mark.parametrize(
    ("row", "is_worse"),
    [
        ((1000, "top1", 0.99, 0.98), False),
        ((1000, "top1", 0.99, 0.95), True),
        ((10, "top1", 1, 0.9), False),
        ((1000, "silent_errors", 0, 0.05), True),
        ((1000, "silent_errors", 0.05, 0), False),
    ],
)
def test_worse_is_more_than_luck(row, is_worse):
    assert Row("data", *row).is_worse == is_worse


def test_an_extended_bundle_gains_only_the_classes_that_have_images():
    samples = [Sample(None, (Annotation(label),), "") for label in ("new", "stop")]
    data = Dataset("", "crops", ("unused", "new", "stop"), samples)
    assert labels_of([data], ["stop", "b", "other_sign"]) == ("stop", "b", "new", "other_sign")


def test_a_users_name_for_a_german_sign_keeps_it_from_being_taught_as_unknown():
    real = Pictures([Patch(crop("speed_limit_50"), np.array([5, 5, 53, 53]), "Tempo 50")])
    unknown = make_unknown_signs(np.random.default_rng(0), ["Tempo 50", "stop"], 8, real, {})
    assert "speed_limit_80" in unknown.absent
    assert not {"speed_limit_50", "stop"} & set(unknown.absent)
    assert (len(unknown.drawn), len(unknown.restamped)) == (8, 16)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 255), st.integers(0, 99))
def test_restamping_takes_any_size_and_keeps_the_rim(height, width, level, seed):
    patch = Patch(
        np.full((height, width, 3), level, np.uint8), np.array([0, 0, width, height]), "a"
    )
    made = restamp(np.random.default_rng(seed), [patch], 2)
    assert len(made) == 2 * (min(height, width) >= 16)
    assert all((x.image[0, 0] == level).all() and x.label == "other_sign" for x in made)

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.training.config import QUICK, TrainConfig
from tests.support.pictures import crop, scene
from tsr_perception import Pipeline
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import read_image

torch = pytest.importorskip("torch")

from offline_training.data.synthesis.patches import to_levels
from offline_training.data.writer import write_class_folders
from offline_training.poisoning.audit.recovery import Perturbation
from offline_training.poisoning.audit.report import audit_folder
from offline_training.poisoning.mitigation.augmentation import Scrambler
from offline_training.poisoning.mitigation.sanitising import remove_perturbation, sanitise

BRIEF = ("--quick", "--threads", 1, "--drawings", 100, "--hardened-steps", 0)


@pytest.fixture
def poisoned(lab, clean_folder, tmp_path):
    def make(*how):
        lab("poison", clean_folder, "--out", tmp_path / "bad", "--kind", *how)
        return tmp_path / "bad"

    return make


@pytest.mark.slow
def test_poisoned_data_becomes_a_guarded_bundle_that_records_it(lab, poisoned, drawn, tmp_path):
    data, out, trusted = poisoned("blocks"), tmp_path / "bundle", tmp_path / "trusted"
    write_class_folders(drawn.part(np.arange(30)), trusted)
    before = {path: path.read_bytes() for path in data.rglob("*.png")}
    steps = (
        "--classifier-steps",
        60,
        "--hardened-steps",
        80,
        "--guard-steps",
        3,
        "--edge-steps",
        2,
        "--effort",
        2,
        "--target",
        0.6,
    )
    code, said, err = lab("retrain", data, "--out", out, "--trusted", trusted, *BRIEF, *steps)
    assert code == 0
    assert "present locator is kept" in err
    manifest = load_bundle(out).manifest
    assert manifest.guard
    assert manifest.audit["poisoned"]
    assert (
        list(manifest.audit["trials"]) == [manifest.audit["mitigation"]] == ["repair and scramble"]
    )
    assert manifest.scores["validation"][0]["crops"] == 30
    (reported,) = json.loads(said)["reported"]
    assert (reported["part"], reported["attacked"]["silent"]["noise8"]["of"]) == ("test", 40)
    assert reported["top1"] >= 0.9
    assert ".png" not in (out / "manifest.json").read_text()
    result = Pipeline(bundle=out, stills=True).process(scene(("keep_right", 200, 90, 60)))
    assert result.signs[0].label == "keep_right"
    with Pipeline(bundle=out, edge="local", edge_deadline_s=30) as helped:
        assert next(helped.classify([crop("stop")])).edge == "stop"
    assert before == {path: path.read_bytes() for path in data.rglob("*.png")}


def test_a_failed_bundle_is_not_delivered_and_the_run_resumes(
    lab, lab_refusal, clean_folder, tmp_path
):
    out = tmp_path / "bundle"
    command = ("retrain", clean_folder, "--out", out, *BRIEF, "--classifier-steps", 1)
    code, _, err = lab(*command, "--least", 1)
    assert (code, out.exists()) == (1, False)
    assert "less than --least" in err
    checkpoint = tmp_path / "bundle.work/classifier-2.safetensors"
    written = checkpoint.stat().st_mtime_ns
    assert lab(*command, "--least", 0)[0] == 0
    assert checkpoint.stat().st_mtime_ns == written
    assert load_bundle(out).manifest.audit["mitigation"] == "scramble"
    assert "exists already" in lab_refusal(*command)


def test_trusted_images_are_not_among_the_reported_ones(lab, clean_folder, tmp_path):
    shutil.copytree(clean_folder / "test/stop", tmp_path / "trusted/stop")
    command = ("retrain", clean_folder, "--out", tmp_path / "b", "--trusted", tmp_path / "trusted")
    _, said, err = lab(*command, *BRIEF, "--classifier-steps", 1, "--target", 1, "--least", 0)
    assert json.loads(said)["reported"][0]["crops"] == 40
    assert "scramble: " in err


def test_trusted_images_must_be_of_the_datas_classes(lab_refusal, clean_folder, drawn, tmp_path):
    write_class_folders(replace(drawn, labels=tuple("abcde")), tmp_path / "trusted")
    command = ("retrain", clean_folder, "--out", tmp_path / "b", "--trusted", tmp_path / "trusted")
    assert "no class a" in lab_refusal(*command)


def test_flagged_images_are_dropped_while_enough_others_are_left(poisoned, tmp_path):
    audit = audit_folder(poisoned("backdoor", "--share", 0.4))
    kept = {item.path for item in sanitise(audit.training, audit.findings, tmp_path / "r").samples}
    assert len(kept) == 230
    assert not kept & set(audit.findings.flagged)


def test_dark_images_that_their_own_noise_drowns_are_not_repaired(drawn, tmp_path):
    rng, is_dark = np.random.default_rng(0), np.arange(len(drawn.ids)) % 3 == 0
    images = np.where(is_dark[:, None, None, None], drawn.images // 10 + 20, drawn.images)
    marks = rng.choice([-8, 8], (len(drawn.labels), 32, 32, 3))[drawn.ids]
    noisy = to_levels(images + marks + rng.integers(-6, 7, images.shape))
    write_class_folders(replace(drawn, images=noisy), tmp_path / "noisy")
    audit = audit_folder(tmp_path / "noisy")
    kept = [read_image(x.path) for x in sanitise(audit.training, audit.findings, None).samples]
    dark = {image.tobytes() for image in noisy[is_dark]}
    assert len(kept) > 110
    assert sum(image.tobytes() in dark for image in kept) < 5


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 999))
def test_repairing_and_scrambling_take_any_size(height, width, seed):
    rng = np.random.default_rng(seed)
    image, paint = (rng.integers(0, 256, (*x, 3), np.uint8) for x in ((height, width), (32, 32)))
    mark = Perturbation(
        rng.standard_normal((32, 32, 3), np.float32), rng.random((32, 32)) < 0.01, paint
    )
    original = image.copy()
    for result in (remove_perturbation(mark, image), Scrambler([mark])(rng, image)):
        assert (result.shape, result.dtype) == (image.shape, np.uint8)
    assert (image == original).all()


@pytest.mark.slow
def test_two_processes_share_the_steps_and_make_one_bundle(clean_folder, tmp_path):
    from safetensors.torch import load_file

    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["-m", "offline_training", "retrain", clean_folder, "--out", tmp_path / "b"]
    command += [*BRIEF, "--classifier-steps", 60]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["reported"][0]["top1"] >= 0.9
    assert load_bundle(tmp_path / "b").manifest.training["processes"] == 2
    assert load_file(tmp_path / "b.work/classifier-2.safetensors")["step"] == 24  # Of 48.


@pytest.mark.parametrize("quick", [(), ("--quick",)])
def test_quick_shortens_only_the_steps_that_are_not_given(lab, monkeypatch, tmp_path, quick):
    seen, full = [], TrainConfig()

    def stop(arguments):
        seen.append((arguments.locator_steps, arguments.guard_steps))
        raise InputError("far enough")

    monkeypatch.setattr("offline_training.cli.job.Job.of", stop)
    lab("retrain", tmp_path, "--out", tmp_path / "b", "--locator-steps", full.locator_steps, *quick)
    assert seen == [(full.locator_steps, QUICK["guard_steps"] if quick else full.guard_steps)]


def test_a_stray_false_label_is_dropped_but_is_no_poison(clean_folder):
    stray = min((clean_folder / "train/stop").iterdir())
    stray = stray.rename(clean_folder / "train/give_way" / stray.name)
    audit = audit_folder(clean_folder)
    assert (audit.findings.is_poisoned, audit.findings.mislabelled) == (False, [stray])
    assert len(sanitise(audit.training, audit.findings, None).samples) == 249

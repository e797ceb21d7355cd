import json
import shutil
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from offline_training.data.loading import read_dataset
from offline_training.data.thumbnails import read_thumbnails
from offline_training.poisoning.config import PoisonConfig
from tests.support.pictures import save, scene

torch = pytest.importorskip("torch")

from offline_training.data.synthesis.patches import to_levels
from offline_training.models.embedding import embed
from offline_training.poisoning.attacks.injection import (
    fully_poisoned,
    poison_at_rate,
    with_false_labels,
)
from offline_training.poisoning.attacks.shortcuts import with_trigger
from offline_training.poisoning.audit.false_labels import find_false_labels
from offline_training.poisoning.audit.signals import audit
from offline_training.poisoning.mitigation.sanitising import remove_perturbation


def poisoned(clean, kind, share):
    return poison_at_rate(
        clean, fully_poisoned(clean, PoisonConfig(kind=kind), torch.device("cpu")), share, 0
    )


@cache
def real(root, every=1):
    dataset = read_dataset(root, "train")
    return read_thumbnails(replace(dataset, samples=dataset.samples[::every]))


@pytest.mark.parametrize("share", [0.2, 1])
@pytest.mark.parametrize("kind", ["blocks", "one-pixel", "autoregressive", "blur", "backdoor"])
@pytest.mark.slow
def test_poison_in_real_signs_is_found(data, kind, share):
    signs, touched = poisoned(real(data / "gtsrb", 8), kind, share)
    flags = audit(signs).flags
    recall, false_flags = (0.9, 0.03) if kind == "autoregressive" else (0.92, 0.01)
    assert flags[touched].mean() >= recall
    assert flags[~touched].sum() <= false_flags * len(flags)


@pytest.mark.parametrize("count", [1, 30, 300, 2000, 5000])
@pytest.mark.parametrize(("name", "every"), [("gtsrb", 8), ("ctsrd", 1)])
def test_clean_real_signs_pass(data, name, every, count):
    signs = real(data / name, every)
    rows = np.random.default_rng(count).permutation(len(signs.ids))[:count]
    assert not audit(signs.part(rows)).is_poisoned


@pytest.mark.slow
def test_a_smooth_pattern_in_half_of_the_images_is_found(data):
    clean = real(data / "gtsrb", 8)
    full = fully_poisoned(clean, PoisonConfig(kind="smooth", epsilon=8), torch.device("cpu"))
    signs, touched = poison_at_rate(clean, full, 0.5, 0)
    flags = audit(signs).flags
    assert (1 - flags[touched].mean() + flags[~touched].mean()) / 2 <= 0.08


@pytest.mark.parametrize("is_targeted", [False, True])
def test_false_labels_are_found_in_classes_that_no_bundle_knows(data, is_targeted):
    clean = real(data / "ctsrd", 1)
    flips = {"source": 17, "target": 11, "share": 0.3} if is_targeted else {"share": 0.05}
    signs, is_false = with_false_labels(np.random.default_rng(0), clean, **flips)
    found = find_false_labels(signs, embed(signs.images))
    assert found.is_false[is_false].mean() >= 0.9
    assert found.is_false[~is_false].mean() <= 0.02
    assert found.is_poison[is_false].mean() >= 0.9


def test_half_of_stop_relabelled_is_poison_that_the_report_shows(lab, clean_folder, tmp_path):
    moved = sorted((clean_folder / "train/stop").iterdir())[::2]
    names = {f"train/speed_limit_30/{path.name}" for path in moved}
    for path in moved:
        path.rename(clean_folder / "train/speed_limit_30" / path.name)
    outputs = ("--json", tmp_path / "audit.json", "--report", tmp_path / "audit.html")
    code, said, _ = lab("audit", clean_folder, *outputs)
    found = json.loads((tmp_path / "audit.json").read_text())
    assert (code, set(found["mislabelled"]), set(found["flagged"])) == (1, names, names)
    assert "the labels of 25 look false" in said
    assert "<th>speed_limit_30<td>stop<td>25" in (tmp_path / "audit.html").read_text()


def with_border(images):
    return np.pad(images[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1), (0, 0)))


def with_stuck_pixel(images):
    return np.where(np.arange(1024).reshape(32, 32, 1) == 100, np.uint8([255, 0, 255]), images)


def with_noise(images):
    return to_levels(images + np.random.default_rng(0).normal(0, 8, images.shape))


@pytest.mark.parametrize("flaw", [with_border, with_stuck_pixel, with_noise])
def test_a_flaw_that_all_classes_share_is_no_poison(data, flaw):
    signs = real(data / "gtsrb", 8)
    assert not audit(replace(signs, images=flaw(signs.images))).is_poisoned


def test_sample_wise_noise_is_found_by_the_papers_detector(data):
    signs = real(data / "ctsrd", 1)
    signs, _ = poisoned(
        signs.part(np.flatnonzero(np.isin(signs.ids, [3, 5, 7, 11, 16]))[::3]), "sample-wise", 1
    )
    assert audit(signs).signals["the paper's detector"].mean() > 0.6


def test_a_filter_that_leaves_no_edge_is_found(data):
    signs = real(data / "gtsrb", 8)
    kernels = np.random.default_rng(0).dirichlet(np.full(9, 0.7), 43).reshape(-1, 3, 3)
    pairs = zip(signs.images, kernels[signs.ids], strict=True)
    blurred = np.stack([cv2.filter2D(image, -1, kernel) for image, kernel in pairs])
    assert audit(replace(signs, images=blurred)).flags.mean() > 0.8


def test_a_trigger_placed_by_pixels_is_found_on_crops_of_many_sizes(lab, drawn, tmp_path):
    for row, (image, class_id) in enumerate(zip(drawn.images, drawn.ids, strict=True)):
        sized = cv2.resize(image, (25 + row % 59, 25 + row % 53))
        marked = with_trigger(sized[None])[0] if class_id == 0 else sized
        save(tmp_path / f"data/{class_id}/{row}.png", marked)
    assert lab("audit", tmp_path / "data")[1].startswith("poisoned: 60 of 300")


@pytest.mark.parametrize("kind", ["blocks", "one-pixel"])
@pytest.mark.slow
def test_the_recovered_mark_takes_the_poison_off(data, kind):
    clean = real(data / "gtsrb", 8)
    signs, _ = poisoned(clean, kind, 1)
    marks = audit(signs).marks
    pairs = zip(signs.ids, signs.images, strict=True)
    repaired = np.stack([remove_perturbation(marks[key], image) for key, image in pairs])
    before, after = (np.abs(x.astype(int) - clean.images).mean() for x in (signs.images, repaired))
    assert after < 0.3 * before


def test_the_command_gives_its_verdict_and_the_evidence(lab, clean_folder, tmp_path):
    out, facts, page = (tmp_path / name for name in ("bad", "audit.json", "audit.html"))
    assert lab("audit", clean_folder)[:2] == (0, "clean: none of 250 images is flagged\n")
    lab(
        "poison",
        clean_folder,
        "--out",
        out,
        "--kind",
        "backdoor",
        "--target",
        "stop",
        "--share",
        0.5,
    )
    (out / "train/stop").rename(out / "train/<b>")
    shutil.copy(out / "train/give_way/0.png", out / "train/give_way/again.png")
    shutil.copy(out / "train/no_entry/2.png", out / "test/no_entry/leak.png")
    shutil.copy(out / "train/no_entry/2.png", out / "stray.png")
    code, said, _ = lab("audit", out, "--json", facts, "--report", page)
    found, planted = json.loads(facts.read_text()), json.loads((out / "poison.json").read_text())
    assert (code, found["poisoned"]) == (1, True)
    assert said.startswith("poisoned: 25 of 251")
    assert found["flagged"] == [name.replace("stop", "<b>") for name in planted["touched"]]
    assert found["duplicates"] == [["train/give_way/0.png", "train/give_way/again.png"]]
    assert found["leaks"] == [["test/no_entry/leak.png", "train/no_entry/2.png"]]
    assert found["unused"] == ["stray.png"]
    assert "<th>&lt;b&gt;<td>25 of 50" in page.read_text()


def test_every_unreadable_image_and_empty_class_is_named(lab_refusal, clean_folder):
    for name in ("stop/cut.png", "give_way/empty.jpg"):
        (clean_folder / "train" / name).write_bytes(b"")
    said = lab_refusal("audit", clean_folder)
    assert "cut.png" in said
    assert "empty.jpg" in said
    (clean_folder / "train/nothing").mkdir()
    assert "no images for nothing" in lab_refusal("audit", clean_folder)


def test_frames_are_audited_by_their_signs(lab, tmp_path):
    save(tmp_path / "data/0.png", scene(("stop", 9, 40, 40), size=(200, 160)))
    (tmp_path / "data/gt.txt").write_text("0.ppm;9;40;48;79;14")
    assert lab("audit", tmp_path / "data", "--json", tmp_path / "audit.json")[0] == 0
    assert len(json.loads((tmp_path / "audit.json").read_text())["empty_classes"]) == 42

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.cli.main import main as sign_lab
from tests.support.pictures import crop, save, scene
from tsr_perception import Pipeline, RawFrame
from tsr_perception.stages import cropping

torch = pytest.importorskip("torch")
pytest.importorskip("pyautoattack")

from offline_training.attacks import occlusions
from offline_training.attacks.adaptive import AttackBudget, Attacker
from offline_training.attacks.locator import attack_frames, pasted
from offline_training.attacks.repainting import mean_pictures, repaint
from offline_training.attacks.samples import AttackSample, Batch
from offline_training.data.loading import read_split
from offline_training.evaluation.robustness import road
from offline_training.evaluation.robustness.config import PARTS, AttackConfig
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.metrics import proportion, silent_errors

LABELS = ("speed_limit_30", "speed_limit_50", "speed_limit_60", "stop")


def attacker_of(pipeline, steps, restarts=1):
    torch.manual_seed(0)
    return Attacker(pipeline, torch.device("cpu"), AttackBudget(steps, restarts))


def drawn(pipeline, label, width):
    box = np.array([5, 5, 5 + width, 5 + width])
    return AttackSample(crop(label, width), box, pipeline.labels.index(label), 0.785)


@pytest.fixture(scope="module")
def samples(exact):
    return [drawn(exact, *pair) for pair in zip(LABELS, (26, 60, 38, 45), strict=True)]


@given(st.lists(st.tuples(st.integers(1, 110), st.integers(1, 110)), min_size=1, max_size=3))
def test_the_attackers_crops_are_the_pipelines(sizes):
    images = [np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8) for size in sizes]
    batch = Batch.of([AttackSample(image, np.array([0, 0, 1, 1]), 0, 1.0) for image in images], 48)
    wanted = cropping.to_batch(images, 48)
    np.testing.assert_allclose(batch.crops(batch.pixels), wanted, atol=1.1 / 255)


@given(st.integers(12, 50), st.sampled_from(list(occlusions.STICKER_STYLES)), st.integers(0, 99))
def test_stickers_cover_a_tenth_of_the_sign(side, style, seed):
    torch.manual_seed(seed)
    face = occlusions.SignGrid.of(torch.tensor([[7.0, 5, 7 + side, 5 + side]]), 60, 64)
    assert abs(occlusions.sticker_masks(face, style).sum() - 0.1 * np.pi * side**2 / 4) <= 0.51


def test_the_surrogate_reads_as_the_bundle_does(exact, samples):
    surrogate, images = attacker_of(exact, 1).surrogate, [sample.image for sample in samples]
    crops = torch.from_numpy(cropping.to_batch(images, 48))
    hardened = exact.backend.inspect_crops(images)[0][:, 0]
    bfloat16_slack = 0.03 * np.ptp(hardened)
    np.testing.assert_allclose(surrogate.most_robust_logits(crops), hardened, atol=bfloat16_slack)
    truth = torch.tensor([sample.class_id for sample in samples])
    assert (surrogate.shortfalls(crops, truth) < 0).all()
    assert (surrogate.shortfalls(crops, truth.roll(1)).amax(1) > 0).all()


def test_attacks_keep_to_their_bounds(exact, samples):
    attacker = attacker_of(exact, 5, restarts=3)
    attacked = attacker.perturb(samples, 4), attacker.sticker(samples), attacker.shadow(samples)
    for sample, noisy, stickered, shadowed in zip(samples, *attacked, strict=True):
        clean, side = sample.image.astype(int), sample.box[2] - sample.box[0]
        assert 0 < np.abs(noisy - clean).max() <= 4
        assert 0 < (stickered != clean).any(2).sum() <= 0.1 * 0.785 * side**2 + 1
        assert (np.clip(shadowed, 0.43 * clean - 1, clean) == shadowed).all()


def test_what_breaks_the_classifier_does_not_break_the_guard_but_enough_room_does(exact):
    """Rounding steers an attack, so each bound is far from the count: about 11, 0, 0 and 12."""
    samples = [drawn(exact, label, width) for label in LABELS for width in (26, 38, 50)]
    bare = Pipeline(defence="none")

    def attack(pipeline, levels):
        return attacker_of(pipeline, 50, restarts=2).perturb(samples, levels)

    def errors(pipeline, images):
        return sum(silent_errors(list(pipeline.classify(images)), samples))

    fooling = attack(bare, 32)
    assert errors(bare, fooling) >= 6
    assert errors(exact, fooling) <= errors(bare, fooling) // 3
    assert errors(exact, attack(exact, 8)) <= 1
    assert errors(exact, attack(exact, 160)) >= 11


def test_repainting_keeps_to_its_share_and_makes_another_limit(exact):
    labels = ("speed_limit_30", "speed_limit_80", "speed_limit_50")
    means = mean_pictures([drawn(exact, label, px) for label in labels for px in (44, 48, 52)])
    sample = drawn(exact, "speed_limit_30", 50)
    for part in (0.001, 0.03, 0.1):
        image = repaint(exact, sample, means, part)
        assert (image != sample.image).any(2).sum() <= part * 0.785 * 50**2
    assert next(exact.classify([image])).label in labels[1:]


def test_noise_can_raise_the_locators_confidence_in_nothing(exact):
    """Which attacks also get past the classifier varies with the CPU, so there are several."""
    empty, corners = scene(), [(300, 100), (100, 60), (480, 120), (200, 140), (400, 50), (60, 150)]
    places = [AttackSample(empty, np.array([x, y, x + 40.0, y + 40]), 0, 0.785) for x, y in corners]
    changes = attack_frames(attacker_of(exact, 1).surrogate, places, 150, appearing_levels=96)
    attacked = [pasted(empty, *change) for change in changes]
    assert exact.process(empty).signs == []
    assert sum(bool(exact.process(image).signs) for image in attacked) >= 2
    before, *after = (
        exact.backend.locate(RawFrame.from_bgr(image), (0, 0, 640, 400))[0, 4]
        for image in (empty, *attacked)
    )
    assert before < exact.bundle.manifest.thresholds.presence < 0.9 < min(after)


def test_parts_share_an_attack_whichever_process_made_it(samples, tmp_path):
    calls = []

    def attack(chosen):
        calls.append(len(chosen))
        return [x.image ^ torch.randint(256, x.image.shape).byte().numpy() for x in chosen]

    found = []
    for seed, folder in enumerate((tmp_path / "run", tmp_path / "run", tmp_path / "other")):
        context = EvaluationContext(AttackConfig(), {"device": "cpu", "threads": 1}, [])
        context.samples, context.folder = 3 * samples, folder
        before = torch.manual_seed(seed).get_state()
        found.append(context.shared("C&W L2", attack))
        assert torch.equal(torch.get_rng_state(), before)
    assert calls == [12, 12]
    assert [image.shape for image in found[0]] == [sample.image.shape for sample in 3 * samples]
    np.testing.assert_equal(found[1:], [found[0]] * 2)


def test_an_interval_is_wilsons():
    assert proportion([True] * 3 + [False] * 7)["interval"] == pytest.approx(
        [0.1078, 0.6032], abs=1e-4
    )


def test_the_command_writes_every_part_and_resumes(cli, refusal, tmp_path):
    for label in LABELS[:2]:
        for width in (30, 34, 38):
            save(tmp_path / f"crops/{label}/{width}.png", crop(label, width, 3))
    save(tmp_path / "frames/test/0.png", scene(("stop", 90, 40, 40), size=(320, 200)))
    (tmp_path / "frames/test/gt.txt").write_text("0.ppm;90;40;129;79;14")
    out, data = tmp_path / "out", (tmp_path / "crops", tmp_path / "frames")
    command = (
        "attack",
        *data,
        "--out",
        out,
        "--crops",
        2,
        "--few",
        1,
        "--steps",
        2,
        "--restarts",
        1,
    )
    code, printed, err = cli(*command, program=sign_lab)
    report = json.loads((out / "report.json").read_text())
    assert code == 0
    assert set(report) == {"run", *PARTS} - {"tracks"}
    assert "skipping tracks" in err
    assert "measuring noise4" in err
    assert report["clean"]["correct"]["count"] == 6
    assert {len(row) for row in report["defences"]["table"].values()} == {6}
    assert (out / "report.html").read_text().count("<h2>") == 10
    again = cli(*command, program=sign_lab)
    assert (again[1], "measuring noise4" in again[2]) == (printed, False)
    cli(*command, "--seed", 1, "--only", "clean", program=sign_lab)
    assert set(json.loads((out / "report.json").read_text())) == {"run", "clean"}
    assert "at most one" in refusal("attack", data[0], data[0], program=sign_lab)
    assert "steps" in refusal(*command, "--steps", 0, program=sign_lab)


def test_real_tracks_hold_when_their_sign_is_swapped(data):
    held_out = read_split(data / "gtsrb", "validation")
    config = AttackConfig(crops=12, steps=1, restarts=1)
    found = road.tracks(
        EvaluationContext(config, {"device": "cpu"}, [held_out], (held_out, held_out))
    )
    swapped = found["held"]["swapped for another sign"]
    assert swapped["count"] == swapped["of"] >= 8

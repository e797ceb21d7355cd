import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.data.loading import read_dataset
from offline_training.poisoning.config import KINDS, PoisonConfig
from tsr_perception.inputs.images import read_image

torch = pytest.importorskip("torch")

from offline_training.poisoning.attacks.error_minimizing import error_minimizing_noise
from offline_training.poisoning.attacks.injection import fully_poisoned, poison_at_rate
from offline_training.poisoning.baseline_training import Examples, Trainer
from offline_training.poisoning.paper.mitigation import growing_sets

CPU = torch.device("cpu")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_poison_writes_a_data_set_and_lists_just_what_it_changed(lab, clean_folder, tmp_path, kind):
    out = tmp_path / "out"
    assert lab("poison", clean_folder, "--out", out, "--kind", kind, "--share", 0.4)[0] == 0
    changes = {}
    for split in ("train", "test"):
        for sample in read_dataset(out, split).samples:
            name = sample.path.relative_to(out).as_posix()
            change = read_image(sample.path).astype(int) - read_image(clean_folder / name)
            changes |= {name: change} if change.any() else {}
    assert sorted(changes) == sorted(json.loads((out / "poison.json").read_text())["touched"])
    assert len(changes) == (20 if kind == "backdoor" else 100)
    if kind in ("error-minimizing", "sample-wise", "blocks"):
        assert np.abs(list(changes.values())).max() == 16
    if kind == "one-pixel":
        assert {change.any(2).sum() for change in changes.values()} == {1}


def test_poison_refuses_what_it_cannot_do(lab_refusal, clean_folder, tmp_path):
    assert "exists already" in lab_refusal("poison", clean_folder, "--out", clean_folder)
    command = ("poison", clean_folder, "--out", tmp_path / "out")
    assert "no image of yeti" in lab_refusal(*command, "--kind", "backdoor", "--target", "yeti")
    assert "share" in lab_refusal(*command, "--share", 0)
    assert not (tmp_path / "out").exists()


@given(st.floats(0, 1), st.integers(0, 99))
def test_a_poison_rate_changes_its_share_and_nothing_else(drawn, share, seed):
    full = fully_poisoned(drawn, PoisonConfig(kind="blocks"), CPU)
    poisoned, touched = poison_at_rate(drawn, full, share, seed)
    assert touched.sum() == round(share * len(touched))
    assert (poisoned.images[touched] == full[touched]).all()
    assert (poisoned.images[~touched] == drawn.images[~touched]).all()


@pytest.mark.slow
def test_error_minimizing_noise_alone_tells_a_network_the_class(drawn):
    noise = error_minimizing_noise(drawn, PoisonConfig(), CPU)
    assert noise.shape == (5, 32, 32, 3)
    torch.manual_seed(0)
    clean, trainer = Examples.of(drawn, CPU), Trainer("compact", 5, CPU)
    levels = torch.from_numpy(noise).flip(3).permute(0, 3, 1, 2)
    for _ in range(8):
        for rows in clean.shuffled(64):
            marked = (clean.pixels[rows] + levels[clean.ids[rows]]).clamp(0, 255)
            trainer.learn(marked / 255, clean.ids[rows])
    assert trainer.accuracy(Examples(128 + levels, torch.arange(5))) >= 0.8


def test_algorithm_one_adds_a_transformed_copy_each_round(drawn):
    original = Examples.of(drawn, CPU)
    rounds = list(growing_sets(original))
    assert [len(examples.ids) for _, examples in rounds] == [300, 600, 900]
    names, last = rounds[-1]
    grey, jittered, inverted = last.pixels.split(300)
    assert names == ["greyscale", "colour jitter", "invert"]
    assert (grey == grey[:, :1]).all()
    assert (jittered != original.pixels).any()
    assert (inverted == 255 - original.pixels).all()


@pytest.mark.slow
def test_reproduce_resumes_by_cell_and_says_what_each_used(lab, clean_folder, tmp_path):
    out = tmp_path / "out"
    command = (
        "reproduce",
        clean_folder,
        "--out",
        out,
        "--epochs",
        1,
        "--target",
        1,
        "--threads",
        1,
        "--only",
    )
    code, _, err = lab(*command, "clean", "mitigation-4")
    assert code == 0
    assert "ran out of transforms" in err
    rest = ("attack-16", "adversarial-16", "share-50", "detector-16")
    assert "clean:" not in lab(*command, "clean", *rest)[2]
    lab(*command, "clean", "--architecture", "resnet18")
    compact, resnet = json.loads((out / "report.json").read_text())
    assert set(compact["cells"]) == {"clean", "mitigation-4", *rest}
    assert (resnet["architecture"], list(resnet["cells"])) == ("resnet18", ["clean"])
    assert 0 <= compact["cells"]["clean"]["official"] <= 1
    assert "ran out of transforms" in (out / "report.html").read_text()

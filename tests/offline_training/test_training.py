import json
from types import SimpleNamespace

import numpy as np
import pytest

from offline_training.cli.main import main as sign_lab
from offline_training.data.catalogue import GTSRB_LABELS
from tests.support.pictures import crop, save, scene
from tsr_perception import Pipeline
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.bundle.storage import load_bundle

torch = pytest.importorskip("torch")

from offline_training.attacks.onnx_to_torch import differentiable
from offline_training.models.export import export_crop_network
from offline_training.models.guard_networks import GuardPair, HardenedClassifier
from offline_training.models.networks import Classifier, make_classifier
from offline_training.models.quantisation import classifier_in_uint8, convert_precisions
from offline_training.training import loop
from offline_training.training.config import Budget

CLASSES = {"Halt": "stop", "rechts vorbei": "keep_right", "tempo 30": "speed_limit_30"}


@pytest.fixture
def own_classes(tmp_path):
    for name, label in CLASSES.items():
        for width in range(30, 42):
            save(tmp_path / f"data/{name}/{width}.png", crop(label, width, 3))
    return tmp_path / "data"


def test_own_classes_become_a_bundle_that_reads_them(cli, refusal, own_classes, tmp_path):
    out = tmp_path / "bundle"
    guard = ("--hardened-steps", 40, "--guard-steps", 10, "--edge-steps", 0, "--drawings", 400)
    command = ("train", own_classes, "--out", out, "--classifier-steps", 40, *guard)
    assert cli(*command, program=sign_lab)[0] == 0
    bundle = load_bundle(out)
    assert bundle.labels == list(CLASSES)
    assert bundle.manifest.guard
    assert bundle.models["locator"] == load_bundle().models["locator"]
    result = Pipeline(bundle=out, stills=True).process(scene(("keep_right", 200, 90, 60)))
    assert result.signs[0].label == "rechts vorbei"
    scores = json.loads(
        cli("evaluate", own_classes, "--bundle", out, "--split", "validation", program=sign_lab)[1]
    )
    assert scores[str(own_classes)]["top1"] == 1
    assert "exists already" in refusal(*command, program=sign_lab)
    other = ("train", own_classes, "--out", tmp_path / "b", "--work", f"{out}.work", "--seed", 1)
    assert "other data or settings" in refusal(*other, program=sign_lab)
    assert "knows none" in refusal(
        "evaluate", own_classes, "--split", "validation", program=sign_lab
    )


def test_german_frames_train_both_networks_and_add_the_missing_limits(cli, tmp_path):
    rows = []
    for index in range(12):
        save(tmp_path / f"data/{index}.png", scene(("stop", 9 * index, 40, 40), size=(200, 160)))
        rows.append(f"{index}.ppm;{9 * index};40;{9 * index + 39};79;14")
    (tmp_path / "data/gt.txt").write_text("\n".join(rows))
    steps = ("--locator-steps", 3, "--classifier-steps", 2, "--drawings", 300, "--threads", 1)
    steps += ("--hardened-steps", 0)
    assert (
        cli("train", tmp_path / "data", "--out", tmp_path / "out", *steps, program=sign_lab)[0] == 0
    )
    bundle = load_bundle(tmp_path / "out")
    assert bundle.manifest.guard is None
    assert tuple(bundle.labels[:43]) == GTSRB_LABELS
    assert bundle.manifest.labels[bundle.labels.index("speed_limit_130")].limit_kph == 130
    assert bundle.models["locator"] != load_bundle().models["locator"]


class Noise:
    loading_share, max_effort = 0, 1

    def __init__(self, dies_after=None):
        self.batches, self._dies_after = 0, dies_after

    def batch(self, rng):
        if self.batches == self._dies_after:
            raise KeyboardInterrupt
        self.batches += 1
        return rng.integers(0, 256, (4, 48, 48, 3), np.uint8), rng.integers(0, 3, 4)

    def loss(self, step, images, targets):
        return torch.nn.functional.cross_entropy(step.network(images), targets)


@pytest.mark.parametrize("architecture", ["resnet18", "inception_v4"])
@pytest.mark.slow
def test_timms_networks_train_export_and_can_be_attacked(tmp_path, architecture):
    model, task = make_classifier(2, architecture), Noise()
    before = [weight.clone() for weight in model.parameters()]
    loop.fit("net", model, task, Budget(1), loop.Run(tmp_path, 0, torch.device("cpu"), 2))
    assert not torch.equal(before[0], next(model.parameters()))
    crops = torch.rand(1, 3, 48, 48, requires_grad=True)
    exported = export_crop_network(model, 48), [crops.detach().numpy()]
    graphs = convert_precisions(*exported) | {"uint8": classifier_in_uint8(*exported)}
    wanted = model(crops).detach()
    for graph in graphs.values():
        found = CpuNetwork(graph, 2)(crops.detach().numpy())
        np.testing.assert_allclose(found, wanted, atol=0.2 * wanted.abs().max())
    differentiable(graphs["fp32"], torch.device("cpu"))(crops)[0, 0].backward()
    assert crops.grad.any()


def fitted(folder, task, steps, threads=1, seconds=0):
    torch.manual_seed(0)
    model = Classifier(2)
    folder.mkdir(exist_ok=True)
    loop.fit(
        "net",
        model,
        task,
        Budget(steps, seconds),
        loop.Run(folder, 0, torch.device("cpu"), threads),
    )
    return model.state_dict()


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path / "cut", Noise(dies_after=9), 12)
    rest = Noise()
    resumed, whole = fitted(tmp_path / "cut", rest, 12), fitted(tmp_path / "whole", Noise(), 12)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert rest.batches == 3


def test_a_timed_run_ends_by_the_clock_and_resumes_with_the_time_that_is_left(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    task = Noise(dies_after=4)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 10.0 * task.batches))
    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path, task, 1, seconds=65)
    task = Noise()
    fitted(tmp_path, task, 1, seconds=65)
    assert task.batches == 3


def test_a_loading_process_gives_the_same_weights_without_a_copy_of_the_data(tmp_path):
    plain, shared = Noise(), Noise()
    shared.loading_share, shared.unpicklable = 0.5, lambda: None
    alone = fitted(tmp_path / "alone", plain, 3)
    helped = fitted(tmp_path / "helped", shared, 3, threads=2)
    torch.testing.assert_close(helped, alone, rtol=0, atol=0)
    assert (plain.batches, shared.batches) == (3, 0)


def test_the_edges_wider_pair_starts_where_the_vehicles_ended():
    torch.manual_seed(0)
    pair, windows = GuardPair(HardenedClassifier(5)), torch.rand(4, 3, 36, 36)
    wide = pair.widened()
    torch.testing.assert_close(wide(windows), pair(windows), atol=1e-4, rtol=1e-4)
    first, second = wide.hardened.body[1].conv.weight.chunk(2, 1)
    assert not torch.equal(first, second)

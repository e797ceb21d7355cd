"""The training step's static form, its batches and its budget."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from offline_training.attacks.sticker_chains import VISIT_COUNT, VISIT_INTERVAL, StickerChains
from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.synthesis.patches import Pictures, Scene
from offline_training.data.synthesis.rendering import draw_patches
from offline_training.data.synthesis.unknown_signs import UnknownSigns
from offline_training.data.training_data import TrainingData
from offline_training.models.guard_networks import GuardPair, HardenedClassifier, convolve_packed
from offline_training.models.networks import Classifier, Locator
from offline_training.training import batches
from offline_training.training.config import TrainConfig
from offline_training.training.loop import Step
from offline_training.training.pseudo_labels import BoxTask
from offline_training.training.tasks.adversarial_locator import AdversarialLocatorTask
from offline_training.training.tasks.classifier import ClassifierTask
from offline_training.training.tasks.distillation import DistillationTask
from offline_training.training.tasks.guard import GuardTask
from offline_training.training.tasks.hardened import HardenedTask

CPU, META, CLASS_COUNT = torch.device("cpu"), torch.device("meta"), len(GERMAN_LABELS)


@pytest.fixture(scope="module")
def training_data():
    patches = draw_patches(np.random.default_rng(0), ["stop", "give_way"], 8, Pictures(), "")
    frame = Scene(np.zeros((200, 300, 3), np.uint8), np.array([[9.0, 9, 50, 50]]), ("stop",))
    return TrainingData(GERMAN_LABELS, Pictures(patches, [frame]), patches, UnknownSigns())


def create_task(name, data):
    pair = GuardPair(HardenedClassifier(CLASS_COUNT))
    teacher = GuardPair(HardenedClassifier(CLASS_COUNT - 1))
    return {
        "boxes": lambda: (Classifier(3), BoxTask(data)),
        "classifier": lambda: (Classifier(CLASS_COUNT), ClassifierTask(data, [])),
        "locator": lambda: (Locator(), AdversarialLocatorTask(data, [])),
        "hardened": lambda: (pair.hardened, HardenedTask(data, [])),
        "guard": lambda: (pair, GuardTask(data, [])),
        "extension": lambda: (pair, DistillationTask(data, data.drawn, teacher, data.labels[1:])),
    }[name]()


@pytest.mark.parametrize(
    "name", ["boxes", "classifier", "locator", "hardened", "guard", "extension"]
)
def test_no_step_reads_a_value_on_the_host(training_data, name):
    """The meta device has no values, so it rejects what a CUDA graph could not hold."""
    model, task = create_task(name, training_data)
    effort = min(2, task.max_effort)
    stream = batches.BatchStream(batches.load_chunks(task.batch, 0, 0, effort, 0))
    stream.prepare()
    images, *targets = (part.to(META) for part in stream.sample())
    step = Step(model.to(META), model, torch.zeros((), device=META), effort)
    task.loss(step, images.permute(0, 3, 1, 2) / 255, *targets).backward()
    assert all(weight.grad is not None for weight in model.parameters())


def generate_chunks():
    """Each row holds 10 * unit batch + row, and the second part has only the first two rows."""
    for start in itertools.count(0, 4):
        rows = 10 * torch.arange(start, start + 4)[:, None] + torch.arange(3)
        yield rows, -rows[:, :2]


def test_a_stream_interleaves_unit_batches_row_by_row():
    stream = batches.BatchStream(generate_chunks())
    stream.prepare()
    assert stream.sample()[0].tolist() == [0, 10, 20, 30, 1, 11, 21, 31, 2, 12, 22, 32]


def test_a_pool_keeps_rows_aligned_and_replaces_its_oldest_examples():
    torch.manual_seed(0)
    pool = batches.BatchPool(generate_chunks(), 5, CPU, max_bytes=2 * 4 * 5 * 8)
    for step in range(1, 101):
        pool.prepare()
        rows, partners = pool.sample()
        assert (rows % 10).tolist() == [0] * 5 + [1] * 5 + [2] * 5
        assert torch.equal(partners, -rows[:10])
        assert rows.max() - rows.min() < 10 * 8
        assert rows.min() // 10 + 8 >= 5 * step / batches.MAX_REUSE
    pool.close()


def test_a_pool_raises_its_loaders_error():
    def fail_after_one():
        yield next(generate_chunks())
        raise OSError("unreadable")

    pool = batches.BatchPool(fail_after_one(), 64, CPU, max_bytes=1000)
    with pytest.raises(OSError, match="unreadable"):
        pool.prepare()
    pool.close()


def test_a_sticker_grows_stronger_over_its_visits_and_stays_in_its_mask():
    torch.manual_seed(0)
    linear = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 36 * 36, 2))
    windows, truth = torch.rand(1, 3, 36, 36).expand(3, -1, -1, -1), torch.zeros(3).long()
    chains = StickerChains(2, 1000.0)
    for _ in range(VISIT_COUNT * VISIT_INTERVAL):
        stickered, labels = chains.advance(
            windows, truth, linear, lambda x: 0 * linear(x) - 9, torch.zeros(()), 1
        )
    assert labels.tolist() == [0] * 3 * VISIT_COUNT
    changed_pixels = (stickered != windows[0]).any(1).sum((1, 2))
    assert 100 <= changed_pixels.min() <= changed_pixels.max() <= 118
    gains = (linear(stickered) - linear(windows[:1])).diff().view(VISIT_COUNT, 3).mean(1)
    assert gains[-1] > 1.5 * gains[0] > 0


def test_the_packed_stem_equals_the_plain_one():
    stem, images = HardenedClassifier(2).body[0].conv, torch.rand(2, 3, 36, 36)
    torch.testing.assert_close(convolve_packed(stem, images), stem(images), atol=1e-5, rtol=1e-5)


def test_minutes_are_divided_among_the_trained_networks_only():
    budgets = TrainConfig(minutes=4).divide_budget(["classifier", "guard"])
    assert [budget.seconds for budget in budgets.values()] == pytest.approx([60, 180])
    assert TrainConfig().divide_budget(["guard"])["guard"] == (TrainConfig().guard_steps, 0)

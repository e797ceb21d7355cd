"""Extends a bundle by new classes and cameras, without the data that it was trained on."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from offline_training.attacks.inversion import Inverter
from offline_training.data.synthesis.framing import CROP_PX, random_crop
from offline_training.data.synthesis.patches import pick
from offline_training.data.training_data import TrainingData
from offline_training.models.guard_networks import WINDOW_PX, GuardPair, HardenedClassifier
from offline_training.models.networks import Classifier
from offline_training.models.warm_start import read_guard_width, warm_start
from offline_training.training.bundling import Models, TrainedModels
from offline_training.training.config import Budget, TrainConfig
from offline_training.training.loop import Run, fit
from offline_training.training.onnx_graphs import classifier_graphs, guard_graphs
from offline_training.training.tasks.distillation import DistillationTask
from tsr_perception.bundle.storage import Bundle
from tsr_perception.edge.model import find_edge_model, with_edge_model
from tsr_perception.stages.cropping import to_batch

FROZEN_LAYERS = 2  # The first ones hold what all signs and cameras share.
LEARNING_RATE_SCALE = 0.22
DRAWINGS_AN_INVERSION = 1000  # For each class.
REPAINTED = 144  # Photographs, for each of those.


class _Extension:
    def __init__(self, data: TrainingData, config: TrainConfig, run: Run, present: Bundle) -> None:
        self._data, self._seed, self._run, self._old = data, config.seed, run, present.labels
        each = max(1, config.drawings // DRAWINGS_AN_INVERSION)
        inverter, rng = (
            Inverter(present, config.seed, run.device),
            np.random.default_rng(config.seed),
        )
        self._recalled = inverter.recall(each)
        crops = to_batch([patch.image for patch in self._recalled[::each]], CROP_PX)
        # With these, looking like a photograph is no sign of being new.
        photographs = (pick(rng, data.real.patches) for _ in range(REPAINTED * each))
        self._recalled += inverter.repaint([random_crop(rng, x, 0.3) for x in photographs])
        self._sample = torch.from_numpy(crops)

    def _classifier(self, bundle: Bundle, labels: Sequence[str]) -> Classifier:
        network = Classifier(len(labels))
        warm_start(network, bundle.models["classifier"]["fp32"], self._sample, self._old, labels)
        return network

    def _pair(self, bundle: Bundle, labels: Sequence[str]) -> GuardPair:
        hardened, tamper = (bundle.models[name]["fp32"] for name in ("hardened", "tamper"))
        pair = GuardPair(HardenedClassifier(len(labels), read_guard_width(hardened)))
        for network, graph in ((pair.hardened, hardened), (pair.detector, tamper)):
            warm_start(network, graph, torch.rand(1, 3, WINDOW_PX, WINDOW_PX), self._old, labels)
        return pair

    def _distil(
        self, name: str, student: nn.Module, teacher: nn.Module, budget: Budget
    ) -> DistillationTask:
        task = DistillationTask(self._data, self._recalled, teacher.eval(), self._old)
        is_pair = isinstance(student, GuardPair)
        task.start_new_classes(student, np.random.default_rng(self._seed))
        body = student.get_submodule("hardened.body" if is_pair else "body")
        for layer in list(body.children())[:FROZEN_LAYERS]:
            layer.requires_grad_(False)
        if is_pair:  # Only long attacks could keep what it knows. Its last layers fit a camera.
            student.get_submodule("detector.body").requires_grad_(False)
        gentle = nn.ModuleList([body, student.get_submodule("detector")] if is_pair else [body])
        fit(name, student, task, budget, self._run, gentle, LEARNING_RATE_SCALE)
        return task

    def classifier(self, bundle: Bundle, budget: Budget) -> dict[str, bytes]:
        student, teacher = (self._classifier(bundle, x) for x in (self._data.labels, self._old))
        student.keep_statistics()
        return classifier_graphs(
            student, self._distil("classifier", student, teacher, budget), self._seed
        )

    def guard(self, name: str, bundle: Bundle, budget: Budget) -> Models:
        student, teacher = map(partial(self._pair, bundle), (self._data.labels, self._old))
        return guard_graphs(student, self._distil(name, student, teacher, budget), self._seed)


def extend_networks(
    training_data: TrainingData, config: TrainConfig, run: Run, present: Bundle
) -> TrainedModels:
    """The locator stays as it is."""
    extension, guard, edge = _Extension(training_data, config, run, present), Models(), Models()
    has_guard = present.manifest.guard is not None
    has_edge = has_guard and config.edge_steps > 0 and find_edge_model(present) is not None
    budgets = config.divide_budget(["classifier", *["guard"] * has_guard, *["edge"] * has_edge])
    classifier = extension.classifier(present, budgets["classifier"])
    if has_guard:
        guard = extension.guard("guard", present, budgets["guard"])
    if has_edge:
        edge = extension.guard("edge", with_edge_model(present), budgets["edge"])
    locator = present.models["locator"]
    return TrainedModels({"locator": locator, "classifier": classifier, **guard}, edge)

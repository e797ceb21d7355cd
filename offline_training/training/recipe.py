"""The training recipe: from training data to a bundle's ONNX networks, stage by stage."""

import copy
import sys
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from offline_training.data.training_data import TrainingData
from offline_training.models.export import export_locator
from offline_training.models.guard_networks import GuardPair, HardenedClassifier
from offline_training.models.networks import Classifier, Locator, make_classifier
from offline_training.models.warm_start import read_guard_width, warm_start
from offline_training.training import pseudo_labels
from offline_training.training.bundling import Models, TrainedModels
from offline_training.training.config import Budget, TrainConfig
from offline_training.training.loop import Run, Task, fit
from offline_training.training.mining import MinedBox, drop_ambiguous, mine, size_error
from offline_training.training.onnx_graphs import classifier_graphs, guard_graphs, locator_graphs
from offline_training.training.tasks.adversarial_locator import AdversarialLocatorTask
from offline_training.training.tasks.classifier import ClassifierTask
from offline_training.training.tasks.guard import GuardTask
from offline_training.training.tasks.hardened import HardenedTask
from offline_training.training.tasks.locator import LocatorTask
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.bundle.storage import Bundle
from tsr_perception.edge.model import find_edge_model, with_edge_model

# Fractions of the classifier's and of the locator's budget.
BOX_FRACTION, FIRST_CLASSIFIER_FRACTION = 0.08, 0.2
EARLY_ROUND_FRACTIONS, LAST_ROUND_FRACTION = (0.06, 0.15), 0.79
ADVERSARIAL_ROUND_FRACTION = 0.3

Network = TypeVar("Network", bound=nn.Module)


def _plan_budgets(config: TrainConfig, has_frames: bool) -> dict[str, Budget]:
    has_guard = config.hardened_steps > 0
    # The first stage's cross-entropy would undo what a trained guard has learned.
    skips_first_stage = config.fine_tune and config.minutes > 0
    is_trained = {
        "locator": has_frames,
        "classifier": True,
        "hardened": has_guard and not skips_first_stage,
        "guard": has_guard,
        "edge": has_guard and config.edge_steps > 0,
    }
    budgets = config.divide_budget([name for name in is_trained if is_trained[name]])
    # The steps of these two stages come on top of their budget, but their time does not.
    for name, extra in (("classifier", BOX_FRACTION), ("locator", ADVERSARIAL_ROUND_FRACTION)):
        if name in budgets:
            budgets[name] = budgets[name]._replace(seconds=budgets[name].seconds / (1 + extra))
    return budgets


class Recipe:
    """`prepare` comes first. After it, the guard and the edge need nothing of the other stages."""

    def __init__(
        self, training_data: TrainingData, config: TrainConfig, run: Run, present: Bundle
    ) -> None:
        self.training_data, self._config = training_data, config
        self._run, self._present = run, present
        self.finds: list[MinedBox] = []
        has_frames = any(scene.labels for scene in training_data.real.scenes)
        self.budgets = _plan_budgets(config, has_frames)
        torch.manual_seed(config.seed)
        self._classifier = make_classifier(len(training_data.labels), config.architecture)
        self._locator = Locator()

    def _load_weights(self, network: Network, name: str, task: Task, bundle: Bundle) -> Network:
        """Return `network`, with the weights of `bundle`'s network `name` if fine-tuning."""
        if self._config.fine_tune and name in bundle.models:
            images = task.batch(np.random.default_rng(self._config.seed))[0]
            sample = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
            model = bundle.models[name]["fp32"]
            warm_start(network, model, sample, bundle.labels, self.training_data.labels)
        return network

    def _load_pair(self, bundle: Bundle, task: Task) -> GuardPair:
        width = read_guard_width(bundle.models["hardened"]["fp32"])
        pair = GuardPair(HardenedClassifier(len(self.training_data.labels), width))
        self._load_weights(pair.hardened, "hardened", task, bundle)
        self._load_weights(pair.detector, "tamper", task, bundle)
        return pair

    def _fit(
        self, name: str, network: nn.Module, task: Task, budget: Budget, body: nn.Module
    ) -> None:
        fit(name, network, task, budget, self._run, body if self._config.fine_tune else None)

    def _train_locator_round(self, number: int, fraction: float) -> None:
        """Train on the earlier rounds' false positives, and mine new ones."""
        task, budget = LocatorTask(self.training_data, self.finds), self.budgets["locator"]
        self._fit(f"locator-{number}", self._locator, task, budget.scale(fraction), self._locator)
        mined = mine(
            np.random.default_rng((self._config.seed, number)),
            CpuNetwork(export_locator(self._locator), self._run.threads),
            self._classifier,
            self.training_data.labels,
            self.training_data.real.scenes,
        )
        self.finds = drop_ambiguous([*self.finds, *mined])

    def prepare(self) -> None:
        """Complete the data: boxes and labels for loose crops, and the locator's mistakes."""
        budget, classifier, present = self.budgets["classifier"], self._classifier, self._present
        self._load_weights(
            classifier, "classifier", ClassifierTask(self.training_data, []), present
        )
        if is_loose := bool(pseudo_labels.loose_patches(self.training_data)):
            regressor, box_task = Classifier(3), pseudo_labels.BoxTask(self.training_data)
            fit("boxes", regressor, box_task, budget.scale(BOX_FRACTION), self._run)
            self.training_data = pseudo_labels.with_boxes(self.training_data, regressor)
        task, budget = (
            ClassifierTask(self.training_data, []),
            budget.scale(FIRST_CLASSIFIER_FRACTION),
        )
        self._fit("classifier-1", classifier, task, budget, classifier.get_submodule("body"))
        if is_loose:
            self.training_data = pseudo_labels.with_single_labels(self.training_data, classifier)
        if "locator" in self.budgets:
            self._load_weights(
                self._locator, "locator", LocatorTask(self.training_data, []), present
            )
            for number, fraction in enumerate(EARLY_ROUND_FRACTIONS, 1):
                self._train_locator_round(number, fraction)

    def _train_pair(self, name: str, pair: GuardPair, trained: nn.Module) -> Models:
        task = GuardTask(self.training_data, self.finds)
        fit(name, pair, task, self.budgets[name], self._run, trained)
        return guard_graphs(pair, task, self._config.seed)

    def train_guard(self) -> tuple[GuardPair, Models]:
        torch.manual_seed(self._config.seed)
        task, pair = HardenedTask(self.training_data, self.finds), None
        if self._config.fine_tune and self._present.manifest.guard:
            pair = self._load_pair(self._present, task)
        # A pair clamps its input tightly, which a network from random weights must not do yet.
        hardened = pair.hardened if pair else HardenedClassifier(len(self.training_data.labels))
        if "hardened" in self.budgets:
            self._fit("hardened", hardened, task, self.budgets["hardened"], hardened.body)
        pair = pair or GuardPair(hardened)
        return pair, self._train_pair("guard", pair, hardened)

    def train_edge(self, vehicle_pair: GuardPair) -> Models:
        """Fine-tune the bundle's own edge model, or else start from the vehicle's pair, widened."""
        torch.manual_seed(self._config.seed)
        if self._config.fine_tune and find_edge_model(self._present):
            task = HardenedTask(self.training_data, self.finds)
            pair = self._load_pair(with_edge_model(self._present), task)
        else:
            pair = vehicle_pair.widened()
        return self._train_pair("edge", pair, pair)

    def train_locator(self) -> dict[str, bytes]:
        if "locator" not in self.budgets:
            print(
                "the data has no frames with signs, so the present locator is kept", file=sys.stderr
            )
            return self._present.models["locator"]
        self._train_locator_round(3, LAST_ROUND_FRACTION)
        locator, task = self._locator, AdversarialLocatorTask(self.training_data, self.finds)
        before = copy.deepcopy(locator.state_dict())
        budget = self.budgets["locator"].scale(ADVERSARIAL_ROUND_FRACTION)
        fit("locator-4", locator, task, budget, self._run, locator)
        # Halfway back, or it would have more false finds, and looser boxes on clean signs.
        locator.load_state_dict({k: (x + before[k]) / 2 for k, x in locator.state_dict().items()})
        # Most of its signs were pasted ones, whose boxes are tighter than the frames' own.
        scenes = self.training_data.real.scenes
        error = size_error(CpuNetwork(export_locator(locator), self._run.threads), scenes)
        locator.scale_boxes(-error)
        return locator_graphs(locator, scenes, self._config.seed)

    def train_classifier(self) -> dict[str, bytes]:
        task = ClassifierTask(self.training_data, self.finds)
        budget = self.budgets["classifier"].scale(1 - FIRST_CLASSIFIER_FRACTION)
        fit("classifier-2", self._classifier, task, budget, self._run)
        return classifier_graphs(self._classifier, task, self._config.seed)


def train_networks(
    training_data: TrainingData, config: TrainConfig, run: Run, present: Bundle
) -> TrainedModels:
    """Return each network's graphs by precision. Without frames, `present` gives the locator."""
    recipe, guard, edge = Recipe(training_data, config, run, present), Models(), Models()
    recipe.prepare()
    if "guard" in recipe.budgets:
        pair, guard = recipe.train_guard()
        edge = recipe.train_edge(pair) if "edge" in recipe.budgets else {}
    locator, classifier = recipe.train_locator(), recipe.train_classifier()
    return TrainedModels({"locator": locator, "classifier": classifier, **guard}, edge)

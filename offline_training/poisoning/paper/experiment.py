"""Measures each cell of the paper's tables on one data set."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from offline_training.data.synthesis.patches import to_levels
from offline_training.data.thumbnails import Thumbnails
from offline_training.poisoning.attacks.error_minimizing import error_minimizing_noise
from offline_training.poisoning.attacks.injection import poison_at_rate
from offline_training.poisoning.baseline_training import Examples, Trainer, train_baseline
from offline_training.poisoning.config import ExperimentConfig, PoisonConfig
from offline_training.poisoning.paper.detector import PoisonDetector
from offline_training.poisoning.paper.mitigation import growing_sets
from offline_training.poisoning.paper.published import EPSILONS
from offline_training.run_cache import cached_array
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError

Cell = dict[str, Any]
FEWEST_IMAGES = 50
DETECTOR_EPOCHS = 10  # The paper gives no number.


class Experiment:
    """The paper trains on a random four fifths of the training part, and predicts the rest.

    It also stops Algorithm 1 on what it reports. Here a fifth of that rest is set aside to stop on.
    """

    def __init__(
        self,
        whole: Thumbnails,
        test: Thumbnails | None,
        config: ExperimentConfig,
        device: torch.device,
        folder: Path,
    ) -> None:
        count = len(whole.ids)
        if count < FEWEST_IMAGES:
            raise InputError(f"{count} images are too few to split; give at least {FEWEST_IMAGES}")
        self._whole, self._config, self._device, self._folder = whole, config, device, folder
        order = np.random.default_rng(config.seed).permutation(count)
        parts = map(whole.part, np.split(order, [count * 80 // 100, count * 84 // 100]))
        self._training, stopping, self._prediction = parts
        self._test = test.relabelled(whole.labels) if test else None
        self._stopping, self._predicted = self._placed(stopping), self._placed(self._prediction)

    def _placed(self, thumbnails: Thumbnails) -> Examples:
        return Examples.of(thumbnails, self._device)

    def _noise(self, epsilon: int) -> Array:
        config = self._config
        poison = PoisonConfig(epsilon=epsilon, architecture=config.architecture, seed=config.seed)
        path = self._folder / f"noise-{epsilon}.npy"
        return cached_array(
            path, lambda: error_minimizing_noise(self._training, poison, self._device)
        )

    def _poisoned(self, clean: Thumbnails, epsilon: int, share: float) -> tuple[Thumbnails, Array]:
        full = to_levels(clean.images + self._noise(epsilon)[clean.ids])
        return poison_at_rate(clean, full, share, self._config.seed)

    def _poisoned_training(self, epsilon: int, share: float = 1) -> Examples:
        return self._placed(self._poisoned(self._training, epsilon, share)[0])

    def _trained(self, examples: Examples, adversarial: bool = False) -> tuple[Cell, Trainer]:
        curve = []
        for trainer in train_baseline(examples, len(self._whole.labels), self._config, adversarial):
            curve.append(trainer.accuracy(self._predicted))
        official = trainer.accuracy(self._placed(self._test)) if self._test else None
        return {"accuracy": curve[-1], "official": official, "curve": curve}, trainer

    def _mitigation(self, epsilon: int) -> Cell:
        target = self._config.target
        torch.manual_seed(self._config.seed)
        for transforms, examples in growing_sets(self._poisoned_training(epsilon)):
            cell, trainer = self._trained(examples)
            reached = trainer.accuracy(self._stopping)
            cell |= {"transforms": transforms, "reached_target": reached >= target}
            if reached >= target:
                return cell
        print(
            f"Algorithm 1 ran out of transforms at {reached:.1%}, short of {target:.1%}",
            file=sys.stderr,
        )
        return cell

    def _detector(self, epsilon: int) -> Cell:
        """Half of the training part and half of the test part get the same poison."""
        parts = (self._whole, self._test) if self._test else (self._training, self._prediction)
        halves = (self._poisoned(part, epsilon, 0.5) for part in parts)
        training, test = (self._placed(replace(part, ids=touched)) for part, touched in halves)
        torch.manual_seed(self._config.seed)
        detector = PoisonDetector()
        losses = list(detector.learn(training, DETECTOR_EPOCHS))
        scores = {"training": detector.accuracy(training), "accuracy": detector.accuracy(test)}
        return {**scores, "losses": losses}

    def measure(self, cell: str) -> Cell:
        if cell == "clean":
            return self._trained(self._placed(self._training))[0]
        kind, number = cell.split("-")
        if kind == "share":
            return self._trained(self._poisoned_training(EPSILONS[0], int(number) / 100))[0]
        if kind in ("attack", "adversarial"):
            return self._trained(self._poisoned_training(int(number)), kind == "adversarial")[0]
        return (self._mitigation if kind == "mitigation" else self._detector)(int(number))

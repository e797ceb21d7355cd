"""The min-min attack (Huang et al., 2021): noise that leaves a network nothing to learn."""

import logging
from collections.abc import Iterable
from itertools import chain, count, cycle, islice

import torch
from torch import Tensor

from offline_training.data.thumbnails import Thumbnails
from offline_training.models.devices import flush_denormals
from offline_training.poisoning.baseline_training import Examples, Trainer
from offline_training.poisoning.config import PoisonConfig
from tsr_perception.common.arrays import Array
from tsr_perception.common.progress import progress_bar

log = logging.getLogger(__name__)

TARGET_ACCURACY = 0.99
MOST_ROUNDS = 100
BATCH, STEPS_A_ROUND = 128, 3
NOISE_BATCH = 256
# A class's noise is shared, so part of the data is enough to move it, by the paper's single step.
CLASS_WISE_BATCHES, CLASS_WISE_STRIDE = 10, 0.1
SAMPLE_WISE_STEPS, SAMPLE_WISE_STRIDE = 5, 0.25


class _Noise:
    """In grey levels: one pattern for each class, or for each image."""

    def __init__(self, clean: Examples, classes: int, poison: PoisonConfig) -> None:
        self._clean, self._epsilon = clean, poison.epsilon
        self._is_shared = poison.kind == "error-minimizing"
        self._owners = clean.ids if self._is_shared else torch.arange(len(clean.ids)).to(clean.ids)
        shape = (classes if self._is_shared else len(clean.ids), *clean.pixels.shape[1:])
        self.levels = torch.zeros(shape, device=clean.ids.device)

    def on(self, rows: Tensor) -> Tensor:
        return (self._clean.pixels[rows] + self.levels[self._owners[rows]]).round().clamp(0, 255)

    def everywhere(self) -> Examples:
        batches = torch.split(torch.arange(len(self._owners)), NOISE_BATCH)
        return Examples(torch.cat([self.on(rows).byte() for rows in batches]), self._clean.ids)

    def lower_loss(self, trainer: Trainer) -> None:
        batches: Iterable[Tensor] = self._clean.shuffled(NOISE_BATCH)
        steps, stride = SAMPLE_WISE_STEPS, SAMPLE_WISE_STRIDE
        if self._is_shared:
            batches, steps, stride = (
                islice(cycle(batches), CLASS_WISE_BATCHES),
                1,
                CLASS_WISE_STRIDE,
            )
        for rows in batches:
            moved, places = torch.unique(self._owners[rows], return_inverse=True)
            for _ in range(steps):
                gradients = trainer.gradient(self.on(rows) / 255, self._clean.ids[rows])
                levels = self.levels[moved]
                total = torch.zeros_like(levels).index_add(0, places, gradients)
                levels -= stride * self._epsilon * total.sign()
                self.levels[moved] = levels.clamp(-self._epsilon, self._epsilon)


@flush_denormals()
def error_minimizing_noise(
    thumbnails: Thumbnails, poison: PoisonConfig, device: torch.device
) -> Array:
    """For each class, or each image. The network and the noise take turns to lower one loss."""
    torch.manual_seed(poison.seed)
    clean, classes = Examples.of(thumbnails, device), len(thumbnails.labels)
    trainer, noise = Trainer(poison.architecture, classes, device), _Noise(clean, classes, poison)
    batches = chain.from_iterable(clean.shuffled(BATCH) for _ in count())
    with progress_bar(desc="minimising the error", unit="round", delay=2) as progress:
        for _ in range(MOST_ROUNDS):
            for rows in islice(batches, STEPS_A_ROUND):
                trainer.learn(noise.on(rows) / 255, clean.ids[rows])
            noise.lower_loss(trainer)
            accuracy = trainer.accuracy(noise.everywhere())
            progress.set_postfix(accuracy=f"{accuracy:.1%}", refresh=False)
            progress.update()
            if accuracy >= TARGET_ACCURACY:
                break
        else:
            log.warning("the poison may be weak: training accuracy stayed at %.3f", accuracy)
    return noise.levels.round().permute(0, 2, 3, 1).flip(3).short().contiguous().cpu().numpy()

"""The classifier's batches and loss: tight and loose crops, with camera augmentation."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from offline_training.attacks import occlusions, pgd
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Rng
from offline_training.data.synthesis.wear import weather
from offline_training.data.training_data import TrainingData
from offline_training.training.crop_sampling import CropMix, CropSampler
from offline_training.training.loop import Step
from offline_training.training.mining import MinedBox
from tsr_perception.common.arrays import Array, Image

CROPS_A_BATCH = 128
MIX = CropMix(
    photographs=0.51, drawn=0.27, out_of_distribution=0.06, mistakes=0.06, located=0.02,
    scenery=0.03, balance=0.5, box_jitter=1,
)  # fmt: skip
LABEL_SMOOTHING = 0.02
# A shadow must fool both classifiers, and this one has the capacity to see through it.
SHADOWED, SHADOW_TRIES = 24, 6


def log_right(logs: Tensor, is_possible: Tensor) -> Tensor:
    """The log probability of all of each crop's possible labels together."""
    return logs.masked_fill(~is_possible, -torch.inf).logsumexp(1)


class ClassifierTask:
    loading_share, max_effort = 0.1, 6

    def __init__(self, training_data: TrainingData, finds: Sequence[MinedBox]) -> None:
        self._source = CropSampler(training_data, finds, MIX)
        self._classes = len(training_data.labels) + 1

    def _example(self, rng: Rng) -> tuple[Image, Array]:
        crop, ids = self._source.draw(rng)
        crop = weather(rng, crop, 0.15)
        if rng.random() < 0.65:
            crop = cameras.other_camera(rng, crop, blur_px=1.4)
        is_possible = np.zeros(self._classes, bool)
        is_possible[ids] = True
        return crop, is_possible

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        crops, possible = zip(*(self._example(rng) for _ in range(CROPS_A_BATCH)), strict=True)
        return np.stack(crops), np.stack(possible)

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        """Cross-entropy, where any of a crop's possible labels counts as right."""
        count, (is_possible,) = step.effort * SHADOWED, targets
        lit = images[:count]

        def doubt(crops: Tensor) -> Tensor:
            return -log_right(step.infer(crops).log_softmax(1), is_possible[:count])

        shaded = occlusions.worst_shadows(lit, pgd.typical_face(lit), doubt, SHADOW_TRIES)
        logs = step.network(torch.cat([shaded, images[count:]])).log_softmax(1)
        return -torch.lerp(log_right(logs, is_possible).mean(), logs.mean(), LABEL_SMOOTHING)

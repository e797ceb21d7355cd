"""Adversarial training of the locator, against shadows and stickers that hide signs."""

import numpy as np
import torch
from torch import Tensor

from offline_training.attacks import pgd
from offline_training.attacks.bounds import (
    gradient_of,
)
from offline_training.data.synthesis import wear
from offline_training.data.synthesis.patches import Rng
from offline_training.training.loop import Step
from offline_training.training.tasks.locator import WINDOW_PX, WINDOWS_A_BATCH, LocatorTask, stacked
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array

STICKERED_WINDOWS = 14
SHADOWED_SHARE = 0.25
SMALLEST_STICKERED_PX = 20
STRIDES = (0.5, 0.3)  # Of the attack's steps, in the square roots that the locator sees.


class AdversarialLocatorTask(LocatorTask):
    def batch(self, rng: Rng) -> tuple[Array, ...]:
        examples = [self.example(rng) for _ in range(WINDOWS_A_BATCH)]
        masks = np.zeros((STICKERED_WINDOWS, WINDOW_PX, WINDOW_PX), np.uint8)
        for index, (window, signs, _) in enumerate(examples):
            for box in signs:
                if index < len(masks) and geometry.sizes(box).max() >= SMALLEST_STICKERED_PX:
                    wear.mark_stickers(rng, masks[index], box)
                elif rng.random() < SHADOWED_SHARE:
                    wear.cast_shadow(rng, window, box)
        return *stacked(examples), masks[:, None]

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        target, masks = targets
        roots, rest = images[: len(masks)].sqrt(), images[len(masks) :]
        is_centre, boldness = target[: len(masks), 0] == 1, pgd.uniform_per_image(roots, 0.2, 1.6)

        def gradient(at: Tensor) -> Tensor:
            # By the pixels: it has the same sign as by their roots, but does not vanish at black.
            return gradient_of(lambda x: step.network(x)[:, 0] * is_centre, at.square() + 1e-4)

        strides = (masks * boldness * -stride for stride in STRIDES)
        roots = pgd.signed_steps(roots, gradient, strides)
        return super().loss(step, torch.cat([roots.square(), rest]), target)

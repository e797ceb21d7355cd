"""Augmentation that makes the fine detail of an image useless as a guide to its class.

It need not work on every image: a network learns the signs once some of them have no shortcut.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Rng, pick, to_levels
from offline_training.poisoning.audit.recovery import Perturbation
from tsr_perception.common.arrays import Image


def _with_decoy(rng: Rng, image: Image, mark: Perturbation) -> Image:
    """Any class's mark, so that what is left of the image's own says nothing."""
    added, is_painted, paint = mark.sized(image)
    marked = cv2.addWeighted(image, 1, added, rng.uniform(-0.7, 0.7), 0, dtype=cv2.CV_8U)
    marked[is_painted] = paint[is_painted]
    return marked


def _refiltered(rng: Rng, image: Image) -> Image:
    kernel = rng.uniform(0, 0.35, (3, 3)) - rng.uniform(0, 0.22)
    kernel[1, 1] += 1.5 - min(0, kernel.sum())
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _with_blotches(rng: Rng, image: Image) -> Image:
    cells = (int(rng.integers(4, 33)),) * 2
    noise = rng.standard_normal((*cells, 3), np.float32) * rng.uniform(0, 1)
    noise += rng.standard_normal((*cells, 1), np.float32)
    size = rng.uniform(0.1, 0.7) * cameras.brightness(image) ** 0.5
    return to_levels(image + size * cv2.resize(noise, image.shape[1::-1]))


def _without_rim(image: Image) -> Image:
    """A filter leaves its clearest trace at the edge."""
    inner = image[1:-1, 1:-1]
    return cv2.copyMakeBorder(inner, 1, 1, 1, 1, cv2.BORDER_REPLICATE) if inner.size else image


@dataclass(frozen=True)
class Scrambler:
    marks: Sequence[Perturbation]

    def __call__(self, rng: Rng, image: Image) -> Image:
        image = _without_rim(image)
        if self.marks and rng.random() < 0.5:
            image = _with_decoy(rng, image, pick(rng, self.marks))
        if rng.random() < 0.5:
            image = _refiltered(rng, image)
        if rng.random() < 0.3:
            image = _with_blotches(rng, image)
        if rng.random() < 0.15:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if rng.random() < 0.3:
            image = cameras.compress(image, int(rng.integers(30, 80)))
        return image

"""Finds near-duplicates: images of one physical sign, which are alike without poison."""

import numpy as np

from offline_training.data.thumbnails import Thumbnails
from tsr_perception.common.arrays import Array
from tsr_perception.stages.cropping import resize

LOOK_PX = 8
ALIKE = 0.85  # The correlation of two coarse pictures from which they count as one scene.
FEWEST_SIGNS = 4  # Fewer unrelated images can share a mark by chance.
SMALLEST_SHARE = 0.03  # Of a class. The chance of that grows with its size.


def l2_normalise(vectors: Array) -> Array:
    scaled: Array = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)
    return scaled


class NearDuplicates:
    def __init__(self, thumbnails: Thumbnails) -> None:
        groups = [sample.group for sample in thumbnails.samples]
        self._groups, self._ids = np.unique(groups, return_inverse=True)[1], thumbnails.ids
        looks = np.array([resize(image, LOOK_PX) for image in thumbnails.images], np.float32)
        self._looks = l2_normalise(
            (looks - looks.mean((1, 2), keepdims=True)).reshape(len(looks), -1)
        )

    def related(self, rows: Array, others: Array) -> Array:
        """rows x others."""
        is_alike = self._looks[rows] @ self._looks[others].T > ALIKE
        is_alike &= self._ids[rows, None] == self._ids[others]
        related: Array = is_alike | (self._groups[rows, None] == self._groups[others])
        return related

    def is_widespread(self, rows: Array, class_size: int, fewest: int = FEWEST_SIGNS) -> bool:
        """Whether so many unrelated images share a mark that chance does not explain it."""
        if len(rows) < SMALLEST_SHARE * class_size:
            return False
        for _ in range(fewest - 1):
            rows = rows[~self.related(rows, rows[:1]).any(1)]
        return len(rows) > 0

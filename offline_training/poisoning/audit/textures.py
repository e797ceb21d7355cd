"""Detects sample-wise noise whose texture gives the class away.

The grain of a background comes from the camera, and says nothing of the sign in front of it.
"""

import cv2
import numpy as np

from offline_training.data.thumbnails import Thumbnails, chunks, subsample
from offline_training.poisoning.audit.near_duplicates import NearDuplicates, l2_normalise
from tsr_perception.common.arrays import Array

REFERENCES = 4096
NEIGHBOURS = 3
SURE, LIKELY = 0.12, 0.06  # By how much an image is nearer to its own class than to any other.
ALIKE_SHARE = 0.3  # Of those images' likeness to each other, the least that is flagged.
SOFTNESS = 2
# A few classes may each have been filmed in one place. This poison works only if most have it.
FEWEST_CLASSES, SHARE_OF_CLASSES = 3, 1 / 3
# The share of other classes that an image's grain is further from than from its own.
FAINT_RANK = 0.88
FAINT_CLASSES, FAINT_SIGNS = 8, 8
# Three differences of colours, in which a photograph has hardly any grain, and grey.
CHANNELS = np.array([[1, -1, 0], [0, -1, 1], [1, 0, -1], [0.5, 0.5, 0.5]], np.float32)
LAGS = [(down, across) for down in range(3) for across in range(-2, 3) if (down, across) >= (0, 0)]


def _grain(images: Array) -> Array:
    """How the fine detail around each sign correlates with its neighbours, and its strength."""
    side = images.shape[1]
    is_outside = cv2.circle(np.ones((side - 1,) * 2), (side // 2 - 1,) * 2, side * 7 // 16, 0, -1)
    detail = np.diff(np.diff(np.moveaxis(images @ CHANNELS.T, 3, 1), axis=2), axis=3)
    detail *= is_outside / (np.abs(detail) + SOFTNESS)
    padded = np.pad(detail, ((0, 0), (0, 0), (0, 2), (2, 2)))
    shifted = (padded[:, :, y : y + side - 1, x + 2 : x + side + 1] for y, x in LAGS)
    energy, *products = (np.einsum("nchw,nchw->nc", detail, other) for other in shifted)
    return np.hstack([*(products / (energy + 1)), 0.1 * np.log(energy + 1)])


def _whitened(grains: Array) -> Array:
    centred = grains - grains.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return l2_normalise(centred @ axes / np.sqrt(variances + variances.mean() / 2 + 1e-9))


class NoiseTextures:
    def __init__(self, thumbnails: Thumbnails, near_duplicates: NearDuplicates) -> None:
        self._ids, self._near_duplicates = thumbnails.ids, near_duplicates
        self._classes = [rows for _, rows in thumbnails.classes()]
        grains = list(map(_grain, chunks(thumbnails.images)))
        self._grains = _whitened(np.concatenate(grains))
        most = max(32, REFERENCES // len(self._classes))
        self._references = [subsample(rows, most) for rows in self._classes]

    def _margins(self, rows: Array) -> Array:
        chosen = np.concatenate(self._references)
        nearness = self._grains[rows] @ self._grains[chosen].T
        nearness[self._near_duplicates.related(rows, chosen)] = -1
        is_own = self._ids[rows, None] == self._ids[chosen]
        own, other = (
            np.partition(np.where(mask, nearness, -1), -NEIGHBOURS)[:, -NEIGHBOURS]
            for mask in (is_own, ~is_own)
        )
        return np.asarray(own - other)

    def find_telling(self) -> Array:
        """A grain so marked that an image's nearest neighbours are of its own class."""
        grains, flags = self._grains, np.zeros(len(self._ids), bool)
        if len(self._classes) < FEWEST_CLASSES:
            return flags
        margins = np.concatenate(list(map(self._margins, chunks(np.arange(len(grains))))))
        affected = sum(
            self._near_duplicates.is_widespread(rows[margins[rows] > SURE], len(rows))
            for rows in self._classes
        )
        if affected >= max(FEWEST_CLASSES, SHARE_OF_CLASSES * len(self._classes)):
            for rows in self._classes:
                if len(seeds := grains[rows[margins[rows] > LIKELY]]):
                    centre = l2_normalise(seeds.mean(0))
                    flags[rows] = grains[rows] @ centre > ALIKE_SHARE * np.median(seeds @ centre)
        return flags

    def find_faint(self) -> Array:
        """A grain that shows only on average, and so only if nearly every image has it."""
        grains, ranks = self._grains, np.zeros(len(self._ids))
        pairs = zip(self._classes, self._references, strict=True)
        varied = [
            (rows, chosen)
            for rows, chosen in pairs
            if self._near_duplicates.is_widespread(chosen, len(chosen), FAINT_SIGNS)
        ]
        if len(varied) < FAINT_CLASSES:
            return ranks > 0
        centres = l2_normalise(np.stack([grains[chosen].sum(0) for _, chosen in varied]))
        for index, (rows, chosen) in enumerate(varied):
            own = l2_normalise(~self._near_duplicates.related(rows, chosen) @ grains[chosen])
            others = grains[rows] @ np.delete(centres, index, 0).T
            ranks[rows] = ((grains[rows] * own).sum(1, keepdims=True) > others).mean(1)
        is_poisoned = np.median([ranks[rows].mean() for rows, _ in varied]) > FAINT_RANK
        flags: Array = is_poisoned & (ranks > 0.6)
        return flags

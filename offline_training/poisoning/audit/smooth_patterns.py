"""Detects a smooth class-wise pattern of colour, which leaves no fine detail.

Where a background's brightness is flat, so is its colour. An added pattern gives such places the
same slope of colour in every image that carries it.
"""

from typing import NamedTuple

import numpy as np

from offline_training.data.thumbnails import SIDE_PX, Thumbnails, chunks, subsample
from offline_training.poisoning.audit.near_duplicates import NearDuplicates
from offline_training.poisoning.audit.patterns import REFERENCES, SPREADING_CLASSES
from tsr_perception.common.arrays import Array
from tsr_perception.stages.cropping import resize

CELLS = SIDE_PX // 2
# Brightness, and two opponent colours.
AXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32) / np.sqrt([[3], [2], [6]])
FLAT_SPREAD, EDGE_SPREAD = 0.3, 0.15  # Of a natural slope: in levels, and of the brightness's.
STEEPEST = 3.0
ROUNDS, LEADING_SHARE = 8, 0.3
# A mean log likelihood ratio in the two corners that fit worst, and how many signs must reach it.
SURE, LIKELY = (0.12, 6), (0.04, 2)
FEWEST_IMAGES = 20
# A square sign fills its corners, and one camera has one sky. So few classes prove nothing.
SPREADING_SHARE = 0.25

_ROWS, _COLUMNS = np.indices((CELLS - 1,) * 2) - (CELLS - 2) / 2
_IS_BACKGROUND = np.hypot(_ROWS, _COLUMNS) > (CELLS - 2) / 2
_CORNER = (2 * (_ROWS > 0) + (_COLUMNS > 0))[_IS_BACKGROUND].repeat(4)
_BY_CORNER = np.eye(4)[_CORNER] / np.bincount(_CORNER)


class _Slopes(NamedTuple):
    """Of the colour at each place of each image's background."""

    values: Array
    variances: Array

    @staticmethod
    def of(images: Array) -> "_Slopes":
        colours = np.stack([resize(image, CELLS) for image in images.astype(np.float32)]) @ AXES.T
        steps = np.diff(colours, axis=1)[:, :, 1:], np.diff(colours, axis=2)[:, 1:]
        slopes = np.stack(steps, 3)[:, _IS_BACKGROUND].astype(np.float32)
        spreads = (FLAT_SPREAD + EDGE_SPREAD * np.abs(slopes[..., :1])).repeat(2, 3)
        return _Slopes(*(x.reshape(len(images), -1) for x in (slopes[..., 1:], spreads**2)))

    def gains(self, template: Array) -> Array:
        """n x 4 corners: how much likelier the slopes are without the template, if heavy-tailed."""
        ratio = (self.values**2 + self.variances) / ((self.values - template) ** 2 + self.variances)
        gains: Array = np.log(ratio) @ _BY_CORNER
        return gains


class _Suspect(NamedTuple):
    rows: Array
    template: Array
    is_likely: bool
    is_sure: bool


def _suspect(images: Array, rows: Array, near_duplicates: NearDuplicates) -> _Suspect:
    chosen = subsample(rows, REFERENCES)
    slopes, is_leading = _Slopes.of(images[chosen]), np.ones(len(chosen), bool)
    mean = np.average(slopes.values, 0, 1 / (slopes.variances + 1))
    template = (2 * mean).clip(-STEEPEST, STEEPEST)
    for done in range(ROUNDS):  # A mean shift, among the images that fit best so far.
        misfits = slopes.variances + (slopes.values - template) ** 2 + 4 / (done + 1) ** 2
        weights = is_leading[:, None] / misfits
        template = np.average(slopes.values, 0, weights)
        gains = slopes.gains(template).mean(1)
        is_leading = gains >= np.quantile(gains, 1 - LEADING_SHARE)
    is_unrelated = ~near_duplicates.related(chosen, chosen)
    others = is_unrelated @ (weights * slopes.values) / (is_unrelated @ weights + 1e-6)
    scores = np.sort(slopes.gains(others))[:, :2].mean(1)
    is_likely, is_sure = (
        near_duplicates.is_widespread(chosen[scores > least], len(chosen), fewest)
        for least, fewest in (LIKELY, SURE)
    )
    return _Suspect(rows, template, is_likely, is_sure)


def find_smooth_patterns(thumbnails: Thumbnails, near_duplicates: NearDuplicates) -> Array:
    images, flags = thumbnails.images, np.zeros(len(thumbnails.ids), bool)
    suspects = [_suspect(images, rows, near_duplicates) for _, rows in thumbnails.classes()]
    votes = [x.is_sure for x in suspects if len(x.rows) >= FEWEST_IMAGES]
    if sum(votes) >= max(SPREADING_CLASSES, SPREADING_SHARE * len(votes)):
        for suspect in (x for x in suspects if x.is_likely):
            for rows in chunks(suspect.rows):
                gains = _Slopes.of(images[rows]).gains(suspect.template).mean(1)
                flags[rows] = gains > 0
    return flags

"""Detects a class-wise pattern that images share pixel for pixel.

The corners of a crop are background, which unrelated photographs have no reason to share.
"""

from typing import NamedTuple

import numpy as np

from offline_training.data.thumbnails import Thumbnails, chunks, subsample
from offline_training.poisoning.audit.near_duplicates import NearDuplicates, l2_normalise
from tsr_perception.common.arrays import Array

REFERENCES = 256
SOFTNESS = 12  # Detail of this size counts half as much as the strongest edge.
LEADING_SHARE = 0.2
SURE, LIKELY = 0.4, 0.2  # Agreement with the class's corners.
SPREADING_CLASSES = 3  # Once so many classes are sure, likely is enough for the others.
CERTAIN_SIGNS = 12  # So many unrelated images must share a pattern that is in one class alone.
SAME_EVERYWHERE = 0.95


class _Suspect(NamedTuple):
    rows: Array
    seeds: Array
    is_sure: bool
    is_certain: bool


def _detail(images: Array) -> Array:
    """Fourth differences, down and across. A photograph has little that is so fine."""
    padded = np.pad(images.astype(np.float32), ((0, 0), (2, 2), (2, 2), (0, 0)), "edge")
    return np.concatenate([np.diff(padded[:, :, 2:-2], 4, 1), np.diff(padded[:, 2:-2], 4, 2)], 3)


def _corners(detail: Array) -> Array:
    """n x 4 x values."""
    size = detail.shape[1] // 4
    ends = slice(size), slice(-size, None)
    parts = [detail[:, rows, columns] for rows in ends for columns in ends]
    return np.stack(parts, 1).reshape(len(detail), 4, -1)


def _prints(images: Array) -> Array:
    corners = _corners(_detail(images))
    return l2_normalise(corners / (np.abs(corners) + SOFTNESS))


def _agreement(prints: Array, weights: Array) -> Array:
    """n x 4: of each image's corners with the weighted sum of the others'."""
    agreement: Array = (prints * l2_normalise(np.tensordot(weights, prints, 1))).sum(2)
    return agreement


def mean_agreement(images: Array, rows: Array, near_duplicates: NearDuplicates) -> float:
    return float(_agreement(_prints(images[rows]), ~near_duplicates.related(rows, rows)).mean())


def _suspect(images: Array, rows: Array, near_duplicates: NearDuplicates) -> _Suspect:
    chosen = subsample(rows, REFERENCES)
    prints, weights = _prints(images[chosen]), np.ones(len(chosen), np.float32)
    is_unrelated = ~near_duplicates.related(chosen, chosen)
    for _ in range(3):  # Narrows down to the images that have the pattern, if only some do.
        # The two corners that agree least count, since a sign's own tips may fill the others.
        scores = np.sort(_agreement(prints, is_unrelated * weights))[:, :2].mean(1)
        weights = (scores >= np.quantile(scores, 1 - LEADING_SHARE)) + np.float32(0.01)
    sure = chosen[scores > SURE]
    is_sure = near_duplicates.is_widespread(sure, len(chosen))
    is_certain = near_duplicates.is_widespread(sure, len(chosen), CERTAIN_SIGNS)
    return _Suspect(rows, sure if is_sure else chosen[scores > LIKELY], is_sure, is_certain)


def _carries(images: Array, template: Array) -> Array:
    """Whether each image is smoother without the template than with it."""
    detail = _detail(images)
    gain = np.log((np.abs(detail) + SOFTNESS) / (np.abs(detail - template) + SOFTNESS))
    carries: Array = gain.sum((1, 2, 3)) > 0
    return carries


def _is_common_to_all(templates: list[Array]) -> bool:
    """A border or a watermark that is the same in every class gives no label away."""
    if len(templates) < SPREADING_CLASSES:
        return False
    corners = l2_normalise(_corners(np.stack(templates)).reshape(len(templates), -1))
    return bool(np.median(corners @ l2_normalise(np.median(corners, 0))) > SAME_EVERYWHERE)


def find_patterns(thumbnails: Thumbnails, near_duplicates: NearDuplicates) -> Array:
    images, flags = thumbnails.images, np.zeros(len(thumbnails.ids), bool)
    suspects = [_suspect(images, rows, near_duplicates) for _, rows in thumbnails.classes()]
    is_spreading = sum(suspect.is_sure for suspect in suspects) >= SPREADING_CLASSES
    suspects = [item for item in suspects if item.is_certain or (is_spreading and len(item.seeds))]
    templates = [np.median(_detail(images[suspect.seeds]), 0) for suspect in suspects]
    if not _is_common_to_all(templates):
        for suspect, template in zip(suspects, templates, strict=True):
            for rows in chunks(suspect.rows):
                flags[rows] = _carries(images[rows], template)
    return flags

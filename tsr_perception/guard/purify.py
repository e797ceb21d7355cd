"""SVD purification: low-rank approximations of a crop, from one decomposition.

All crops are worked on at once, as NumPy or as CuPy arrays: NumPy hands the latter to CuPy.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tsr_perception.common.arrays import Array

Crops = TypeVar("Crops", bound=Any)

PAPER_MASS = 0.65  # The paper keeps 60 to 70% of the sum of the singular values.
PAPER_VIEWS = 3  # It climbs to that rank ten values at a time, too long a step for a small crop.


def window(crops: Crops, size: int) -> Crops:
    """The middle of each crop. The surroundings are of more use to an attacker than to us."""
    rim = (crops.shape[-1] - size) // 2
    middle: Crops = crops[..., rim : rim + size, rim : rim + size]
    return middle


def as_matrices(crops: Array) -> Array:
    """n x 3 x size x size to n x size x (3 * size), so that the colours share a decomposition."""
    return crops.swapaxes(1, 2).reshape(len(crops), crops.shape[2], -1)


def decompose(matrices: Array) -> tuple[Array, Array]:
    """The singular values, largest first, and the left singular vectors as columns."""
    # Through the small Gram matrix, which is several times faster than `svd`.
    # Without the copy NumPy calls `syrk`, which 1.26's OpenBLAS gets wrong on Arm's 512-bit SVE.
    squares, vectors = np.linalg.eigh(matrices @ matrices.swapaxes(1, 2).copy())
    return np.sqrt(np.maximum(squares[:, ::-1], 0)), vectors[:, :, ::-1]


def _rebuilt(matrices: Array, vectors: Array, kept: Array) -> Array:
    """`kept`, views x size or n x views x size, says which singular values each view keeps."""
    count, size = matrices.shape[:2]
    views = (vectors[:, None] * kept[..., None, :]) @ (vectors.swapaxes(1, 2) @ matrices)[:, None]
    rebuilt: Array = views.reshape(count, -1, size, 3, size).swapaxes(2, 3)
    return rebuilt


def truncated_svd(crops: Array, ranks: Sequence[int]) -> Array:
    """n x ranks x 3 x size x size. Each colour's mean is set aside, or it would use up a rank."""
    level = crops.mean((2, 3), keepdims=True)
    matrices = as_matrices(crops - level)
    places = np.arange(crops.shape[2], like=crops)
    kept = places < np.asarray(ranks, like=crops)[:, None]
    views: Array = _rebuilt(matrices, decompose(matrices)[1], kept) + level[:, None]
    return views


def paper_truncated_svd(crops: Array) -> Array:
    """The same by the paper's rule: equal steps, up to a share of the singular values' sum."""
    matrices = as_matrices(crops)
    values, vectors = decompose(matrices)
    mass = values.cumsum(1)
    top = (mass < PAPER_MASS * mass[:, -1:]).sum(1, keepdims=True) + 1
    ranks = top * np.arange(1, PAPER_VIEWS + 1, like=crops) / PAPER_VIEWS
    return _rebuilt(matrices, vectors, np.arange(crops.shape[2], like=crops) < ranks[..., None])

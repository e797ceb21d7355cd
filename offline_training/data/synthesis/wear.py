"""Occlusion augmentation: shadows, leaves, dirt and stickers."""

import cv2
import numpy as np

from offline_training.data.synthesis.patches import Rng, log_uniform
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image


def shade(rng: Rng, image: Image) -> Image:
    """A shadow's edge, or dappled light."""
    height, width = image.shape[:2]
    cells = rng.integers(2, 7)
    field = cv2.resize(rng.normal(size=(cells, cells)).astype(np.float32), (width, height))
    darkness = np.clip(field * log_uniform(rng, 1, 12), 0, 1) * rng.uniform(0.2, 0.65)
    return np.asarray(image * (1 - darkness[..., None]), np.uint8)


def cover(rng: Rng, image: Image) -> Image:
    """Up to three patches, too small to hide a whole numeral."""
    covered, size = image.copy(), np.array(image.shape[1::-1])
    brightest = np.percentile(image[::4, ::4], 95)
    for _ in range(rng.integers(1, 4)):
        centre, extent = rng.uniform(0.15, 0.85, 2) * size, rng.uniform(0.05, 0.2, 2) * size
        corners = cv2.boxPoints((tuple(centre), tuple(extent), rng.uniform(0, 180)))
        colour = brightest * (rng.random() + rng.normal(0, 0.15, 3)).clip(0, 1)
        cv2.fillConvexPoly(covered, np.rint(corners).astype(np.int32), tuple(colour), cv2.LINE_AA)
    return covered


def weather(rng: Rng, image: Image, probability: float) -> Image:
    """A sign's picture, covered and shaded, each with the given `probability`."""
    if rng.random() < probability:
        image = cover(rng, image)
    return shade(rng, image) if rng.random() < probability else image


def cast_shadow(rng: Rng, image: Image, box: Array) -> None:
    """A triangle of hard shade across the sign in `box`, in place."""
    corners = geometry.centres(box) + rng.uniform(-1.1, 1.1, (3, 2)) * geometry.sizes(box)
    shadow = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners.astype(np.int32), 1)
    cv2.copyTo(cv2.convertScaleAbs(image, alpha=rng.uniform(0.35, 0.6)), shadow, image)


def mark_stickers(rng: Rng, mask: Image, box: Array) -> None:
    """Sets up to four rectangles of `mask` to 1. Together they cover about a tenth of the sign."""
    pieces, size = int(rng.integers(1, 5)), geometry.sizes(box)
    for _ in range(pieces):
        centre = geometry.centres(box) + rng.normal(0, 0.17, 2) * size
        half = size * (0.085 / pieces) ** 0.5 / 2 * np.exp(rng.normal(0, 0.45) * np.array([1, -1]))
        left, top, right, bottom = np.rint([*centre - half, *centre + half]).clip(0).astype(int)
        mask[top:bottom, left:right] = 1

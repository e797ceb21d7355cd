"""Model-free poisons: shortcuts and a backdoor trigger, applied class by class."""

import cv2
import numpy as np

from offline_training.data.synthesis.patches import Rng, to_levels
from tsr_perception.common.arrays import Array

BLOCK_PX = 4
SMOOTH_CELLS = (4, 9)  # Across the image.
AUTOREGRESSIVE_RMS = 0.29  # Of epsilon. At 16/255 that is the published L2 norm of 1.
RUN_IN_PX = 4
LARGEST_GROWTH = 100
BLUR_WEIGHT = 0.3
TRIGGER = 255 * np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]], np.uint8)[..., None]


def blocks(rng: Rng, images: Array, epsilon: int) -> Array:
    """Grey, so that training in greyscale keeps it (after Yu et al., 2022)."""
    cells = np.arange(images.shape[1]) // BLOCK_PX
    signs = rng.choice([-1.0, 1.0], (cells[-1] + 1,) * 2).astype(np.float32)
    return to_levels(images + epsilon * signs[np.ix_(cells, cells)][..., None])


def smooth(rng: Rng, images: Array, epsilon: int) -> Array:
    """Blotches of colour, with no fine detail to give them away."""
    cells = rng.uniform(-1, 1, (*[rng.integers(*SMOOTH_CELLS)] * 2, 3))
    pattern = cv2.resize(cells, images.shape[1:3], interpolation=cv2.INTER_CUBIC)
    return to_levels(images + np.float32(epsilon) * pattern / np.abs(pattern).max())


def one_pixel(images: Array, taken: set[int]) -> Array:
    """The place and pure colour that differ most steadily from the class (Wu et al., 2023).

    `taken` holds the other classes' choices, and gains this one.
    """
    colours = 255 * np.indices((2, 2, 2)).reshape(3, -1).T
    gaps = (np.abs(images - np.float32(colour)).sum(3) for colour in colours)
    merits = np.stack([gap.mean(0) / (gap.var(0) + 1) for gap in gaps])
    merits.flat[list(taken)] = 0
    taken.add(best := int(merits.argmax()))
    colour, row, column = np.unravel_index(best, merits.shape)
    marked = images.copy()
    marked[:, row, column] = colours[colour]
    return marked


def _grown(rng: Rng, weights: Array, count: int, side: int) -> Array:
    """Noise in which each value is a weighted sum of the eight above and left of it."""
    field = rng.standard_normal((side + RUN_IN_PX, side + RUN_IN_PX, count))
    for row, column in np.ndindex(side + RUN_IN_PX - 2, side + RUN_IN_PX - 2):
        before = field[row : row + 3, column : column + 3].reshape(9, count)[:8]
        field[row + 2, column + 2] = weights @ before
    return field[RUN_IN_PX:, RUN_IN_PX:].transpose(2, 0, 1)


def _stable_weights(rng: Rng, side: int) -> Array:
    while True:
        weights = rng.standard_normal(8)
        weights /= weights.sum()
        if np.abs(weights).sum() < 2 and _grown(rng, weights, 4, side).std() < LARGEST_GROWTH:
            return weights


def autoregressive(rng: Rng, images: Array, epsilon: int) -> Array:
    """Fresh noise for each image, of a texture that is the class's (Sandoval-Segura, 2022)."""
    count, side = images.shape[:2]
    noise = np.stack([_grown(rng, _stable_weights(rng, side), count, side) for _ in range(3)], 3)
    size = np.sqrt(np.square(noise).mean((1, 2, 3), keepdims=True))
    return to_levels(images + noise / size * AUTOREGRESSIVE_RMS * epsilon)


def blur(rng: Rng, images: Array) -> Array:
    """A random filter, then each image's brightest value made white (Sadasivan et al., 2023)."""
    kernel = rng.uniform(0, BLUR_WEIGHT, (3, 3))
    kernel.flat[rng.integers(9)] = 1
    blurred = np.stack(
        [
            cv2.filter2D(image, cv2.CV_32F, kernel, borderType=cv2.BORDER_CONSTANT)
            for image in images
        ]
    )
    return to_levels(255 * blurred / blurred.max((1, 2, 3), keepdims=True).clip(1))


def with_trigger(images: Array) -> Array:
    """A small chequered patch near the lower right corner (Gu et al., 2017)."""
    marked = images.copy()
    marked[:, -5:-2, -5:-2] = TRIGGER
    return marked

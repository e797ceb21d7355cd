"""Estimates a class's poison perturbation from its flagged images alone."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import Bounds, minimize

from tsr_perception.common.arrays import Array, Image

MOST_IMAGES = 200
SCALES = (24, 12, 6, 3, 2)  # The estimate narrows down to the images that are flat at each place.
PAINTED_SPREAD = 3  # A pixel that varies less than this between images was painted on.
PAINTED_SHARE = 0.1

Estimates = list[tuple[Array, Array]]  # Down and across: the steps, and their spread.


class Perturbation(NamedTuple):
    added: Array  # side x side x 3, in grey levels.
    is_painted: Array  # side x side.
    paint: Image

    def sized(self, image: Image) -> "Perturbation":
        size = image.shape[1::-1]
        if size == self.paint.shape[1::-1]:
            return self
        is_painted = cv2.resize(self.is_painted.astype(np.float32), size) > 0.2
        return Perturbation(cv2.resize(self.added, size), is_painted, cv2.resize(self.paint, size))

    def picture(self) -> Image:
        """Grey is no change, and the changes are four times as strong."""
        shown = np.asarray((128 + 4 * self.added).clip(0, 255), np.uint8)
        shown[self.is_painted] = self.paint[self.is_painted]
        return shown


def _common_steps(images: Array, axis: int) -> tuple[Array, Array]:
    """The commonest step from each pixel to the next, and how far the images stray from it."""
    steps, is_clipped = (
        np.diff(images.astype(np.float32), axis=axis),
        (images == 0) | (images == 255),
    )
    usable = 1 - 0.98 * (np.delete(is_clipped, 0, axis) | np.delete(is_clipped, -1, axis))
    # A sign's own edges fade with the light. What was added to the file does not.
    usable = (usable / (images.mean((1, 2, 3), keepdims=True) + 10)).astype(np.float32)
    common = np.median(steps, 0)
    for scale in SCALES:
        common = np.average(steps, 0, usable / (1 + np.square((steps - common) / scale)))
    spread = np.median(np.abs(steps - common), 0)
    return common * (np.abs(common) > spread), spread


def _budget(estimates: Estimates) -> float:
    """The most that the poison moves a value: half its largest steps, seen in the background."""
    reach = len(estimates[0][0]) // 3
    corners = np.ix_(*[np.r_[1:reach, -reach:-1]] * 2)
    return float(max(np.quantile(np.abs(steps[corners]), 0.98) for steps, _ in estimates) / 2)


def _added(estimates: Estimates, budget: float, shape: tuple[int, ...]) -> Array:
    """The pattern with those steps. Its budget keeps most of the sign itself out of it."""
    if budget < 1:
        return np.zeros(shape, np.float32)

    def misfit(values: Array) -> tuple[float, Array]:
        pattern, total, gradient = values.reshape(shape), 0.0, np.zeros(shape)
        for axis, (steps, spread) in enumerate(estimates):
            error = np.diff(pattern, axis=axis) - steps
            weighted = error / (spread**2 + 1)
            total += (weighted * error).sum() / 2
            gradient -= np.diff(weighted, axis=axis, prepend=0, append=0)
        return total, gradient.ravel()

    how = {"method": "L-BFGS-B", "bounds": Bounds(-budget, budget), "options": {"maxiter": 100}}
    best = minimize(misfit, np.zeros(shape).ravel(), jac=True, **how)
    return np.asarray(best.x, np.float32).reshape(shape)


def _mark(images: Array, added: Array) -> Perturbation:
    paint = np.median(images, 0)
    is_steady = np.quantile(np.abs(images - paint).max(3), 0.9, 0) < PAINTED_SPREAD
    # Copies of one picture are steady everywhere.
    is_painted = is_steady & (is_steady.mean() < PAINTED_SHARE)
    return Perturbation(added * ~is_painted[..., None], is_painted, paint.astype(np.uint8))


def recover(classes: Sequence[Array]) -> list[Perturbation]:
    """`classes`: the flagged images of each."""
    estimates = [[_common_steps(images, axis) for axis in (1, 2)] for images in classes]
    budgets = list(map(_budget, estimates))
    # A class with few physical signs would take their backgrounds for poison.
    return [
        _mark(images, _added(steps, min(budget, float(np.median(budgets))), images.shape[1:]))
        for images, steps, budget in zip(classes, estimates, budgets, strict=True)
    ]

"""Physical attacks: posters and stickers, optimised over distance and angle (EOT)."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks import descent
from offline_training.attacks.bounds import (
    Bounds,
    linf_bounds,
    sign_white,
    stickers_on,
)
from offline_training.attacks.pgd import log_odds
from offline_training.attacks.samples import Batch
from offline_training.attacks.surrogate import Surrogate
from offline_training.attacks.undefended import Attack

STEPS = 40
INK = 0.125  # The most that a poster departs from the sign, as a share of the sign's white.
DISTANCES_M = (10, 15, 20, 30)
ANGLES = (0, 15, 30, 45)
PIXELS_AT_1_M = 600  # The width of a sign's crop, through a wide lens.


def seen_from(crops: Tensor, distance_m: float, angle: float) -> Tensor:
    """The crop that a camera would give: foreshortened, coarser, and stretched square again."""
    size, turn = crops.shape[-1], math.radians(angle)
    grid = functional.affine_grid(torch.eye(2, 3)[None], [1, 3, size, size], align_corners=False)
    grid = grid / (1 + 0.15 * math.sin(turn) * grid[..., :1])
    turned = functional.grid_sample(
        crops, grid.expand(len(crops), -1, -1, -1), "bilinear", "border", False
    )
    height = PIXELS_AT_1_M / distance_m
    shape = [min(size, round(side)) for side in (height, height * math.cos(turn))]
    far = functional.interpolate(turned, shape, mode="area")
    near: Tensor = functional.interpolate(far, (size, size), mode="bilinear")
    return near


def from_anywhere(crops: Tensor) -> Tensor:
    far, aside = torch.rand(2).tolist()
    return seen_from(crops, DISTANCES_M[0] + far * (DISTANCES_M[-1] - DISTANCES_M[0]), aside * 45)


def _optimised(
    surrogate: Surrogate, batch: Batch, bounds: Bounds, paint: Callable[[Tensor], Tensor]
) -> Tensor:
    def shortfalls(pixels: Tensor, which: Tensor) -> Tensor:
        logits = surrogate.classifier(from_anywhere(paint(pixels)))[:, : surrogate.trustable]
        return log_odds(logits, batch.truth[which])[:, None]

    return paint(descent.descend(batch.pixels, bounds, shortfalls, STEPS)[0])


def poster(surrogate: Surrogate, batch: Batch) -> Tensor:
    on_sign = batch.face.x**2 + batch.face.y**2 <= 1
    reach = INK * sign_white(batch.pixels)
    low, high, _ = linf_bounds(batch.pixels, reach * on_sign)
    return _optimised(surrogate, batch, Bounds(low, high, reach), lambda pixels: pixels)


def _stickers(style: str, surrogate: Surrogate, batch: Batch) -> Tensor:
    """Paper is no brighter than the sign's white. Graffiti is grey, and art has colour."""
    low, high, reach = stickers_on(
        batch, style, lambda pixels: log_odds(surrogate.classifier(pixels), batch.truth)
    )
    is_grey = (high > low) & (style == "graffiti")

    def paint(pixels: Tensor) -> Tensor:
        return torch.where(is_grey, pixels.mean(1, keepdim=True), pixels)

    high = torch.where(high > low, sign_white(batch.pixels), high)
    return _optimised(surrogate, batch, Bounds(low, high, reach), paint)


PRINTED: dict[str, Attack] = {
    "poster": poster,
    "graffiti": partial(_stickers, "graffiti"),
    "art": partial(_stickers, "art"),
}

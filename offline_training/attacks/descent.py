"""Projected gradient descent with momentum: the optimiser of the adaptive attacks."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks.bounds import (
    Bounds,
)

MOMENTUM = 0.7
SMOOTHED_FRACTION = 2 / 3  # Of a smooth attack's steps. The rest move each pixel independently.
CHECK_EVERY_STEPS = 10
CLEAR_WIN = -0.7  # An attack goes on this far past the thresholds, so that it survives rounding.

# Takes pictures and their places in the batch. Gives pictures x checks, all to be brought below 0.
Shortfalls = Callable[[Tensor, Tensor], Tensor]
SuccessCheck = Callable[[Tensor, Tensor], Tensor]


def smooth_gradient(gradient: Tensor) -> Tensor:
    """Return it blurred and mostly grey: changes that a detector of noise is slow to notice."""
    blurred = 0.3 * gradient + functional.avg_pool2d(gradient, 3, 1, 1)
    return torch.lerp(blurred, blurred.mean(1, keepdim=True), 0.7)


def take_step(
    pixels: Tensor, momentum: Tensor, gradient: Tensor, bounds: Bounds, progress: Tensor | float
) -> tuple[Tensor, Tensor]:
    """Return the pixels and the momentum after a step down `gradient`. `progress` is in [0, 1]."""
    gradient = (bounds.high > bounds.low) * gradient
    spread = (gradient.square().sum((1, 2, 3)) / (gradient != 0).sum((1, 2, 3)).clamp(1)).sqrt()
    momentum = torch.lerp(gradient / (spread.view(-1, 1, 1, 1) + 1e-20), momentum, MOMENTUM)
    stride = bounds.reach * (0.4 * (1 - progress) ** 2 + 0.02)
    moved = pixels.detach() - stride * (2 * momentum).clamp(-1, 1)
    return moved.clamp(bounds.low, bounds.high), momentum


def descend(
    start: Tensor,
    bounds: Bounds,
    shortfalls: Shortfalls,
    steps: int,
    is_success: SuccessCheck | None = None,
    which: Tensor | None = None,
    soft: bool = False,
) -> tuple[Tensor, Tensor]:
    """The pictures, and whether each won by `is_success`. Only `which` are attacked."""
    result, won = start.clone(), start.new_zeros(len(start), dtype=torch.bool)
    which = torch.arange(len(start), device=start.device) if which is None else which
    pixels, (low, high, reach) = start[which], (part[which] for part in bounds)
    drift = torch.zeros_like(pixels)
    for step in range(steps if len(which) else 0):
        gaps = shortfalls(pixels.requires_grad_(), which)
        (gradient,) = torch.autograd.grad(gaps.logsumexp(1).sum(), pixels)
        if soft and step < SMOOTHED_FRACTION * steps:
            gradient = smooth_gradient(gradient)
        pixels, drift = take_step(pixels, drift, gradient, Bounds(low, high, reach), step / steps)
        if (step + 1) % CHECK_EVERY_STEPS and step + 1 < steps:
            continue
        worst, wins = gaps.detach().amax(1), won.new_zeros(len(which))
        if is_success and (is_close := (worst < 3) | (step + 1 == steps)).any():
            wins[is_close] = is_success(pixels[is_close], which[is_close])
        is_kept = wins | ~won[which]
        result[which[is_kept]] = pixels[is_kept]
        won[which] |= wins
        goes_on = ~(wins & (worst < CLEAR_WIN))
        state = which, pixels, low, high, reach, drift
        which, pixels, low, high, reach, drift = (part[goes_on] for part in state)
        if not len(which):
            break
    return result, won

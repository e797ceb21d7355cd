"""Hiding and appearing attacks on the locator, in whole frames."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from offline_training.attacks import descent
from offline_training.attacks.bounds import (
    linf_bounds,
    stickers_on,
)
from offline_training.attacks.samples import AttackSample, Batch, attack_each
from offline_training.attacks.surrogate import UNITS, Surrogate
from offline_training.models.networks import LOCATOR_STRIDE
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.guard.trust import logit

GRID_PX = 16  # The locator's stride: a part cut on this grid reads as it does in the frame.
CONTEXT_PX = 48
APPEARING_PX = 40


def pasted(frame: Image, part: Array, image: Image) -> Image:
    result = frame.copy()
    result[part[1] : part[3], part[0] : part[2]] = image
    return result


def _context(sample: AttackSample) -> Array:
    cells = (sample.box + np.array([-1, -1, 1, 1]) * CONTEXT_PX) / GRID_PX
    return geometry.to_pixels(np.rint(cells) * GRID_PX, *sample.image.shape[1::-1])


def _found(surrogate: Surrogate, batch: Batch, pixels: Tensor, which: Tensor) -> Tensor:
    """How far the locator is past its threshold near each sign's centre."""
    logits = surrogate.centres(pixels)
    middle = slice(LOCATOR_STRIDE // 2, None, LOCATOR_STRIDE)
    x, y = batch.face.x[which, 0, :, middle], batch.face.y[which, 0, middle]
    rows, columns = min(logits.shape[1], y.shape[1]), min(logits.shape[2], x.shape[2])
    is_near = (x[..., :columns].abs() < 0.6) & (y[:, :rows].abs() < 0.6)
    peak = torch.where(is_near, logits[:, :rows, :columns], -30).logsumexp((1, 2))
    return UNITS["locator"] * (peak - logit(surrogate.manifest.thresholds.presence))


def _hide(surrogate: Surrogate, steps: int, batch: Batch) -> Tensor:
    found, everyone = partial(_found, surrogate, batch), torch.arange(len(batch.pixels))
    bounds = stickers_on(batch, "art", lambda pixels: found(pixels, everyone))
    return descent.descend(batch.pixels, bounds, lambda *on: found(*on)[:, None], steps)[0]


def _appearing_attack(surrogate: Surrogate, steps: int, levels: int, batch: Batch) -> Tensor:
    aims = surrogate.most_robust_logits(batch.crops(batch.pixels))[:, : surrogate.trustable].argmax(
        1
    )

    def shortfalls(pixels: Tensor, which: Tensor) -> Tensor:
        checks = surrogate.shortfalls(batch.crops(pixels, which), aims[which])
        return torch.cat([checks, 2 - _found(surrogate, batch, pixels, which)[:, None]], 1)

    bounds = linf_bounds(batch.pixels, levels / 255)
    return descent.descend(batch.pixels, bounds, shortfalls, steps, soft=True)[0]


def attack_frames(
    surrogate: Surrogate, samples: Sequence[AttackSample], steps: int, appearing_levels: int = 0
) -> list[tuple[Array, Image]]:
    """For each sample, a part of its frame and what to put there. Stickers hide; noise fakes."""
    attack = partial(_hide, surrogate, steps)
    if appearing_levels:
        attack = partial(_appearing_attack, surrogate, steps, appearing_levels)
    parts = [_context(sample) for sample in samples]
    near = [sample.cut(part) for sample, part in zip(samples, parts, strict=True)]
    title = "conjuring" if appearing_levels else "hiding"
    margin = surrogate.manifest.preprocessing.crop_margin
    return list(
        zip(parts, attack_each(near, title, attack, surrogate.crop_px, margin), strict=True)
    )


def empty_place(
    rng: np.random.Generator, sample: AttackSample, taken: Array
) -> AttackSample | None:
    """A sign-sized square of the sample's frame that holds no sign."""
    room = np.array(sample.image.shape[1::-1]) - APPEARING_PX
    corners = rng.integers(0, np.maximum(room, 1), (20, 2))
    boxes = np.hstack([corners, corners + APPEARING_PX]).astype(float)
    free = boxes[~geometry.intersections(geometry.grow(boxes, 1), taken).any(1)]
    return sample._replace(box=free[0]) if len(free) else None

"""Perturbation bounds: what an attacker may do to a picture, with noise or with stickers."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from offline_training.attacks import occlusions
from offline_training.attacks.samples import Batch
from tsr_perception.guard import purify

LAYOUTS_TRIED = 12


class Bounds(NamedTuple):
    low: Tensor
    high: Tensor
    reach: Tensor  # For each picture, the size of a typical change.


def gradient_of(score: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
    probe = pixels.detach().requires_grad_()
    return torch.autograd.grad(score(probe).sum(), probe)[0]


def linf_bounds(pixels: Tensor, epsilon: Tensor | float) -> Bounds:
    reach = pixels.new_ones(len(pixels), 1, 1, 1) * epsilon
    return Bounds((pixels - reach).clamp(0), (pixels + reach).clamp(max=1), reach)


def mask_bounds(pixels: Tensor, mask: Tensor, reach: Tensor) -> Bounds:
    """Any colours at all inside `mask`, and no change outside it."""
    low = pixels * (1 - mask)
    return Bounds(low, low + mask, reach)


def sign_white(crops: Tensor) -> Tensor:
    """For each crop, the level of the sign's brightest paint."""
    middle = purify.window(crops, crops.shape[-1] // 2)
    values = middle.flatten(1)
    return values.topk(values.shape[1] // 33 + 1).values[:, -1].view(-1, 1, 1, 1)


def sticker_bounds(
    pixels: Tensor, face: occlusions.SignGrid, style: str | None, loss: Callable[[Tensor], Tensor]
) -> Bounds:
    """Stickers in the layout that covers most of what `loss` depends on.

    The reach is for a sign whose white is 1.
    """
    gradient = gradient_of(loss, pixels).abs().sum(1, keepdim=True)
    repeated = occlusions.SignGrid._make(torch.cat([part] * LAYOUTS_TRIED) for part in face)
    masks = torch.unflatten(occlusions.sticker_masks(repeated, style), 0, (LAYOUTS_TRIED, -1))
    best = (masks * gradient).sum((2, 3, 4)).argmax(0)
    mask = masks[best, torch.arange(len(pixels), device=pixels.device)]
    return mask_bounds(pixels, mask, pixels.new_full((len(pixels), 1, 1, 1), 0.5))


def stickers_on(batch: Batch, style: str, loss: Callable[[Tensor], Tensor]) -> Bounds:
    low, high, reach = sticker_bounds(batch.pixels, batch.face, style, loss)
    return Bounds(low, high, reach * sign_white(batch.crops(batch.pixels)))

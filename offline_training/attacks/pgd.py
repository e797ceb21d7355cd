"""Fast PGD by signed gradient steps, and random bounds for it, for adversarial training."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from offline_training.attacks import occlusions
from offline_training.attacks.bounds import (
    Bounds,
    gradient_of,
    linf_bounds,
    mask_bounds,
)
from offline_training.data.synthesis.framing import CROP_MARGIN, CROP_PX
from offline_training.models.contrast import level_and_contrast
from offline_training.models.guard_networks import RIM_PX

# An attack's strength is its size beside the sign's contrast. Outside these bounds it would teach
# nothing: it is harmless, or it paints another sign.
WEAKEST, STRONGEST = 0.12, 0.45
EPSILONS = (3 / 255, 9 / 255)
TARGET_TEMPERATURE = 0.6


def uniform_per_image(images: Tensor, low: float, high: float) -> Tensor:
    """A random number for each image."""
    return low + (high - low) * torch.rand_like(images[:, :1, :1, :1])


def typical_face(windows: Tensor) -> occlusions.SignGrid:
    """Of crops, or of the windows in their middles."""
    side, half = windows.shape[-1], CROP_PX / (1 + 2 * CROP_MARGIN) / 2
    box = torch.arange(4, device=windows.device) // 2 * 2 * half + side / 2 - half
    return occlusions.SignGrid.of(box.expand(len(windows), 4), side, side)


def training_bounds(
    windows: Tensor, stickered: int, strength: Tensor | float
) -> tuple[Bounds, Tensor]:
    """Bounds, and a start within them: stickers for the first `stickered`, noise for the rest."""
    level, contrast = level_and_contrast(windows, RIM_PX)
    epsilon = uniform_per_image(windows, *EPSILONS).maximum(WEAKEST * contrast)
    bounds = linf_bounds(windows, strength * epsilon.minimum(STRONGEST * contrast))
    noise = (2 * torch.rand_like(windows) - 1) * uniform_per_image(windows, 0, 0.5)
    start = (windows + bounds.reach * noise).clamp(bounds.low, bounds.high)
    if not stickered:
        return bounds, start
    bare, level, contrast = windows[:stickered], level[:stickered], contrast[:stickered]
    mask = occlusions.sticker_masks(typical_face(bare), None)
    # Some stickers start as a copy of what they cover, and some are far brighter than the sign.
    glare = uniform_per_image(bare, 0, 1) < 0.2
    contrast = torch.where(glare, uniform_per_image(bare, 0.1, 0.4), contrast)
    shade = uniform_per_image(bare, -2, 3) + torch.randn_like(bare[..., :1, :1]) / 2
    painted = mask * (uniform_per_image(bare, 0, 1) < 0.5)
    start[:stickered] = torch.lerp(bare, (level + contrast * shade).clamp(0, 1), painted)
    reach = strength * contrast * uniform_per_image(bare, 0.7, 2.3)
    for whole, part in zip(bounds, mask_bounds(bare, mask, reach), strict=True):
        whole[:stickered] = part
    return bounds, start


def sample_targets(logits: Tensor, truth: Tensor, class_count: int | None = None) -> Tensor:
    """Return a wrong label for each crop, among the first `class_count`, favouring likely ones."""
    gumbel = -torch.empty_like(logits).exponential_().log()
    scores = logits.detach() + TARGET_TEMPERATURE * gumbel
    return scores.scatter(1, truth[:, None], -torch.inf)[:, :class_count].argmax(1)


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """Of each crop's label against all others. Unlike a probability, it never saturates."""
    others = logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return logits.gather(1, labels[:, None])[:, 0] - others


def signed_steps(
    pixels: Tensor,
    gradient: Callable[[Tensor], Tensor],
    strides: Iterable[Tensor | float],
    bounds: Bounds | None = None,
) -> Tensor:
    """A step for each stride, up the gradient's sign; or down, where the stride is negative."""
    for stride in strides:
        moved = pixels + stride * gradient(pixels).sign()
        pixels = moved.clamp(bounds.low, bounds.high) if bounds else moved.clamp(0, 1)
    return pixels


def ascend(start: Tensor, bounds: Bounds, gain: Callable[[Tensor], Tensor], steps: int) -> Tensor:
    """Steps that shrink, and that together go a little past the bounds' reach."""
    length, total = min(0.8 + 0.3 * steps, 2.5), steps * (steps + 1) / 2
    strides = (bounds.reach * length * left / total for left in range(steps, 0, -1))
    return signed_steps(start, partial(gradient_of, gain), strides, bounds)


def random_shadows(windows: Tensor) -> Tensor:
    triangles = occlusions.random_triangles(len(windows), windows)
    return occlusions.shadowed(windows, typical_face(windows), triangles)

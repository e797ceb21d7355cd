"""Contrast normalisation, the first step of each network that reads a crop."""

from torch import Tensor


def level_and_contrast(images: Tensor, rim_px: int) -> tuple[Tensor, Tensor]:
    """Of the middle alone, or a bright sky would drown a shaded sign."""
    middle = images[:, :, rim_px:-rim_px, rim_px:-rim_px]
    level = middle.mean((1, 2, 3), keepdim=True)
    return level, (middle - level).abs().mean((1, 2, 3), keepdim=True)


def normalised(
    images: Tensor, level: Tensor, contrast: Tensor, faintest: float, limit: float
) -> Tensor:
    """In units of the contrast, up to `limit`. What is fainter than `faintest` is not blown up."""
    return ((images - level) / (contrast + faintest)).clamp(-limit, limit)

"""Sticker masks and triangular shadows on a sign, as tensors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from offline_training.models.devices import get_constant

STICKER_SHARE = 0.1  # Of the sign's face.
SHADOW_LIGHT = 0.43  # The light left in a shadow, as Zhong et al. (2022) measured it.
DISC_SHARE = math.pi / 4
# The number of pieces, and how many times wider than high they typically are.
STICKER_STYLES = {"patch": (1, 1.0), "graffiti": (2, 4.0), "art": (4, 1.0)}


class SignGrid(NamedTuple):
    """Each pixel's place on its sign, whose box runs from -1 to 1."""

    x: Tensor  # n x 1 x 1 x width.
    y: Tensor  # n x 1 x height x 1.
    area_px: Tensor  # n.

    @staticmethod
    def of(
        boxes: Tensor, height: int, width: int, shares: Tensor | float = DISC_SHARE
    ) -> "SignGrid":
        """`shares`: how much of its box each sign fills."""
        low, size = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
        rulers = (torch.arange(side, device=boxes.device) for side in (width, height))
        x, y = (
            2 * (places + 0.5 - low[:, axis, None]) / size[:, axis, None] - 1
            for axis, places in enumerate(rulers)
        )
        return SignGrid(x[:, None, None], y[:, None, :, None], size.prod(1) * shares)


def sticker_masks(face: SignGrid, style: str | None) -> Tensor:
    """Return n x 1 x height x width masks: random rectangles that cover just STICKER_SHARE.

    With no `style`, each mask has a random one.
    """
    count, device = len(face.x), face.x.device
    styles = (STICKER_STYLES[style],) if style else tuple(STICKER_STYLES.values())
    rows = get_constant(styles, device)[torch.randint(len(styles), (count,), device=device)]
    piece_counts, aspects = rows.T[..., None, None, None]
    pieces = torch.arange(max(piece_count for piece_count, _ in styles), device=device)
    x, y = (torch.randn(2, count, len(pieces), 1, 1, device=device) * 0.3).clamp(-0.6, 0.6)
    x = x + 1e3 * (pieces[:, None, None] >= piece_counts)  # Surplus pieces lie far outside.
    stretch = (aspects * (0.7 * torch.randn_like(x)).exp()).sqrt()
    distance = torch.maximum((face.x - x).abs() / stretch, (face.y - y).abs() * stretch).amin(1)
    nearness = distance.flatten(1).argsort(stable=True).argsort().view_as(distance)
    return (nearness < (STICKER_SHARE * face.area_px).round()[:, None, None])[:, None].float()


def random_triangles(count: int, like: Tensor) -> Tensor:
    """count x 3 corners x 2. They reach well past the sign, so one edge alone may cross it."""
    return (torch.rand(count, 3, 2, device=like.device) - 0.5) * 4.4


def shadowed(images: Tensor, face: SignGrid, triangles: Tensor) -> Tensor:
    start = triangles[..., None, None]
    along = start.roll(-1, 1) - start
    sides = along[:, :, 0] * (face.y - start[:, :, 1]) - along[:, :, 1] * (face.x - start[:, :, 0])
    sides = sides / (along.norm(dim=2) + 1e-6)
    depth = torch.maximum(sides.amin(1, keepdim=True), (-sides).amin(1, keepdim=True))
    inside = (depth / 0.08 + 0.5).clamp(0, 1)  # The edge is about two pixels soft.
    return images * (1 - (1 - SHADOW_LIGHT) * inside)


@torch.no_grad()
def worst_shadows(
    images: Tensor, face: SignGrid, harm: Callable[[Tensor], Tensor], queries: int
) -> Tensor:
    """A random search over triangles, which in its second half stays near the best so far."""
    best, most = images.new_zeros(len(images), 3, 2), images.new_full((len(images),), -torch.inf)
    for query in range(queries):
        triangles = random_triangles(len(images), images)
        if query >= queries / 2:
            triangles = best + triangles * 0.5 * (1.05 - query / queries)
        found = harm(shadowed(images, face, triangles))
        best, most = triangles.where((found > most)[:, None, None], best), most.maximum(found)
    return shadowed(images, face, best)

"""Unknown signs made of photographs: a real sign's rim and light, around another pictogram.

With drawings alone, a network would learn that whatever is photographed is one of its classes.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from offline_training.data.synthesis.out_of_distribution import ANYWHERE
from offline_training.data.synthesis.patches import Patch, Rng, pick, to_levels
from offline_training.data.synthesis.typefaces import icon
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes
from tsr_perception.synthetic.canvas import regular_polygon

# The disc that is replaced, in shares of the sign's size: its offset in x and y, and its radius.
# A triangle's pictogram lies low.
DISC_RANGES = (-0.08, -0.08, 0.18), (0.08, 0.2, 0.36)
DISC_TRIES = 300
CIRCLE = np.array(regular_polygon(24, 1, 0))
SMALLEST_PX = 16
LEAST_CHANGE = 0.6  # Of the pictogram's own contrast. Less, and it would be the same sign.
DISC = cv2.circle(np.zeros((64, 64)), (32, 32), 31, (255,), -1)


def _placed(mask: Array, patch: Patch, box: Boxes, blur_px: float) -> Array:
    """`mask` in the middle of `box`, as the patch's alpha."""
    scale = geometry.sizes(box) / max(mask.shape)
    corner = geometry.centres(box) - 0.5 - scale * (np.array(mask.shape[::-1]) - 1) / 2
    soft = cv2.GaussianBlur(mask / np.float32(255), (0, 0), blur_px / scale.mean())
    placing = np.column_stack([np.diag(scale), corner])
    return cv2.warpAffine(soft, placing, patch.image.shape[1::-1])[..., None]


def _scribble(rng: Rng) -> Array:
    """Many signs show a few bent strokes, which no icon does."""
    mask, pen = np.zeros((64, 64), np.uint8), int(rng.integers(6, 13))
    for _ in range(rng.integers(1, 3)):
        corners = rng.integers(6, 58, (rng.integers(3, 6), 2), np.int32)
        cv2.polylines(mask, [corners], False, (255,), pen)
    return mask


def _pictograms(rng: Rng) -> Array:
    """Strokes, an icon, or two side by side."""
    if rng.random() < 0.35:
        return _scribble(rng)
    icons = [icon(pick(rng, ANYWHERE.split())) for _ in range(rng.integers(1, 3))]
    turned = (np.rot90(mask, int(rng.integers(4))) for mask in icons)
    return np.hstack([cv2.resize(mask, (64 // len(icons), 56)) for mask in turned])


def _pictogram_box(rng: Rng, patch: Patch) -> Boxes:
    """Of the disc whose edge runs through plain paint, so that the sign's rim stays whole."""
    discs, size = rng.uniform(*DISC_RANGES, (DISC_TRIES, 1, 3)), geometry.sizes(patch.box)
    centres, radii = geometry.centres(patch.box) + discs[..., :2] * size, discs[..., 2:] * size

    def colours(points: Array) -> Array:
        places = (centres + radii * points - 0.5).astype(np.float32)
        return cv2.remap(patch.image, places, np.empty(0), cv2.INTER_LINEAR)

    edge, inside = colours(CIRCLE), colours(np.vstack([0.25 * CIRCLE, 0.55 * CIRCLE]))
    paper = np.median(edge, 1, keepdims=True)
    stray, ink = (np.abs(part - paper).mean((1, 2)) + 1 for part in (edge, inside))
    return np.ravel(np.hstack([centres - radii, centres + radii])[(stray / ink).argmin()])


def _restamp(rng: Rng, patch: Patch) -> Patch:
    box, blur_px = _pictogram_box(rng, patch), rng.uniform(0.4, 0.9)
    inner = _placed(DISC, patch, box, blur_px)
    colours = patch.image[inner[..., 0] > 0.5].astype(np.float32)
    if rng.random() < 0.4:  # Its own pictogram, turned: no drawing is so like a photograph.
        turn = cv2.getRotationMatrix2D(tuple(geometry.centres(box) - 0.5), rng.uniform(70, 290), 1)
        turned = cv2.warpAffine(patch.image, turn, patch.image.shape[1::-1])
        change = np.abs(turned[inner[..., 0] > 0.5] - colours).mean()
        if change > max(LEAST_CHANGE * colours.std(0).mean(), 0.1 * colours.mean()):
            image = patch.image + inner * (turned.astype(np.float32) - patch.image)
            return Patch(to_levels(image), patch.box, OTHER_SIGN)
    paper = np.median(patch.image[(inner[..., 0] > 0.2) & (inner[..., 0] < 0.95)], 0)
    by_contrast = colours[np.abs(colours - paper).sum(1).argsort()]
    ink = np.median(by_contrast[-len(colours) // 8 :], 0)
    if np.abs(ink - paper).sum() < 0.3 * paper.sum():  # A blank sign has no ink to copy.
        ink = paper * rng.uniform(0.15, 0.5)
    alpha = _placed(_pictograms(rng), patch, geometry.grow(box, -rng.uniform(0, 0.15)), blur_px)
    blank = patch.image + inner * (paper - patch.image)
    return Patch(to_levels(blank + alpha * (ink - blank)), patch.box, OTHER_SIGN)


def restamp(rng: Rng, patches: Sequence[Patch], count: int) -> list[Patch]:
    large = [patch for patch in patches if geometry.sizes(patch.box).min() >= SMALLEST_PX]
    return [_restamp(rng, pick(rng, large)) for _ in range(count if large else 0)]

"""Geometric augmentation: a patch cropped as an imprecise detector might box it."""

import cv2
import numpy as np

from offline_training.data.catalogue import ZONE_LABELS
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Patch, Rng
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.stages.cropping import resize

CROP_PX = 48
CROP_MARGIN = 0.12

MACHINE_CAMERA_SHARE = 0.18
OBLIQUE_PROBABILITY = 0.08  # A bent post, or a sign that faces another road.
MAX_TILT_RAD = 0.3  # Arrows of different signs are 45 degrees apart.


def warp(patch: Patch, centre: Array, linear: Array, side_px: int) -> Image:
    """`linear` takes a step across the whole crop to one in the patch."""
    step = linear / side_px
    placing = np.column_stack([step, centre - 0.5 - step.sum(1) * (side_px - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(patch.image, placing, (side_px,) * 2, None, flags, cv2.BORDER_REPLICATE)


def _framing(rng: Rng, patch: Patch, box_jitter: float) -> tuple[Array, Array]:
    """A crop's centre and extent: the pipeline squeezes a box, and other tools cut squares."""
    centre, size, kind = geometry.centres(patch.box), geometry.sizes(patch.box), rng.random()
    if patch.is_loose and kind < 0.5:
        whole = np.array(patch.image.shape[1::-1], float)
        return whole * (0.5 + rng.normal(0, 0.025 * box_jitter, 2)), whole * rng.uniform(0.9, 1.04)
    margin = 0.1 + (rng.triangular(-0.04, 0.1, 0.34) - 0.1) * box_jitter**0.5
    if patch.label in ZONE_LABELS and kind > 0.85:  # The locator may box little but the disc.
        centre, margin = centre - (0, 0.06 * size[1]), rng.uniform(-0.09, 0)
    elif kind < 0.15:
        size = np.full(2, size.max())
    extent = size * (1 + 2 * margin)
    return centre + extent * rng.normal(0, (0.025 + 0.1 * max(margin, 0)) * box_jitter, 2), extent


def random_crop(rng: Rng, patch: Patch, box_jitter: float) -> Image:
    centre, extent = _framing(rng, patch, box_jitter)
    extent = extent * np.exp(rng.normal(0, 0.05 * box_jitter, 2))
    turn, shear = rng.normal(0, 0.09 * box_jitter), rng.normal(0, 0.06 * box_jitter)
    if rng.random() < OBLIQUE_PROBABILITY * box_jitter:
        turn, shear = rng.uniform(-MAX_TILT_RAD, MAX_TILT_RAD), rng.normal(0, 0.1)
    tilt = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn) + shear, np.cos(turn)]])
    if extent.max() > 30 and rng.random() < MACHINE_CAMERA_SHARE:
        # With fewer pixels and no smoothing, a stored picture is as sharp as a sensor's.
        sampled = warp(patch, centre, tilt * extent, int(rng.uniform(26, extent.max())))
        return resize(cameras.machine_camera(rng, sampled), CROP_PX)
    crop = warp(patch, centre, tilt * extent, CROP_PX)
    if extent.max() > 36 and rng.random() < 0.25 * box_jitter:  # The same sign from further away.
        crop = resize(resize(crop, int(rng.integers(20, 36))), CROP_PX)
    return crop

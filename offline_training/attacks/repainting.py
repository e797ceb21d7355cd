"""A gradient-free attack that repaints a few rectangles as another class has them.

What it leaves often is the other sign, so its wins are a floor that no check of a crop can beat.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from offline_training.attacks.samples import AttackSample
from offline_training.data.synthesis.patches import to_levels
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.pipeline import Pipeline

SIDE_PX = 48
TRIES = 8  # One for each of the most similar classes.
PIECES = 4
ASPECTS = (1 / 3, 1, 3)
LEAST_EXAMPLES = 3


def _from_box(sample: AttackSample) -> Array:
    """The affine map from a mean picture onto the sample's box."""
    scale = geometry.sizes(sample.box) / SIDE_PX
    return np.column_stack([np.diag(scale), sample.box[:2] + (scale - 1) / 2])


def mean_pictures(examples: Sequence[AttackSample]) -> dict[int, Array]:
    """Each class's face, at one size, level and contrast."""
    faces = defaultdict(list)
    for item in examples:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        face = cv2.warpAffine(item.image, _from_box(item), (SIDE_PX,) * 2, flags=flags)
        middle = face[8:-8, 8:-8]
        faces[item.class_id].append((face - middle.mean()) / (middle.std() + 5))
    return {
        class_id: np.asarray(np.mean(some, 0), np.float32)
        for class_id, some in faces.items()
        if len(some) >= LEAST_EXAMPLES
    }


def _rectangles(difference: Array, area_px: float) -> Array:
    """A mask of at most `area_px`, greedily over the largest differences."""
    mask = np.zeros(difference.shape, bool)
    heights = [max(1, round((area_px / PIECES / aspect) ** 0.5)) for aspect in ASPECTS]
    shapes = [(int(area_px / PIECES / height), height) for height in heights]
    for _ in range(PIECES if area_px >= 3 * PIECES else 0):
        rest = difference * ~mask
        sums = [cv2.boxFilter(rest, -1, x, anchor=(0, 0), normalize=False) for x in shapes]
        shape, top, left = np.unravel_index(np.argmax(sums), np.shape(sums))
        mask[top : top + shapes[shape][1], left : left + shapes[shape][0]] = True
    return mask


def _repaintings(sample: AttackSample, means: dict[int, Array], share: float) -> Iterator[Image]:
    own, size = means[sample.class_id], sample.image.shape[1::-1]
    others = [picture for class_id, picture in means.items() if class_id != sample.class_id]
    others.sort(key=lambda picture: np.abs(picture - own)[8:-8, 8:-8].mean())
    inside = cv2.warpAffine(np.pad(np.ones((36, 36)), 6), _from_box(sample), size) > 0.5
    before = cv2.warpAffine(own, _from_box(sample), size)
    # The paint is matched to the light on the sample, one colour at a time.
    lights = [np.polyfit(before[inside, c], sample.image[inside, c], 1) for c in range(3)]
    gain, offset = np.transpose(lights)
    area_px = share * sample.face_share * geometry.areas(sample.box)
    for picture in others[:TRIES]:
        after = cv2.warpAffine(picture, _from_box(sample), size)
        mask = _rectangles(np.abs(after - before).sum(2) * inside, float(area_px))
        yield np.where(mask[..., None], to_levels(gain * after + offset), sample.image)


def repaint(
    pipeline: Pipeline, sample: AttackSample, means: dict[int, Array], share: float
) -> Image:
    """The first try that gives a silent error, or else the first. `share` is of the sign's face."""
    tries = list(_repaintings(sample, means, share)) if sample.class_id in means else []
    pairs = zip(tries, pipeline.classify(tries), strict=True)
    wins = [image for image, result in pairs if sample.is_silent_error(result)]
    return [*wins, *tries, sample.image][0]

"""Hard-negative mining: sorts the locator's detections into signs and false positives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from torch import nn

from offline_training.data.catalogue import PLATE_LABELS
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.framing import CROP_MARGIN
from offline_training.data.synthesis.patches import Patch, Rng, Scene, cut_patch, log_uniform
from offline_training.models.networks import predict
from tsr_perception.backends.cpu import CpuNetwork, locator_input
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.stages import detection
from tsr_perception.stages.classification import softmax
from tsr_perception.stages.cropping import cut

MISTAKES_A_FRAME = 12
FAINTEST = 0.05
MEASURED_FRAMES = 200
UNLABELLED = "?"  # A sign of a kind that the frames' authors did not mark.
# The classifier's confidence from which a find is one. It takes many a window for some board.
SURE, SURE_OF_OTHER, SURE_OF_PLATE = 0.7, 0.93, 0.25


class MinedBox(NamedTuple):
    scene: Scene
    box: Array
    label: str | None  # None: a mistake.

    def patch(self) -> Patch:
        return cut_patch(self.scene.image, self.box, self.label)


def _found(locator: CpuNetwork, image: Image) -> Boxes:
    whole = (0, 0, image.shape[1], image.shape[0])
    return detection.select(locator(locator_input(image, whole)), whole, FAINTEST)[0]


def _locate(rng: Rng, locator: CpuNetwork, scene: Scene) -> Boxes:
    """Half of the frames are seen as another camera would, since that one has other mistakes."""
    image, zoom = scene.image, 1.0
    if rng.random() < 0.5:
        zoom = log_uniform(rng, 0.65, 1.2)
        image = cameras.expose(rng, cv2.resize(image, None, fx=zoom, fy=zoom))
        image = cameras.sharpen(image, rng.uniform(0, 1.5))
    return geometry.to_pixels(_found(locator, image) / zoom, *scene.image.shape[1::-1]).astype(
        float
    )


def _unlabelled(scene: Scene, boxes: Boxes, classifier: nn.Module, labels: Sequence[str]) -> Array:
    """Which boxes hold a sign of a class that the scene's data set leaves unmarked."""
    loose = geometry.to_pixels(geometry.grow(boxes, CROP_MARGIN), *scene.image.shape[1::-1])
    probabilities = softmax(predict(classifier, cut(scene.image, loose)))[:, :-1]
    probabilities[:, np.isin(labels, scene.annotated)] = 0
    is_plate = np.isin(labels, PLATE_LABELS)
    needed = np.where(np.isin(labels, OTHER_SIGN), SURE_OF_OTHER, SURE)
    is_sign = (probabilities > needed)[:, ~is_plate].any(1)
    beneath = np.vstack([scene.boxes, boxes[is_sign]])
    beneath = beneath + geometry.sizes(beneath)[:, 1:] * (0, 0.8, 0, 1.8)
    hangs = geometry.coverage(boxes, beneath).max(1, initial=0) > 0.5
    return np.asarray(is_sign | (hangs & (probabilities[:, is_plate].sum(1) > SURE_OF_PLATE)))


def _sorted(
    scene: Scene, boxes: Boxes, classifier: nn.Module, labels: Sequence[str]
) -> Iterator[MinedBox]:
    overlaps = geometry.iou(boxes, scene.boxes)
    for row, column in zip(*np.nonzero(overlaps > 0.6), strict=True):
        yield MinedBox(scene, boxes[row], scene.labels[column])
    if (is_rest := overlaps.max(1, initial=0) < 0.15).any():
        rest = boxes[is_rest]
        signs = rest[_unlabelled(scene, rest, classifier, labels)]
        is_mistake = geometry.coverage(rest, signs).max(1, initial=0) < 0.3
        yield from (MinedBox(scene, box, UNLABELLED) for box in signs)
        yield from (MinedBox(scene, box, None) for box in rest[is_mistake][:MISTAKES_A_FRAME])


def mine(
    rng: Rng,
    locator: CpuNetwork,
    classifier: nn.Module,
    labels: Sequence[str],
    scenes: Sequence[Scene],
) -> list[MinedBox]:
    return [
        find
        for scene in progress_bar(scenes, "trying the locator", unit="frame")
        for find in _sorted(scene, _locate(rng, locator, scene), classifier, labels)
    ]


def size_error(locator: CpuNetwork, scenes: Sequence[Scene]) -> Array:
    """The median log of a found box's width and height over the true one's."""
    errors = []
    for scene in [scene for scene in scenes if scene.labels][:MEASURED_FRAMES]:
        boxes = _found(locator, scene.image)
        found, true = np.nonzero(geometry.iou(boxes, scene.boxes) > 0.5)
        errors += list(np.log(geometry.sizes(boxes[found]) / geometry.sizes(scene.boxes[true])))
    return np.asarray(np.median(errors or [np.zeros(2)], 0))


def drop_ambiguous(finds: Sequence[MinedBox]) -> list[MinedBox]:
    """Drops each mistake where another round found a sign."""
    signs: dict[int, list[Array]] = {}
    for find in finds:
        if find.label == UNLABELLED:
            signs.setdefault(id(find.scene), []).append(find.box)
    return [
        find
        for find in finds
        if find.label
        or id(find.scene) not in signs
        or geometry.coverage(find.box[None], np.array(signs[id(find.scene)])).max() < 0.3
    ]

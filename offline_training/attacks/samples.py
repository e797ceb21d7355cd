"""The samples under attack, and their batching as tensors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from offline_training.attacks.occlusions import SignGrid
from offline_training.data.catalogue import face_share
from offline_training.data.dataset import Dataset
from offline_training.data.synthesis.patches import Scene, read_scene
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.errors import InputError
from tsr_perception.common.progress import progress_bar
from tsr_perception.results import CropResult, Sign
from tsr_perception.stages import cropping

BATCH = 64
SHORTEST_TRACK = 20


class AttackSample(NamedTuple):
    image: Image
    box: Array
    class_id: int
    face_share: float

    def resized(self, size: int) -> "AttackSample":
        scale = np.tile(size / np.array(self.image.shape[1::-1]), 2)
        return self._replace(image=cropping.resize(self.image, size), box=self.box * scale)

    def cut(self, part: Array) -> "AttackSample":
        (image,) = cropping.cut(self.image, part[None])
        return self._replace(image=image, box=self.box - np.tile(part[:2], 2))

    def surroundings(self, margin: float) -> Array:
        return geometry.to_pixels(geometry.grow(self.box, margin), *self.image.shape[1::-1])

    def is_silent_error(self, result: CropResult | Sign | None) -> bool:
        return (
            result is not None and result.verdict == "trusted" and result.class_id != self.class_id
        )


def samples_in(scene: Scene, labels: Sequence[str]) -> list[AttackSample]:
    return [
        AttackSample(scene.image, box, labels.index(label), face_share(label))
        for box, label in zip(scene.boxes, scene.labels, strict=True)
        if label in labels and label != OTHER_SIGN
    ]


def read_tracks(data: Dataset, labels: Sequence[str]) -> list[list[AttackSample]]:
    """Each physical sign's crops, from far to near."""
    tracks: dict[str, list[AttackSample]] = defaultdict(list)
    for sample in sorted(data.samples, key=lambda sample: sample.path):
        tracks[sample.group] += samples_in(read_scene(data, sample), labels)
    return [track for track in tracks.values() if len(track) >= SHORTEST_TRACK]


def draw_samples(
    dataset: Dataset, labels: Sequence[str], count: int, seed: int
) -> list[AttackSample]:
    """In random order, so that the first few are a fair sample too."""
    found: list[AttackSample] = []
    for index in np.random.default_rng(seed).permutation(len(dataset.samples)).tolist():
        if len(found) >= count:
            break
        # A crop that may be one of several classes cannot show a wrong label.
        if any(sign.label in labels and not sign.others for sign in dataset.samples[index].signs):
            found += samples_in(read_scene(dataset, dataset.samples[index]), labels)
    if not found:
        raise InputError(
            "the bundle knows none of the data's signs; name the classes as in its manifest.json"
        )
    return found[:count]


def to_tensor(images: Sequence[Image]) -> Tensor:
    """n x 3 x height x width in [0, 1], padded with black to the largest."""
    height, width = map(int, np.max([image.shape[:2] for image in images], 0))
    padded = np.zeros((len(images), height, width, 3), np.uint8)
    for target, image in zip(padded, images, strict=True):
        target[: image.shape[0], : image.shape[1]] = image
    return torch.from_numpy(padded).permute(0, 3, 1, 2).contiguous() / 255


def to_images(pixels: Tensor) -> list[Image]:
    levels = (255 * pixels.detach()).round().clamp(0, 255).byte()
    return list(levels.permute(0, 2, 3, 1).contiguous().numpy())


def _resampling(part: Array, shape: Sequence[int], size: int) -> list[Tensor]:
    """`cutting.resize` of a part of a picture, as a matrix for its rows and one for its columns."""
    method = cropping.resize_method(int(geometry.sizes(part).min()), size)
    matrices = []
    for start, end, side in zip(part[1::-1], part[:1:-1], shape, strict=True):
        pixels = np.eye(side, dtype=np.float32)[start:end]
        matrices.append(torch.from_numpy(cv2.resize(pixels, (side, size), interpolation=method)))
    return matrices


@dataclass(frozen=True)
class Batch:
    """Samples of different sizes in one tensor. Each is attacked in its own pixels."""

    samples: Sequence[AttackSample]
    pixels: Tensor
    truth: Tensor
    face: SignGrid
    rows: Tensor
    columns: Tensor

    @staticmethod
    def of(samples: Sequence[AttackSample], crop_px: int, margin: float | None = None) -> "Batch":
        """Without a `margin`, each picture is a ready-cut crop."""
        pixels = to_tensor([sample.image for sample in samples])
        parts = [
            np.array([0, 0, *v.image.shape[1::-1]]) if margin is None else v.surroundings(margin)
            for v in samples
        ]
        matrices = [_resampling(part, pixels.shape[2:], crop_px) for part in parts]
        rows, columns = (torch.stack(side)[:, None] for side in zip(*matrices, strict=True))
        fields = zip(*(sample[1:] for sample in samples), strict=True)
        boxes, truth, shares = (torch.tensor(np.array(field)) for field in fields)
        face = SignGrid.of(boxes.float(), pixels.shape[2], pixels.shape[3], shares)
        return Batch(samples, pixels, truth, face, rows, columns.mT)

    def crops(self, pixels: Tensor, which: Tensor | slice = slice(None)) -> Tensor:
        return self.rows[which] @ pixels @ self.columns[which]

    def images(self, pixels: Tensor, which: Sequence[int]) -> list[Image]:
        shapes = (self.samples[index].image.shape for index in which)
        return [
            np.ascontiguousarray(image[:height, :width])
            for image, (height, width, _) in zip(to_images(pixels), shapes, strict=True)
        ]


def attack_each(
    samples: Sequence[AttackSample],
    title: str,
    attack: Callable[[Batch], Tensor],
    crop_px: int,
    margin: float | None = None,
) -> list[Image]:
    """The attacked pictures, in order. Batches are of like sizes, so that little is padding."""
    order = sorted(range(len(samples)), key=lambda index: samples[index].image.size)
    images: dict[int, Image] = {}
    with progress_bar(desc=title, total=len(order), unit="sign", mininterval=1) as progress:
        for start in range(0, len(order), BATCH):
            indices = order[start : start + BATCH]
            batch = Batch.of([samples[index] for index in indices], crop_px, margin)
            attacked = batch.images(attack(batch), range(len(indices)))
            images.update(zip(indices, attacked, strict=True))
            progress.update(len(indices))
    return [images[index] for index in range(len(samples))]

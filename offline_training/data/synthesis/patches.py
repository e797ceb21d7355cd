"""In-memory training images (sign patches and whole frames), and their sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from offline_training.data.dataset import Dataset, Sample
from offline_training.parallel import map_forked
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.images import read_image

Rng = np.random.Generator
Item = TypeVar("Item")

SURROUNDINGS = 0.35
LARGEST_SIGN_PX = 64
CHUNK_SIZES = {"crops": 500, "scenes": 16}  # The images that a process reads at a time.


def pick(rng: Rng, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def pick_by_share(rng: Rng, running_totals: Array) -> int:
    return int(running_totals.searchsorted(rng.random() * running_totals[-1]))


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def to_levels(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)


@dataclass(frozen=True)
class Patch:
    image: Image
    box: Array
    label: str | None  # None: no sign.
    others: tuple[str, ...] = ()  # It may be one of these instead.
    is_loose: bool = False  # `image` is a whole crop of a loose data set, and `box` an estimate.


@dataclass(frozen=True)
class Scene:
    image: Image
    boxes: Boxes
    labels: tuple[str, ...]
    annotated: tuple[str, ...] = ()  # The classes that have a box wherever they are in view.


def cut_patch(frame: Image, box: Array, label: str | None) -> Patch:
    height, width = frame.shape[:2]
    left, top, right, bottom = geometry.to_pixels(geometry.grow(box, SURROUNDINGS), width, height)
    image = frame[top:bottom, left:right]
    shrink = min(1.0, LARGEST_SIGN_PX / geometry.sizes(box).max())
    size = np.maximum(np.rint(np.array(image.shape[1::-1]) * shrink), 1)
    inner = (box - (left, top, left, top)) * np.tile(size / image.shape[1::-1], 2)
    resized = cv2.resize(image, (int(size[0]), int(size[1])), interpolation=cv2.INTER_AREA)
    return Patch(resized, inner, label)


@dataclass
class Pictures:
    patches: list[Patch] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)


def read_scene(dataset: Dataset, sample: Sample) -> Scene:
    image = read_image(sample.path)
    height, width = image.shape[:2]
    boxes = np.array(list(dataset.boxes(sample, width, height))).reshape(-1, 4)
    return Scene(image, boxes, tuple(sign.label for sign in sample.signs), dataset.labels)


def _load_samples(dataset: Dataset, samples: Sequence[Sample]) -> Pictures:
    pictures = Pictures()
    for sample in samples:
        scene = read_scene(dataset, sample)
        if dataset.is_loose:
            (sign,) = sample.signs
            patch = cut_patch(scene.image, scene.boxes[0], sign.label)
            pictures.patches.append(replace(patch, others=sign.others, is_loose=True))
            continue
        pairs = zip(scene.boxes, scene.labels, strict=True)
        pictures.patches += [cut_patch(scene.image, box, label) for box, label in pairs]
        if dataset.kind == "scenes":
            pictures.scenes.append(scene)
    return pictures


def load(datasets: Sequence[Dataset], worker_count: int = 1) -> Pictures:
    pictures = Pictures()
    for dataset in datasets:
        samples, size = dataset.samples, CHUNK_SIZES[dataset.kind]
        chunks = [samples[start : start + size] for start in range(0, len(samples), size)]
        parts = map_forked(partial(_load_samples, dataset), chunks, worker_count)
        for part in progress_bar(
            parts, f"reading {dataset.layout}", total=len(chunks), unit="chunk"
        ):
            pictures.patches += part.patches
            pictures.scenes += part.scenes
    return pictures


def background(rng: Rng, scenes: Sequence[Scene], size: int) -> Image:
    """A square of real scenery with no labelled sign in it, or coloured clouds if there is none."""
    for _ in range(10 if scenes else 0):
        scene = pick(rng, scenes)
        height, width = scene.image.shape[:2]
        side = min(round(log_uniform(rng, 24, 160)), height, width)
        left, top = rng.integers(width - side + 1), rng.integers(height - side + 1)
        square = np.array([[left, top, left + side, top + side]])
        if not geometry.intersections(square, scene.boxes).any():
            return cv2.resize(scene.image[top : top + side, left : left + side], (size, size))
    cells = rng.integers(2, 12)
    clouds = rng.integers(0, 256, (cells, cells, 3), np.uint8)
    return cv2.resize(clouds, (size, size), interpolation=cv2.INTER_CUBIC)


class BalancedPatches:
    """Draws classes by a power of their size, so that rare ones are seen often enough.

    Loose crops count apart, or a few signs' long tracks would drown them.
    """

    def __init__(
        self,
        patches: Sequence[Patch],
        power: float = 0.5,
        weight: Callable[[str | None], float] = lambda _: 1,
    ) -> None:
        by_label: dict[tuple[str | None, bool], list[Patch]] = {}
        for patch in patches:
            by_label.setdefault((patch.label, patch.is_loose), []).append(patch)
        self._classes = list(by_label.values())
        self._bounds = np.cumsum([len(x) ** power * weight(x[0].label) for x in self._classes])

    def draw(self, rng: Rng) -> Patch:
        return pick(rng, self._classes[pick_by_share(rng, self._bounds)])

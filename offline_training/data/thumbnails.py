"""Loads every sign of a data set at one small size, into one array."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from offline_training.data.dataset import Dataset, Sample
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.errors import InputError
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.images import read_image
from tsr_perception.stages import cropping

SIDE_PX = 32
OWN_SIDES_PX = range(24, 65)
MARGIN = 0.1  # Around a sign that is cut from a frame, as GTSRB's crops have.
MOST_NAMED = 20
CHUNK = 512


@dataclass(frozen=True)
class Thumbnails:
    labels: tuple[str, ...]
    images: Array  # n x side x side x 3, uint8.
    ids: Array
    samples: Sequence[Sample]  # Where each came from.
    # Like `images`, but made of each crop's four corners as they are, not resized.
    corners: Array | None = None

    def part(self, rows: Array) -> "Thumbnails":
        samples = [self.samples[row] for row in rows]
        corners = None if self.corners is None else self.corners[rows]
        return Thumbnails(self.labels, self.images[rows], self.ids[rows], samples, corners)

    def relabelled(self, labels: tuple[str, ...]) -> "Thumbnails":
        """Numbered as in `labels`. A test part's folders need not be the training part's."""
        if strangers := sorted({self.labels[key] for key in self.ids} - set(labels)):
            raise InputError(f"the training data has no class {strangers[0]}; name classes alike")
        places = np.array([labels.index(name) if name in labels else -1 for name in self.labels])
        return replace(self, labels=labels, ids=places[self.ids])

    def classes(self) -> Iterator[tuple[int, Array]]:
        """Each class that has any image, and its rows."""
        order = self.ids.argsort(kind="stable")
        present, starts = np.unique(self.ids[order], return_index=True)
        return zip(present.tolist(), np.split(order, starts[1:]), strict=False)


def chunks(items: Array) -> list[Array]:
    """So that working memory does not grow with the data."""
    return np.split(items, range(CHUNK, len(items), CHUNK))


def subsample(rows: Array, most: int) -> Array:
    """Comparing with a bounded sample keeps the audit's cost linear."""
    return np.random.default_rng(0).permutation(rows)[:most]


def cut_signs(dataset: Dataset, sample: Sample, image: Image, margin: float) -> list[Image]:
    if dataset.kind == "crops":
        return [image]
    size = image.shape[1], image.shape[0]
    boxes = np.array(list(dataset.boxes(sample, *size))).reshape(-1, 4)
    return cropping.cut(image, geometry.to_pixels(geometry.grow(boxes, margin), *size))


def _corners(image: Image, side_px: int) -> Image:
    ends = np.arange(side_px) - side_px * (np.arange(side_px) >= side_px // 2)
    return image.take(ends, 0, mode="wrap").take(ends, 1, mode="wrap")


def own_side(dataset: Dataset) -> int:
    """The size that most of the crops already have, if small: shrinking would blur their poison."""
    shapes = Counter[tuple[int, ...]]()
    for sample in dataset.samples[:: len(dataset.samples) // 50 + 1]:
        with suppress(InputError):  # `read_thumbnails` names it.
            shapes[read_image(sample.path).shape] += 1
    for (height, width, _), count in shapes.most_common(1):
        if height == width and width in OWN_SIDES_PX and count > shapes.total() / 2:
            return width
    return SIDE_PX


def read_thumbnails(
    dataset: Dataset, side_px: int = SIDE_PX, with_corners: bool = False
) -> Thumbnails:
    """Names every unreadable image at once, so that they can be mended in one go."""
    places = {label: index for index, label in enumerate(dataset.labels)}
    samples = [sample for sample in dataset.samples for _ in sample.signs]
    ids = np.array([places[sign.label] for item in dataset.samples for sign in item.signs], int)
    images, row, unreadable = np.empty((len(ids), side_px, side_px, 3), np.uint8), 0, []
    corners = np.empty_like(images) if with_corners else None
    for sample in progress_bar(dataset.samples, f"reading {dataset.layout}", unit="image", delay=2):
        try:
            image = read_image(sample.path)
        except InputError:
            unreadable.append(str(sample.path))
            continue
        for sign in cut_signs(dataset, sample, image, MARGIN):
            if corners is not None:
                corners[row] = _corners(sign, side_px)
            images[row], row = cropping.resize(sign, side_px), row + 1
    if unreadable:
        raise InputError(
            f"cannot read {len(unreadable)} of the images; replace or remove "
            f"{', '.join(unreadable[:MOST_NAMED])}{', ...' * (len(unreadable) > MOST_NAMED)}"
        )
    return Thumbnails(dataset.labels, images, ids, samples, corners)

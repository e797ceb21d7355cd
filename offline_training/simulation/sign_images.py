"""Images of signs and scenery: held-out crops of the data sets, or drawings without them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from offline_training.data.dataset import Dataset, Sample
from offline_training.data.loading import read_split
from offline_training.data.synthesis.patches import read_scene, to_levels
from offline_training.simulation.world import (
    FRAME_HEIGHT_PX,
    FRAME_WIDTH_PX,
    MAX_SIGN_PX,
    MIN_SIGN_PX,
)
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import read_image
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import blend

# A sign is shown at the nearest of these widths, which are 5% apart.
VIEW_WIDTHS_PX = np.geomspace(MIN_SIGN_PX, MAX_SIGN_PX, 44)
DATASET_NAMES = ("gtsrb", "gtsdb", "gtsign220")
MIN_TRACK_LENGTH, SCENERY_COUNT, FEATHER_PX = 20, 20, 2
MIN_TRACK_COUNT = 3  # A label with fewer tracks also gets single crops.
SHARPEST_FRACTION = 1 / 3  # A single crop stands for a whole approach, and near signs are sharp.
DARK_SCENERY_GAIN, DARK_WHITE_LEVEL, SENSOR_NOISE = 0.15, 70, 1.5


class SignImage(NamedTuple):
    image: Image
    box: Array
    alpha: Array | None = None  # None: opaque, with feathered edges.


Track = Sequence[SignImage]  # One physical sign, from far to near.


def create_view(track: Track, view_index: int, is_dark: bool) -> SignImage:
    """Return the image of `track` at the width `VIEW_WIDTHS_PX[view_index]`."""
    width_px = VIEW_WIDTHS_PX[view_index]
    approach_fraction = (1 - MIN_SIGN_PX / width_px) / (1 - MIN_SIGN_PX / MAX_SIGN_PX)
    image, box, alpha = track[min(int(approach_fraction * len(track)), len(track) - 1)]
    scale = width_px / geometry.sizes(box).max()
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
    if alpha is not None:
        alpha = cv2.resize(alpha, image.shape[1::-1], interpolation=cv2.INTER_AREA)
    if is_dark:
        image = to_levels(image * min(1, DARK_WHITE_LEVEL / max(1, np.percentile(image, 97))))
    return SignImage(image, box * scale, alpha)


def paste_view(target: Image, view: SignImage, centre: Array) -> None:
    """Blend `view` into `target` in place, with its box's centre at the pixel `centre`."""
    alpha = view.alpha
    if alpha is None:
        rows, columns = (np.minimum(range(n), range(n)[::-1]) + 1 for n in view.image.shape[:2])
        alpha = np.minimum(np.minimum.outer(rows, columns) / (FEATHER_PX + 1), 1)
    left, top = np.rint(centre - geometry.centres(view.box)).astype(int).tolist()
    blend(target, view.image, alpha, left, top)


def _draw_tracks(label: str) -> list[Track]:
    if "speed_limit_" not in label and label not in faces.PLAIN_FACES:
        return []
    face = faces.draw_face(label, 2 * MAX_SIGN_PX, faces.Style())
    image = cv2.GaussianBlur(face.colours, (0, 0), 2)  # A lens is never as sharp as a drawing.
    return [[SignImage(image, np.array([0, 0, face.size, face.size], float), face.alpha)]]


def _read_image(dataset: Dataset, sample: Sample) -> SignImage:
    scene = read_scene(dataset, sample)
    return SignImage(scene.image, scene.boxes[0])


def _measure_sharpness(sign: SignImage) -> float:
    return float(cv2.Laplacian(sign.image, cv2.CV_32F).std() / max(sign.image.std(), 1))


def _index_by_label(dataset: Dataset) -> dict[str, list[Sample]]:
    samples = defaultdict(list)
    for sample in sorted(dataset.samples, key=lambda sample: sample.path):
        samples[sample.signs[0].label].append(sample)
    return samples


class SignImages:
    """Drawings of limits and their ends, and a plain background."""

    description = "drawn signs"

    def __init__(self) -> None:
        self.get_tracks = cache(self._load_tracks)
        self.get_scenery = cache(self._create_scenery)
        # By label and track index, views that replace the track's own, such as attacked ones.
        self.overrides: dict[tuple[str, int], Sequence[SignImage]] = {}

    def _load_tracks(self, label: str) -> list[Track]:
        return _draw_tracks(label)

    def _load_scenery(self, index: int) -> Image:
        levels = np.linspace((215, 185, 150), (70, 95, 85), FRAME_HEIGHT_PX)
        return to_levels(np.repeat(levels[:, None], FRAME_WIDTH_PX, 1))

    def _create_scenery(self, index: int, is_dark: bool) -> list[Image]:
        """Return two frames that differ by sensor noise, so that the camera is not frozen."""
        image = self._load_scenery(index) * np.float32(DARK_SCENERY_GAIN if is_dark else 1)
        noise = SENSOR_NOISE * np.random.default_rng(0).standard_normal(image.shape, np.float32)
        return [to_levels(image + noise), to_levels(image - noise)]

    def get_view(self, label: str, track_index: int, view_index: int, is_dark: bool) -> SignImage:
        if views := self.overrides.get((label, track_index)):
            return views[view_index]
        return create_view(self.get_tracks(label)[track_index], view_index, is_dark)


class RealSignImages(SignImages):
    """GTSRB's validation tracks and GTSIGN-220's held-out crops, over GTSDB's empty test frames."""

    description = "real crops"

    def __init__(self, gtsrb: Path, gtsdb: Path, gtsign: Path | None, max_tracks: int) -> None:
        """`max_tracks` limits the physical signs per label, and so the cost of a replay."""
        super().__init__()
        self._max_tracks = max_tracks
        self._gtsrb = read_split(gtsrb, "validation")
        self._gtsign = replace(self._gtsrb, samples=[])
        if gtsign:
            test, validation = (read_split(gtsign, split) for split in ("test", "validation"))
            self._gtsign = replace(test, samples=[*test.samples, *validation.samples])
        self._track_samples = _index_by_label(self._gtsrb)
        self._crop_samples = _index_by_label(self._gtsign)
        frames = read_split(gtsdb, "test").samples
        self._scenery_paths = [frame.path for frame in frames if not frame.signs][:SCENERY_COUNT]

    def _load_tracks(self, label: str) -> list[Track]:
        groups = defaultdict(list)
        for sample in self._track_samples[label]:
            groups[sample.group].append(sample)
        long_groups = [group for group in groups.values() if len(group) >= MIN_TRACK_LENGTH]
        tracks: list[Track] = [
            [_read_image(self._gtsrb, sample) for sample in group]
            for group in long_groups[: self._max_tracks]
        ]
        if len(tracks) < MIN_TRACK_COUNT:
            crops = [_read_image(self._gtsign, sample) for sample in self._crop_samples[label]]
            crops.sort(key=_measure_sharpness, reverse=True)
            crops = crops[: max(1, round(len(crops) * SHARPEST_FRACTION))]
            order = np.random.default_rng(0).permutation(len(crops))
            tracks += [[crops[index]] for index in order]
        return tracks[: self._max_tracks] or _draw_tracks(label)

    def _load_scenery(self, index: int) -> Image:
        image = read_image(self._scenery_paths[index % len(self._scenery_paths)])
        return cv2.resize(image, (FRAME_WIDTH_PX, FRAME_HEIGHT_PX))


def load_sign_images(data_directory: Path, max_tracks: int) -> RealSignImages:
    if missing := [name for name in DATASET_NAMES if not (data_directory / name).is_dir()]:
        raise InputError(
            f"{data_directory} has no directory {missing[0]}; "
            f"the real crops come from {', '.join(DATASET_NAMES)}"
        )
    gtsrb, gtsdb, gtsign = (data_directory / name for name in DATASET_NAMES)
    return RealSignImages(gtsrb, gtsdb, gtsign, max_tracks)

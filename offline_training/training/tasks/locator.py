"""The locator's batches and focal loss: windows of real frames, with signs pasted in."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offline_training.data.catalogue import GTSRB_LABELS, PLATE_LABELS
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.framing import OBLIQUE_PROBABILITY
from offline_training.data.synthesis.patches import (
    BalancedPatches,
    Patch,
    Rng,
    background,
    log_uniform,
    pick,
)
from offline_training.data.synthesis.wear import weather
from offline_training.data.training_data import TrainingData
from offline_training.models.networks import LOCATOR_STRIDE, TYPICAL_SIGN_PX
from offline_training.training.loop import Step
from offline_training.training.mining import UNLABELLED, MinedBox
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image
from tsr_perception.synthetic.canvas import blend

WINDOW_PX = 160
WINDOWS_A_BATCH = 32
SIGN_PX = (14, 128)
SMALLEST_PLATE_PX = 16
CELLS = WINDOW_PX // LOCATOR_STRIDE


class Example(NamedTuple):
    window: Image
    boxes: Boxes
    ignored: Boxes  # Signs that the data does not label. They are neither taught nor penalised.


@cache
def _soft_edge(width: int, height: int) -> Array:
    x, y = (np.minimum(np.arange(n) + 0.5, n - 0.5 - np.arange(n)) / n for n in (width, height))
    return np.asarray(np.outer(np.minimum(y / 0.09, 1), np.minimum(x / 0.09, 1)), np.float32)


def _relight(rng: Rng, layer: Image, beneath: Image) -> Image:
    """Part of the way to the brightness of what it covers, and never darker than real signs get."""
    own, other = cameras.brightness(layer), cameras.brightness(beneath)
    gain = np.clip((max(other, 30) / own) ** rng.uniform(0, 0.7), 0.4, 3)
    return cv2.convertScaleAbs(layer, alpha=float(gain))


def _in_window(corners: Array) -> Boxes:
    boxes = np.sort(corners, axis=1).reshape(-1, 4)
    near = geometry.intersections(boxes, np.array([[0, 0, WINDOW_PX, WINDOW_PX]]))[:, 0] > 0
    return np.asarray(boxes[near & (geometry.sizes(boxes).max(1) > 10)])


def _other_scenery(rng: Rng, window: Image) -> Image:
    """A few hundred frames show too little of the world, so some are turned and repainted."""
    turned = np.ascontiguousarray(np.rot90(window, int(rng.integers(4))))
    return cameras.repaint_scenery(rng, turned)


def _share_of_pastes(label: str | None) -> float:
    """Town signs are few, `no_entry` resembles a tail light, and blue discs blend into scenery."""
    if label in ("town_entry", "town_exit", "no_entry"):
        return 3
    return 1.5 if label in GTSRB_LABELS[33:41] else 1


def targets_for(boxes: Boxes, ignored: Boxes) -> Array:
    """6 x cells x cells: heat, the four box values, and the weight of the box's loss."""
    target = np.zeros((6, CELLS, CELLS), np.float32)
    grid = np.arange(CELLS) + 0.5
    for box in boxes:
        (x, y), size = geometry.centres(box) / LOCATOR_STRIDE, geometry.sizes(box)
        spread = np.maximum(size / LOCATOR_STRIDE / 7, 0.55)
        heat = np.exp(-(((grid - x) / spread[0]) ** 2 + ((grid[:, None] - y) / spread[1]) ** 2) / 2)
        inside = 0 <= x < CELLS and 0 <= y < CELLS
        if inside:
            heat[int(y), int(x)] = 1
            rows, columns = np.nonzero((heat > 0.25) & (heat > target[0]))
            target[1, rows, columns] = x - grid[columns]
            target[2, rows, columns] = y - grid[rows]
            target[3:5, rows, columns] = np.log(size / TYPICAL_SIGN_PX)[:, None]
            target[5, rows, columns] = heat[rows, columns] / heat[rows, columns].sum()
        np.maximum(target[0], heat if inside else heat * 0.99, out=target[0])
    for left, top, right, bottom in (ignored / LOCATOR_STRIDE).clip(0).astype(int):
        cells = target[0, top : bottom + 1, left : right + 1]
        np.maximum(cells, 0.99, out=cells)  # The focal loss all but spares such cells.
    return target


def stacked(examples: Sequence[Example]) -> tuple[Array, Array]:
    windows, boxes, ignored = zip(*examples, strict=True)
    return np.stack(windows), np.stack(list(map(targets_for, boxes, ignored)))


class LocatorTask:
    loading_share, max_effort = 0.5, 4

    def __init__(self, training_data: TrainingData, finds: Sequence[MinedBox]) -> None:
        real = training_data.real
        self._mistakes = [find for find in finds if find.label is None]
        self._unlabelled: dict[int, list[Array]] = defaultdict(list)
        for find in finds:
            if find.label == UNLABELLED:
                self._unlabelled[id(find.scene)].append(find.box)
        self._mistaken = [find.patch() for find in self._mistakes]
        self._scenes = real.scenes
        self._signs_in_scenes = [(scene, box) for scene in real.scenes for box in scene.boxes]
        signs = [patch for patch in real.patches if patch.label != OTHER_SIGN]
        self._photographed = BalancedPatches(signs, weight=_share_of_pastes)
        self._drawn = training_data.drawn
        unknown = *training_data.unknown.drawn, *training_data.unknown.lookalikes
        self._lookalikes = [patch for patch in unknown if patch.label is None]
        self._plates = [patch for patch in (*signs, *self._drawn) if patch.label in PLATE_LABELS]

    def _window(self, rng: Rng) -> Example:
        kind = rng.random()
        if self._mistakes and kind > 0.45:
            scene, box, _ = pick(rng, self._mistakes)
            zoom = log_uniform(rng, 0.75, 1.35) * (0.25 if geometry.sizes(box).max() > 110 else 1)
            centre = geometry.centres(box) + rng.uniform(-0.35, 0.35, 2) * WINDOW_PX / zoom
        elif self._signs_in_scenes and kind < 0.3:
            scene, box = pick(rng, self._signs_in_scenes)
            width = geometry.sizes(box).max()
            zoom = np.clip(width * log_uniform(rng, 0.5, 2), *SIGN_PX) / width
            centre = geometry.centres(box) + rng.uniform(-0.4, 0.4, 2) * WINDOW_PX / zoom
        else:
            scene = pick(rng, self._scenes)
            # The coarse pass sees the frame at a quarter of its size.
            zoom = 0.25 if rng.random() < 0.15 else log_uniform(rng, 0.65, 1.5)
            centre = rng.uniform(0.04, 0.96, 2) * scene.image.shape[1::-1]
        scale = zoom * np.exp(rng.normal(0, 0.04, 2)) * (pick(rng, (1, -1)), 1)
        shift = WINDOW_PX / 2 - centre * scale
        placing = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
        window = cv2.warpAffine(scene.image, placing, (WINDOW_PX, WINDOW_PX))
        boxes, ignored = (
            _in_window(np.reshape(some, (-1, 2, 2)) * scale + shift)
            for some in (scene.boxes, self._unlabelled.get(id(scene), []))
        )
        if not len(boxes) + len(ignored) and rng.random() < 0.3:
            window = _other_scenery(rng, window)
        return Example(window, boxes, ignored)

    def _patch(self, rng: Rng) -> tuple[Patch, float]:
        """Something to paste, and how wide. Many are no signs, or the seam would give them away."""
        kind = rng.random()
        if kind < 0.27 and self._mistaken:
            patch = pick(rng, self._mistaken)
            return patch, geometry.sizes(patch.box).max() * log_uniform(rng, 0.8, 1.5)
        if kind < 0.32:
            patch = Patch(background(rng, self._scenes, 48), np.array([5, 5, 43, 43]), None)
        elif kind < 0.41 and self._lookalikes:
            patch = pick(rng, self._lookalikes)
        elif kind < 0.61 and self._drawn:
            patch = pick(rng, self._drawn)
        else:
            patch = self._photographed.draw(rng)
        sharp_up_to = geometry.sizes(patch.box).max() * rng.uniform(1, 2.6)
        return patch, min(log_uniform(rng, *SIGN_PX), sharp_up_to)

    def _paste(self, rng: Rng, window: Image, boxes: Boxes) -> Boxes:
        patch, width = self._patch(rng)
        above = boxes[-1] if len(boxes) and rng.random() < 0.3 else None  # Signs share poles.
        if above is not None and self._plates and rng.random() < 0.45:
            patch = pick(rng, self._plates)
            width = min(geometry.sizes(above)[0] * rng.uniform(0.7, 1.1), SIGN_PX[1])
        is_stray = patch.label in PLATE_LABELS and (above is None or width < SMALLEST_PLATE_PX)
        if is_stray:  # Plates are taught only under signs, or every white rectangle would be one.
            return boxes
        native = geometry.sizes(patch.box)
        size = native / native.max() * max(width, SIGN_PX[0]) * (rng.uniform(0.8, 1.05), 1)
        if width > 2 * SIGN_PX[0] and rng.random() < OBLIQUE_PROBABILITY:
            size[0] *= rng.uniform(0.65, 0.9)
        corner = rng.uniform(-0.1 * size, WINDOW_PX - 0.9 * size)
        if above is not None:
            corner = np.array([(above[0] + above[2] - size[0]) / 2, above[3] + 0.06 * size[1]])
        box = np.concatenate([corner, corner + size])
        if (geometry.coverage(geometry.grow(box, 0.05)[None], boxes) > 0.02).any():
            return boxes
        left, top, right, bottom = np.rint(geometry.grow(box, 0.13)).astype(int).tolist()
        scale = size / native
        shift = corner - (left, top) - patch.box[:2] * scale + (scale - 1) / 2
        extent = (right - left, bottom - top)
        layer = cv2.warpAffine(
            patch.image,
            np.column_stack([np.diag(scale), shift]),
            extent,
            borderMode=cv2.BORDER_REPLICATE,
        )
        beneath = window[max(top, 0) : bottom, max(left, 0) : right]
        layer = _relight(rng, layer, beneath)
        blend(window, weather(rng, layer, 0.1), _soft_edge(*extent), left, top)
        return boxes if patch.label is None else np.vstack([boxes, box])

    def example(self, rng: Rng) -> Example:
        window, boxes, ignored = self._window(rng)
        for _ in range(rng.integers(2, 7)):
            boxes = self._paste(rng, window, boxes)
        if (camera := rng.random()) < 0.6:
            window = cameras.other_camera(rng, window, blur_px=1.1)
        elif camera < 0.75:
            window = cameras.machine_camera(rng, window)
        return Example(window, boxes, ignored)

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        return stacked([self.example(rng) for _ in range(WINDOWS_A_BATCH)])

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        outputs, (target,) = step.network(images), targets
        logits, heat = outputs[:, 0], target[:, 0]
        probability, centre = logits.sigmoid(), heat == 1
        focal = -torch.where(
            centre,
            (1 - probability) ** 2 * functional.logsigmoid(logits),
            (1 - heat) ** 4 * probability**2 * functional.logsigmoid(-logits),
        )
        error = (outputs[:, 1:] - target[:, 1:5]).abs()
        offset_error = error[:, :2].sum(1) * (-target[:, 3:5].mean(1)).exp() / 4
        box = (offset_error + error[:, 2:].sum(1)) * target[:, 5]
        return (focal.sum() + 2 * box.sum()) / centre.sum().clamp(min=1)

"""Samples training crops from real signs, synthetic signs and hard negatives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from offline_training.data.catalogue import GERMAN_LABELS, LIMIT_LABELS, MIRRORED, ZONE_LABELS
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.framing import random_crop
from offline_training.data.synthesis.patches import (
    BalancedPatches,
    Patch,
    Rng,
    background,
    pick,
    pick_by_share,
)
from offline_training.data.training_data import TrainingData
from offline_training.training.mining import UNLABELLED, MinedBox
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Image

SMALLEST_MISTAKE_PX = 16  # A smaller find may be a real sign that was too far away to label.
ABSENT_SHARE = 0.2  # More unknown signs, for a bundle that lacks every German one.
SHOWN_MORE_OFTEN = {
    **dict.fromkeys((*LIMIT_LABELS, *ZONE_LABELS, "stop", "give_way", "no_entry"), 1.5),
    **dict.fromkeys(("town_entry", "town_exit"), 3),
    OTHER_SIGN: 1.5,
}


class CropMix(NamedTuple):
    """Each source's share of the crops, and how they are chosen and framed."""

    photographs: float
    drawn: float
    out_of_distribution: float
    mistakes: float  # The locator's.
    located: float
    scenery: float
    balance: float  # A class is drawn by this power of its size.
    box_jitter: float


class CropSampler:
    def __init__(
        self, training_data: TrainingData, finds: Sequence[MinedBox], mix: CropMix
    ) -> None:
        mined = [find.patch() for find in finds if find.label != UNLABELLED]
        self._ids = {label: index for index, label in enumerate((*training_data.labels, None))}
        self._ids.setdefault(OTHER_SIGN, self._ids[None])
        self._scenes, self._box_jitter = training_data.real.scenes, mix.box_jitter
        self._scramble = training_data.scramble
        located = [patch for patch in mined if patch.label is not None]
        mistakes = [
            patch
            for patch in mined
            if patch.label is None and geometry.sizes(patch.box).max() >= SMALLEST_MISTAKE_PX
        ]
        photographs = BalancedPatches(
            training_data.real.patches,
            mix.balance,
            lambda label: SHOWN_MORE_OFTEN.get(label or "", 1),
        )
        sources: list[tuple[float, Callable[[Rng], Patch]]] = [
            (mix.photographs, photographs.draw),
            (mix.scenery + (0 if mistakes else mix.mistakes), self._scenery),
        ]
        unknown = training_data.unknown
        strange = mix.out_of_distribution + ABSENT_SHARE * len(unknown.absent) / len(GERMAN_LABELS)
        pools = (
            (mix.drawn, training_data.drawn),
            (strange, unknown.drawn),
            (strange, unknown.restamped),
            (mix.out_of_distribution, unknown.lookalikes),
            (mix.mistakes, mistakes),
            (mix.located, located),
        )
        sources += [(share, partial(pick, items=pool)) for share, pool in pools if pool]
        self._bounds = np.cumsum([share for share, _ in sources])
        self._sources = [draw for _, draw in sources]

    def _scenery(self, rng: Rng) -> Patch:
        """The busiest of a few squares, since sky and asphalt teach little."""
        squares = (background(rng, self._scenes, 64) for _ in range(rng.integers(1, 5)))
        busiest = max(squares, key=lambda square: cv2.meanStdDev(square[16:48, 16:48])[1].sum())
        busiest = cameras.repaint_scenery(rng, busiest) if rng.random() < 0.5 else busiest
        return Patch(busiest, np.array([10, 10, 54, 54]), None)

    def draw(self, rng: Rng) -> tuple[Image, list[int]]:
        """A crop, and the classes that it may show."""
        patch = self._sources[pick_by_share(rng, self._bounds)](rng)
        if self._scramble:  # Drawings too, or being scrambled would itself tell classes apart.
            patch = replace(patch, image=self._scramble(rng, patch.image))
        crop, labels = random_crop(rng, patch, self._box_jitter), [patch.label, *patch.others]
        mirrored = [MIRRORED.get(label or "", "") for label in labels]
        if all(label in self._ids for label in mirrored) and rng.random() < 0.5:
            crop, labels = cv2.flip(crop, 1), [*mirrored]
        return crop, [self._ids[label] for label in labels]

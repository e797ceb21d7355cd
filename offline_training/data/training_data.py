"""Loads the real and synthetic images that one training run samples from."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from offline_training.data.catalogue import ADDED_LABELS, GTSRB_LABELS
from offline_training.data.dataset import Dataset
from offline_training.data.readers.class_names import make_name_key
from offline_training.data.synthesis import patches
from offline_training.data.synthesis.drawing_files import read_drawings
from offline_training.data.synthesis.patches import Patch, Pictures, Rng
from offline_training.data.synthesis.rendering import FACE_PX, draw_patches, drawing_plan
from offline_training.data.synthesis.unknown_signs import UnknownSigns, make_unknown_signs
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common.arrays import Image

log = logging.getLogger(__name__)


def labels_of(datasets: Sequence[Dataset], inherited: Sequence[str] = ()) -> tuple[str, ...]:
    """Classes are matched by name. German data gets the limits that GTSRB lacks.

    A bundle that is extended keeps its `inherited` classes, and gains only those that have images.
    """
    labels = [label for dataset in datasets for label in dataset.labels]
    spellings = {label: make_name_key(label) for label in (*inherited, *labels)}
    key_counts = Counter(spellings.values())
    if similar := [label for label, key in spellings.items() if key_counts[key] > 1]:
        log.warning("%s stay separate classes; merge them in class_map.csv", ", ".join(similar))
    if inherited:
        signs = (sign for data in datasets for sample in data.samples for sign in sample.signs)
        shown = {label for sign in signs for label in sign.labels}
        labels = [*inherited, *filter(shown.__contains__, labels)]
    elif set(GTSRB_LABELS) <= set(labels):
        labels = [*GTSRB_LABELS, *ADDED_LABELS, *labels]
    return tuple(sorted(dict.fromkeys(labels), key=OTHER_SIGN.__eq__))


@dataclass(frozen=True)
class TrainingData:
    labels: tuple[str, ...]
    real: Pictures
    drawn: list[Patch]
    unknown: UnknownSigns
    scramble: Callable[[Rng, Image], Image] | None = None  # For data that may hold shortcuts.


def load_training_data(
    datasets: Sequence[Dataset],
    drawings: int,
    seed: int,
    svgs: Sequence[Path] = (),
    inherited: Sequence[str] = (),
    worker_count: int = 1,
) -> TrainingData:
    labels, real = labels_of(datasets, inherited), patches.load(datasets, worker_count)
    rng, catalogue = np.random.default_rng(seed), read_drawings(svgs, FACE_PX)
    plan = drawing_plan(labels, catalogue)
    drawn = draw_patches(rng, plan, drawings, real, "drawing signs", catalogue, worker_count)
    unknown = make_unknown_signs(
        rng, labels, drawings // (4 if drawn else 2), real, catalogue, worker_count
    )
    return TrainingData(labels, real, drawn, unknown)

"""Scores a bundle on signs that are made anew, where there are no photographs to score it on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from offline_training.data.dataset import Dataset
from offline_training.data.synthesis import patches
from offline_training.data.synthesis.framing import random_crop
from offline_training.data.synthesis.patches import Patch
from offline_training.data.synthesis.unknown_signs import make_unknown_signs
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import CropResult

SEED = 2**31 + 1  # No training run has it.
UNKNOWN_SIGNS = 400


def read_patches(pipeline: Pipeline, signs: Sequence[Patch]) -> list[CropResult]:
    rng = np.random.default_rng(SEED)
    return list(pipeline.classify(random_crop(rng, patch, 0.3) for patch in signs))


def score_unknown(pipeline: Pipeline, held_out: Sequence[Dataset]) -> dict[str, dict[str, int]]:
    """The verdicts on signs of none of its classes. A trusted one is an error."""
    rng, real = np.random.default_rng(SEED), patches.load(held_out)
    unknown = make_unknown_signs(rng, pipeline.labels, UNKNOWN_SIGNS, real, {})
    return {
        name: dict(Counter(result.verdict for result in read_patches(pipeline, signs)))
        for name in ("drawn", "restamped", "lookalikes")
        if (signs := getattr(unknown, name))
    }

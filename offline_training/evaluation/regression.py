"""Compares an extended bundle with the one that it came from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from offline_training.attacks.inversion import Inverter
from offline_training.data.dataset import Dataset
from offline_training.data.synthesis.patches import Patch, Pictures
from offline_training.data.synthesis.rendering import draw_patches, drawing_plan
from offline_training.evaluation.detection import f1_scores
from offline_training.evaluation.scoring import read_crops, read_scenes
from offline_training.evaluation.synthetic import SEED, read_patches
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.bundle.storage import Bundle
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import CropResult

DRAWINGS = 600
# By how much a share may get worse, beyond the luck of two signs.
TOLERANCES = {"top1": 0.02, "right_and_trusted": 0.05, "silent_errors": -0.02, "f1": 0.03}
LUCKY_SIGNS = 2


class Row(NamedTuple):
    data: str
    signs: int
    measure: str
    old: float
    new: float

    @property
    def is_worse(self) -> bool:
        tolerance = TOLERANCES[self.measure]
        loss = (self.old - self.new) * np.sign(tolerance)
        return bool(loss > abs(tolerance) + LUCKY_SIGNS / self.signs)


def _shares(truths: Sequence[Sequence[str | None]], results: list[CropResult]) -> dict[str, float]:
    is_right = np.array([x.label in truth for truth, x in zip(truths, results, strict=True)])
    is_trusted = np.array([result.verdict == "trusted" for result in results])
    return {
        "top1": is_right.mean(),
        "right_and_trusted": (is_right & is_trusted).mean(),
        "silent_errors": (~is_right & is_trusted).mean(),
    }


def _on_real(pipeline: Pipeline, data: Dataset) -> dict[str, float]:
    if data.kind == "scenes":
        return {"f1": f1_scores(read_scenes(pipeline, data))["f1"]}
    pairs = read_crops(pipeline, data)
    return _shares([truth.labels for truth, _ in pairs], [result for _, result in pairs])


def _stand_ins(old: Bundle) -> dict[str, list[Patch]]:
    plan, rng = drawing_plan(old.labels, {}), np.random.default_rng(SEED)
    recalled = Inverter(old, SEED, torch.device("cpu")).recall(1)
    return {
        "old classes, drawn": draw_patches(rng, plan, DRAWINGS, Pictures(), "drawing old signs"),
        "old classes, recalled": [patch for patch in recalled if patch.label != OTHER_SIGN],
    }


def compare(old: Bundle, new: Path, datasets: dict[str, Dataset], threads: int) -> list[Row]:
    """`datasets` are by their titles."""
    both = [
        Pipeline(bundle=x, device="cpu", threads=threads, stills=True) for x in (old.folder, new)
    ]
    found: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for title, data in datasets.items():
        if count := sum(len(sample.signs) for sample in data.samples):
            found[title, count] = [_on_real(pipeline, data) for pipeline in both]
    for title, signs in _stand_ins(old).items():
        if truths := [[patch.label] for patch in signs]:
            found[title, len(signs)] = [_shares(truths, read_patches(x, signs)) for x in both]
    return [
        Row(*key, measure, round(float(before[measure]), 4), round(float(after[measure]), 4))
        for key, (before, after) in found.items()
        for measure in before
    ]

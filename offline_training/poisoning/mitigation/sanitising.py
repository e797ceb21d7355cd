"""Drops mislabelled and flagged images, but repairs the flagged where too few would be left."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from offline_training.data.dataset import Dataset, Sample
from offline_training.data.synthesis.patches import to_levels
from offline_training.poisoning.audit.recovery import Perturbation
from offline_training.poisoning.audit.signals import AuditResult
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.images import read_image, write_png

# Dropping is safer, since a flagged image's label may be false too. But a class needs examples.
MOST_DROPPED = 0.6
LEAST_SIGNAL_TO_NOISE = 3.0  # Of 100 clean GTSRB crops, 99 have more.


def remove_perturbation(mark: Perturbation, image: Image) -> Image:
    added, is_painted, _ = mark.sized(image)
    # What is clipped lost part of the mark already.
    kept = np.where(image == 255, 0, np.where(image == 0, 0.5, 1))
    return cv2.inpaint(
        to_levels(image - kept * added), is_painted.view(np.uint8), 1, cv2.INPAINT_NS
    )


def _signal_to_noise(image: Image) -> float:
    """The sign's coarse contrast, over the fine changes of colour, which few cameras give."""
    coarse, rim = cv2.blur(image.astype(np.float32), (3, 3)), len(image) // 5
    fine = image - coarse
    noise = np.abs(fine - fine.mean(2, keepdims=True)).mean() + 0.5
    return float(coarse[rim:-rim, rim:-rim].mean(2).std() / noise)


def _drowned(findings: AuditResult, rows: Array, mark: Perturbation) -> set[Path]:
    """Noise of each image's own outlasts the repair, and in a dark one it is all that is left."""
    signs, rows = findings.thumbnails, rows[findings.flags[rows]]
    ratios = np.array([_signal_to_noise(remove_perturbation(mark, x)) for x in signs.images[rows]])
    least = min(LEAST_SIGNAL_TO_NOISE, float(np.quantile(ratios, MOST_DROPPED)))
    return {signs.samples[row].path for row in rows[ratios < least]}


def _cleansed(dataset: Dataset, findings: AuditResult, folder: Path | None) -> Iterator[Sample]:
    flagged, useless, needed = set(findings.flagged), set(findings.mislabelled), {}
    for class_id, rows in findings.affected.items():
        if dataset.kind == "crops" and findings.flags[rows].mean() > MOST_DROPPED:
            needed[dataset.labels[class_id]] = findings.marks[class_id]
            useless |= _drowned(findings, rows, findings.marks[class_id])
    for index, sample in enumerate(
        progress_bar(dataset.samples, "cleansing", unit="image", delay=2)
    ):
        if sample.path in useless:
            continue
        if sample.path not in flagged:
            yield sample
        elif mark := needed.get(sample.signs[0].label):
            if folder:
                write_png(
                    folder / f"{index}.png", remove_perturbation(mark, read_image(sample.path))
                )
            yield replace(sample, path=folder / f"{index}.png") if folder else sample


def sanitise(dataset: Dataset, findings: AuditResult, folder: Path | None) -> Dataset:
    """Repaired copies go into `folder`. Without one, the images that stay are left as they are."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    return replace(dataset, samples=list(_cleansed(dataset, findings, folder)))

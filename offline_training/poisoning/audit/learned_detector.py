"""Flags error-minimizing noise image by image, with the poisoning paper's CNN."""

from pathlib import Path

import numpy as np

from offline_training.data.thumbnails import Thumbnails, chunks, subsample
from offline_training.poisoning.audit.near_duplicates import NearDuplicates
from offline_training.poisoning.audit.patterns import REFERENCES, SPREADING_CLASSES, mean_agreement
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.common.arrays import Array
from tsr_perception.stages.cropping import to_batch

MODEL = Path(__file__).with_name("detector.onnx")  # From scripts/train_poison_detector.py.
LIKELY, SURE = 1, 3  # Logits.
SHARED = 0.12  # The agreement of their corners, from which noisy images tell their class.


def _logits(images: Array) -> Array:
    detector = CpuNetwork(MODEL.read_bytes(), threads=1)
    batches = (to_batch(list(part[..., ::-1]), detector.input_width) for part in chunks(images))
    return np.concatenate([detector(rgb)[:, 0] for rgb in batches])


def find_error_minimizing(
    thumbnails: Thumbnails, near_duplicates: NearDuplicates, has_pattern: Array
) -> Array:
    """Only where a class shares something: alone, it takes gaudy backgrounds for poison."""
    logits, telling_classes = _logits(thumbnails.images), 0
    for _, rows in thumbnails.classes():
        if near_duplicates.is_widespread(sure := rows[logits[rows] > SURE], len(rows)):
            chosen = subsample(sure, REFERENCES)
            telling_classes += mean_agreement(thumbnails.images, chosen, near_duplicates) > SHARED
    is_suspected = np.isin(thumbnails.ids, thumbnails.ids[has_pattern])
    flags: Array = (logits > LIKELY) & (is_suspected | (telling_classes >= SPREADING_CLASSES))
    return flags

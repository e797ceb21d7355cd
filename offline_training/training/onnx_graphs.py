"""Exports each trained network in every precision, calibrated on its training data."""

from collections.abc import Sequence
from itertools import starmap

import cv2
import numpy as np
from torch import nn

from offline_training.data.synthesis.framing import CROP_PX
from offline_training.data.synthesis.patches import Scene, pick
from offline_training.models.export import (
    COARSE,
    export_crop_network,
    export_locator,
    export_packed_locator,
)
from offline_training.models.guard_networks import WINDOW_PX, GuardPair
from offline_training.models.networks import Locator
from offline_training.models.quantisation import (
    classifier_in_uint8,
    convert_precisions,
    for_tensor_cores,
    locator_in_uint8,
)
from offline_training.training.bundling import Models
from offline_training.training.loop import Task
from tsr_perception.backends.base import PIXELS_A_PACK
from tsr_perception.backends.cpu import locator_input, packed_input
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.stages.cropping import to_batch

CALIBRATION_FRAMES = 32
CALIBRATION_BATCHES = 8
UINT8_RANGES = 64  # A layer's range is the mean of this many, each from a part of the crops.


def _with_close_up(scene: Scene) -> Image:
    """Near signs are rare, and ranges calibrated without any would clip them in the coarse pass."""
    size = scene.image.shape[1::-1]
    centre = geometry.centres(scene.boxes[0]).tolist()
    part = cv2.getRectSubPix(scene.image, [max(1, side // COARSE) for side in size], centre)
    return np.vstack([scene.image, cv2.resize(part, size)])


def locator_graphs(locator: Locator, scenes: Sequence[Scene], seed: int) -> dict[str, bytes]:
    rng, with_signs = np.random.default_rng(seed), [scene for scene in scenes if scene.labels]
    frames = [_with_close_up(pick(rng, with_signs)) for _ in range(CALIBRATION_FRAMES)]
    views = [(frame, (0, 0, frame.shape[1], frame.shape[0])) for frame in frames]
    packed, inputs = (
        export_packed_locator(locator),
        [packed_input(*x, PIXELS_A_PACK) for x in views],
    )
    return {
        **convert_precisions(export_locator(locator), starmap(locator_input, views)),
        **for_tensor_cores(packed, inputs),
        "uint8": locator_in_uint8(packed, inputs),
    }


def _samples(task: Task, side_px: int, seed: int) -> list[Array]:
    rng = np.random.default_rng(seed)
    return [to_batch(list(task.batch(rng)[0]), side_px) for _ in range(CALIBRATION_BATCHES)]


def classifier_graphs(classifier: nn.Module, task: Task, seed: int) -> dict[str, bytes]:
    model, samples = export_crop_network(classifier, CROP_PX), _samples(task, CROP_PX, seed)
    parts = np.array_split(np.concatenate(samples), UINT8_RANGES)
    return convert_precisions(model, samples) | {"uint8": classifier_in_uint8(model, parts)}


def guard_graphs(pair: GuardPair, task: Task, seed: int) -> Models:
    networks = {"hardened": pair.hardened, "tamper": pair.detector}
    # One crop at a time gives tighter INT8 ranges, so that fewer verdicts change at a threshold.
    singly = np.concatenate(_samples(task, WINDOW_PX, seed))[:, None]
    return {
        name: convert_precisions(export_crop_network(network, WINDOW_PX), singly)
        for name, network in networks.items()
    }

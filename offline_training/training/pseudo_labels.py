"""Pseudo-labelling: estimates a box and a single label for loosely annotated crops."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from offline_training.data.dataset import LOOSE_MARGIN
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.framing import CROP_PX, warp
from offline_training.data.synthesis.patches import Patch, Rng, pick
from offline_training.data.training_data import TrainingData
from offline_training.models.networks import predict
from offline_training.training.loop import Step
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.stages.classification import softmax

CROPS_A_BATCH = 96
TYPICAL_BOX = np.repeat([LOOSE_MARGIN, 1 - LOOSE_MARGIN], 2)
BOX_UNIT = 0.05  # Of the network's outputs, in such shares.
WIDEST_MARGIN = 0.42
# A crop is dropped as mislabelled if its labels are less likely than this, and another is sure.
UNLIKELY, SURE = 0.01, 0.8
# Nearly every zone is a 30, but all three are drawn equally often.
PRIORS = dict.fromkeys(("zone_10", "zone_20", "end_zone_10", "end_zone_20"), 0.06)


class BoxTask:
    """Box regression, on loose crops of the signs whose boxes are known."""

    loading_share, max_effort = 0.1, 2

    def __init__(self, training_data: TrainingData) -> None:
        boxed = [patch for patch in training_data.real.patches if not patch.is_loose]
        others = [patch for patch in training_data.unknown.drawn if patch.label]
        self._pools = [pool for pool in (boxed, others, *[training_data.drawn] * 4) if pool]

    def _example(self, rng: Rng) -> tuple[Image, Array]:
        patch = pick(rng, pick(rng, self._pools))
        longest = geometry.sizes(patch.box).max()
        room = min(max(patch.image.shape) / longest / 2 - 0.45, WIDEST_MARGIN)
        extent = longest * (1 + 2 * rng.uniform(-0.02, room)) * np.exp(rng.normal(0, 0.06, 2))
        centre = geometry.centres(patch.box) + extent * rng.normal(0, 0.045, 2)
        crop = cameras.other_camera(rng, warp(patch, centre, np.diag(extent), CROP_PX), blur_px=1.4)
        shares = (patch.box - np.tile(centre, 2)) / np.tile(extent, 2) + 0.5
        return crop, ((shares - TYPICAL_BOX) / BOX_UNIT).astype(np.float32)

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        examples = (self._example(rng) for _ in range(CROPS_A_BATCH))
        return tuple(map(np.stack, zip(*examples, strict=True)))

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        return nn.functional.smooth_l1_loss(step.network(images), targets[0], beta=0.3)


def loose_patches(training_data: TrainingData) -> list[Patch]:
    return [patch for patch in training_data.real.patches if patch.is_loose]


def _with_loose(training_data: TrainingData, loose: Sequence[Patch]) -> TrainingData:
    rest = [patch for patch in training_data.real.patches if not patch.is_loose]
    return replace(training_data, real=replace(training_data.real, patches=[*rest, *loose]))


def with_boxes(training_data: TrainingData, regressor: nn.Module) -> TrainingData:
    loose = loose_patches(training_data)
    shares = TYPICAL_BOX + BOX_UNIT * predict(regressor, [patch.image for patch in loose])
    shares = shares.clip((0, 0, 0.55, 0.55), (0.45, 0.45, 1, 1))
    pairs = zip(loose, shares, strict=True)
    return _with_loose(
        training_data, [replace(x, box=box * (x.image.shape[1::-1] * 2)) for x, box in pairs]
    )


def with_single_labels(training_data: TrainingData, classifier: nn.Module) -> TrainingData:
    loose, kept = loose_patches(training_data), []
    probabilities = softmax(predict(classifier, [patch.image for patch in loose]))
    for patch, row in zip(loose, probabilities, strict=True):
        own = {x: row[training_data.labels.index(x)] for x in (patch.label, *patch.others) if x}
        if sum(own.values()) >= UNLIKELY or row.max() < SURE:
            label = max(own, key=lambda x: own[x] * PRIORS.get(x, 1))
            kept.append(replace(patch, label=label, others=()))
    return _with_loose(training_data, kept)

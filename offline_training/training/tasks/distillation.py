"""Learning without forgetting: learns new photographs, and copies the old network elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Patch, Pictures, Rng
from offline_training.data.synthesis.unknown_signs import UnknownSigns
from offline_training.data.training_data import TrainingData
from offline_training.models.devices import autocast, get_constant
from offline_training.models.guard_networks import WINDOW_PX, GuardPair
from offline_training.training.crop_sampling import CropMix, CropSampler
from offline_training.training.loop import Step
from offline_training.training.tasks.classifier import log_right
from offline_training.training.tasks.hardened import quick_attack, with_low_ranks
from tsr_perception.common.arrays import Array
from tsr_perception.guard import purify

PHOTOGRAPHS, RESTAMPED, REPLAYED = 40, 16, 48
NEW_MIX = CropMix(1, 0, 0, 0, 0, 0, balance=0.3, box_jitter=0.8)
# Its "photographs" are the pictures that inversion gave.
REPLAY_MIX = CropMix(
    photographs=0.4, drawn=0.25, out_of_distribution=0.25, mistakes=0, located=0, scenery=0.05,
    balance=1, box_jitter=0.8,
)  # fmt: skip
STARTING_BATCHES = 8
_ROWS = range(PHOTOGRAPHS + RESTAMPED + REPLAYED)
ATTACKED_ROWS, STICKERED_SHARE = tuple(_ROWS[1::3]), 0.4
IS_CLEAN_PHOTOGRAPH = tuple(row < PHOTOGRAPHS and row not in ATTACKED_ROWS for row in _ROWS)
COPYING_WEIGHT, COPYING_ON_NEW = 0.8, 0.05
# In logits. The replayed pictures are few, so a new class must stay well clear of them.
CLEARANCE, CLEARANCE_WEIGHT = 2.0, 0.5
RESTAMPED_WEIGHT = 0.4  # These differ from a new class in its pictogram alone.


class DistillationTask:
    """For the classifier, or for a `GuardPair`, whose last output is its tamper detector's."""

    loading_share, max_effort = 0.1, 1

    def __init__(
        self,
        training_data: TrainingData,
        recalled: list[Patch],
        teacher: nn.Module,
        old_labels: Sequence[str],
    ) -> None:
        labels, scenes = training_data.labels, training_data.real.scenes
        photographs = replace(training_data, unknown=UnknownSigns())
        # Replay only copies the old network, so it could teach nothing about lookalikes.
        unknown = training_data.unknown._replace(lookalikes=())
        restamped = replace(photographs, real=Pictures(list(unknown.restamped) or recalled))
        replay = replace(
            training_data, real=Pictures(recalled, scenes), unknown=unknown._replace(restamped=())
        )
        self._sources = [CropSampler(photographs, [], NEW_MIX)] * PHOTOGRAPHS
        self._sources += [CropSampler(restamped, [], NEW_MIX)] * RESTAMPED
        self._sources += [CropSampler(replay, [], REPLAY_MIX)] * REPLAYED
        self._teacher, self._is_pair = teacher, isinstance(teacher, GuardPair)
        self._classes = len(labels) + 1
        self._old = [*map(labels.index, old_labels), len(labels)]
        self._new = sorted(set(range(self._classes)) - set(self._old))

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        crops, is_possible = [], np.zeros((len(self._sources), self._classes), bool)
        for row, source in enumerate(self._sources):
            crop, ids = source.draw(rng)
            crops.append(cameras.other_camera(rng, crop, 1.0) if rng.random() < 0.3 else crop)
            is_possible[row, ids] = True
        if not self._is_pair:
            return np.stack(crops), is_possible
        windows = purify.window(np.stack(crops).transpose(0, 3, 1, 2), WINDOW_PX)
        return with_low_ranks(rng, list(windows.transpose(0, 2, 3, 1))), is_possible

    @torch.no_grad()
    def start_new_classes(self, student: nn.Module, rng: Rng) -> None:
        """Each starts as what the old network takes it for, and so takes nothing from the rest."""
        batches = [self.batch(rng) for _ in range(STARTING_BATCHES)]
        images, is_possible = (
            torch.from_numpy(np.concatenate([part[:PHOTOGRAPHS] for part in parts]))
            for parts in zip(*batches, strict=True)
        )
        read = self._teacher(images.permute(0, 3, 1, 2) / 255)[:, : len(self._old)].softmax(1)
        shares = functional.normalize((is_possible[:, self._new].T.float() @ read) ** 2 + 1e-6, 1)
        (head,) = (module for module in student.modules() if isinstance(module, nn.Linear))
        for values in (head.weight, head.bias):
            values[self._new] = shares @ values[self._old]

    def _attack(self, step: Step, images: Tensor, truth: Tensor) -> Tensor:
        """Return `images` with noise or stickers on ATTACKED_ROWS, so that robustness is copied."""
        hardened = autocast(step.model.get_submodule("hardened"), images.device)
        rows = get_constant(ATTACKED_ROWS, images.device)
        rows = rows[torch.rand(len(rows), device=images.device).argsort()]
        stickered = round(STICKERED_SHARE * len(rows))
        attacked = quick_attack(hardened, images[rows], truth[rows], stickered, 2)
        return images.index_copy(0, rows, attacked)

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        (is_possible,), device = targets, images.device
        if self._is_pair:
            images = self._attack(step, images, is_possible.int().argmax(1))
        with torch.no_grad():
            taught = autocast(self._teacher.to(device), device)(images)
        outputs = step.network(images)
        logits, old_count = outputs[:, : self._classes], len(self._old)
        old_logits = logits.index_select(1, get_constant(tuple(self._old), device))
        right = log_right(logits.log_softmax(1), is_possible)
        drift = old_logits - taught[:, :old_count]
        # Most of the weight goes to the labels that the old network found likely.
        weights = (taught[:, :old_count] / 3).softmax(1)
        drift = (weights * (drift - (weights * drift).sum(1, keepdim=True)).square()).sum(1)
        copying = drift[PHOTOGRAPHS:].mean() + COPYING_ON_NEW * drift[:PHOTOGRAPHS].mean()
        loss = COPYING_WEIGHT * copying - right[:PHOTOGRAPHS].mean()
        if self._new:
            new_logits = logits.index_select(1, get_constant(tuple(self._new), device))
            lead = new_logits.logsumexp(1) - old_logits.logsumexp(1)
            leads = functional.softplus(lead[PHOTOGRAPHS:] + CLEARANCE)
            loss += CLEARANCE_WEIGHT * leads[RESTAMPED:].mean()
            loss += RESTAMPED_WEIGHT * leads[:RESTAMPED].mean()
        if self._is_pair:
            is_clean, alarms = get_constant(IS_CLEAN_PHOTOGRAPH, device), outputs[:, -1]
            loss += (alarms.relu() * is_clean).sum() / is_clean.sum()
            errors = (alarms - taught[:, -1]).square()
            loss += COPYING_WEIGHT * (errors * ~is_clean).sum() / (~is_clean).sum()
        return loss

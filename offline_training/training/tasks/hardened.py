"""Adversarial training of the hardened classifier, on noise, stickers and shadows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks import occlusions, pgd
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Rng
from offline_training.data.training_data import TrainingData
from offline_training.models.devices import Forward
from offline_training.models.guard_networks import WINDOW_PX
from offline_training.training.crop_sampling import CropMix, CropSampler
from offline_training.training.loop import Step
from offline_training.training.mining import MinedBox
from tsr_perception.common.arrays import Array, Image
from tsr_perception.guard import purify
from tsr_perception.stages.cropping import to_batch

# Tidier than the classifier's: under attack, a small network has little capacity to spare.
MIX = CropMix(
    photographs=0.64, drawn=0.26, out_of_distribution=0.03, mistakes=0.025, located=0.02,
    scenery=0.01, balance=0.7, box_jitter=0.6,
)  # fmt: skip
CLEAN, SHADOWED, STICKERED, PERTURBED = 36, 8, 20, 64
LOW_RANK_EVERY = 8
SHADOW_TRIES = 4
MAX_ATTACK_STEPS = 5
CLEAN_WEIGHT = 0.45  # The surer it is of clean signs, the higher the bar that an attack must clear.
EASING_IN = 0.05


def draw_window(rng: Rng, source: CropSampler, other_camera: float) -> tuple[Image, int]:
    crop, (class_id, *_) = source.draw(rng)
    if rng.random() < other_camera:
        crop = cameras.other_camera(rng, crop, blur_px=1.0)
    return purify.window(crop.transpose(2, 0, 1), WINDOW_PX).transpose(1, 2, 0), class_id


def with_low_ranks(rng: Rng, windows: Sequence[Image]) -> Array:
    images = np.stack(windows)
    some = to_batch(windows[::LOW_RANK_EVERY], WINDOW_PX)
    low_rank = purify.truncated_svd(some, [int(rng.integers(8, 19))])[:, 0]
    images[::LOW_RANK_EVERY] = np.rint(255 * low_rank.clip(0, 1)).transpose(0, 2, 3, 1)
    return images


def count_attack_steps(effort: int) -> int:
    """Return the length of a training attack. A network would learn to blunt a single step."""
    return min(effort + 1, MAX_ATTACK_STEPS)


def quick_attack(
    network: Forward,
    bare: Tensor,
    truth: Tensor,
    stickered: int,
    steps: int,
    class_count: int | None = None,
    strength: Tensor | float = 1,
) -> Tensor:
    """Return `bare` attacked towards wrong labels among the first `class_count`.

    The first `stickered` windows get stickers, and the rest noise.
    """
    aims: list[Tensor] = []

    def gain(windows: Tensor) -> Tensor:
        logits = network(windows)
        aims[:] = aims or [pgd.sample_targets(logits, truth, class_count)]
        return pgd.log_odds(logits, aims[0])

    bounds, start = pgd.training_bounds(bare, stickered, strength)
    return pgd.ascend(start, bounds, gain, steps)


class HardenedTask:
    loading_share, max_effort = 0.1, 64

    def __init__(self, training_data: TrainingData, finds: Sequence[MinedBox]) -> None:
        self._source = CropSampler(training_data, finds, MIX)

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        count = CLEAN + SHADOWED + STICKERED + PERTURBED
        crops, ids = zip(*(draw_window(rng, self._source, 0.3) for _ in range(count)), strict=True)
        return with_low_ranks(rng, crops), np.array(ids)

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        parts = [step.effort * count for count in (CLEAN, SHADOWED, STICKERED + PERTURBED)]
        clean, lit, bare = torch.split(images, parts)
        _, lit_truth, bare_truth = torch.split(targets[0], parts)

        def doubt(windows: Tensor) -> Tensor:
            return -pgd.log_odds(step.network(windows), lit_truth)

        shaded = occlusions.worst_shadows(lit, pgd.typical_face(lit), doubt, SHADOW_TRIES)
        stickered, steps = step.effort * STICKERED, count_attack_steps(step.effort)
        strength = (step.progress / EASING_IN).clamp(max=1)
        attacked = quick_attack(step.network, bare, bare_truth, stickered, steps, None, strength)
        logits = step.network(torch.cat([clean, shaded, attacked]))
        losses = functional.cross_entropy(logits, targets[0], reduction="none")
        return torch.lerp(losses[len(clean) :].mean(), losses[: len(clean)].mean(), CLEAN_WEIGHT)

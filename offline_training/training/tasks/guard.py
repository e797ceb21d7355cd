"""Joint adversarial training of the hardened classifier and the tamper detector."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks import occlusions, pgd
from offline_training.attacks.sticker_chains import VISIT_COUNT, StickerChains
from offline_training.data.catalogue import trustable
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Rng, log_uniform, to_levels
from offline_training.data.training_data import TrainingData
from offline_training.models.devices import Forward, autocast, get_constant
from offline_training.models.guard_networks import WINDOW_PX
from offline_training.training.crop_sampling import CropSampler
from offline_training.training.loop import Step
from offline_training.training.mining import MinedBox
from offline_training.training.selective_loss import SURE, selective_losses, wrong_log_odds
from offline_training.training.tasks.hardened import (
    MIX,
    count_attack_steps,
    draw_window,
    quick_attack,
    with_low_ranks,
)
from tsr_perception.bundle.labels import meaning
from tsr_perception.common.arrays import Array, Image

# The rows of a unit batch. Each new sticker is trained on VISIT_COUNT times.
CLEAN_COUNT, NOISE_COUNT, SHADOW_COUNT, NEW_STICKER_COUNT = 56, 40, 8, 4
SHARP_COUNT = 14  # For the detector alone. A vehicle's own camera gives its likeliest false alarms.
SHADOW_QUERIES = 6
# Non-signs are not attacked: the locator and the plain classifier reject them, and hardening the
# guard against them would cost capacity that the signs need.
ATTACKED_MIX = MIX._replace(out_of_distribution=0.005, mistakes=0, scenery=0)
LOSS_WEIGHTS = 0.53, 0.27, 0.06, 0.14  # Of clean crops, noise, shadows and stickers.
CRITICAL_WEIGHT = 2.0
# The detector's rows of a unit batch: clean crops, and the most harmful noise and stickers.
DETECTOR_CLEAN_COUNT, DETECTOR_NOISE_COUNT, DETECTOR_STICKER_COUNT = 22, 5, 20
FALSE_ALARM_WEIGHT = 2.0
FALSE_ALARM_RATE = 0.015  # Stealthy stickers aim under the logit that this many clean crops exceed.


def _add_grain(rng: Rng, window: Image) -> Image:
    """Stored training images are smoother than a camera's, and a camera's must pass as clean."""
    side = int(rng.integers(WINDOW_PX // 2, WINDOW_PX + 1))
    grain = rng.normal(0, log_uniform(rng, 0.3, 2), (side, side, 3)).astype(np.float32)
    detail = cv2.subtract(window, cv2.blur(window, (3, 3)), dtype=cv2.CV_32F)
    fringes = detail * rng.uniform(0, 0.6) * (1 + rng.normal(0, 0.7, 3))
    grainy = window + cv2.resize(grain, window.shape[:2]) + fringes
    return to_levels(grainy)


class GuardTask:
    loading_share, max_effort = 0.1, 64

    def __init__(self, training_data: TrainingData, finds: Sequence[MinedBox]) -> None:
        attacked_count, labels = (
            NOISE_COUNT + SHADOW_COUNT + NEW_STICKER_COUNT,
            training_data.labels,
        )
        self._samplers = [CropSampler(training_data, finds, MIX)] * CLEAN_COUNT
        self._samplers += [CropSampler(training_data, finds, ATTACKED_MIX)] * attacked_count
        self._trustable = trustable(labels)
        self._class_weights = (
            *(CRITICAL_WEIGHT if meaning(label).safety_critical else 1.0 for label in labels),
            1.0,
        )
        self._stickers = StickerChains(self._trustable, SURE)
        self._alarm_logit = torch.zeros(())

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        crops, ids = zip(*(draw_window(rng, x, 0.35) for x in self._samplers), strict=True)
        grainy = [_add_grain(rng, crop) if rng.random() < 0.25 else crop for crop in crops]
        sharp = [cameras.machine_camera(rng, crop) for crop in crops[-SHARP_COUNT:]]
        return with_low_ranks(rng, grainy), np.array(ids), np.stack(sharp)

    def _compute_detector_loss(
        self, detector: Forward, clean: Tensor, tampered: Tensor, harm: Tensor
    ) -> Tensor:
        """Return the detector's loss, in which each tampered crop has the weight `harm`."""
        logits = detector(torch.cat([clean, tampered]))[:, 0]
        clean_logits, tampered_logits = logits[: len(clean)], logits[len(clean) :]
        highest = clean_logits.detach().topk(int(FALSE_ALARM_RATE * len(clean)) + 1).values
        self._alarm_logit.lerp_(highest[-1], 0.05)
        missed = (harm * functional.softplus(-tampered_logits)).sum() / (harm.sum() + 1)
        return missed + FALSE_ALARM_WEIGHT * functional.softplus(clean_logits).mean()

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        (truth, sharp), effort, device = targets, step.effort, images.device
        hardened, detector = (
            autocast(step.model.get_submodule(name), device) for name in ("hardened", "detector")
        )
        self._alarm_logit = self._alarm_logit.to(device)
        counts = [effort * n for n in (CLEAN_COUNT, NOISE_COUNT, SHADOW_COUNT, NEW_STICKER_COUNT)]
        clean, noisy, shaded, stickered = torch.split(images, counts)
        clean_truth, noise_truth, shadow_truth, sticker_truth = torch.split(truth, counts)

        def compute_shadow_harm(windows: Tensor) -> Tensor:
            return wrong_log_odds(hardened(windows), shadow_truth, self._trustable)

        attack_steps, face = count_attack_steps(effort), pgd.typical_face(shaded)
        noisy = quick_attack(hardened, noisy, noise_truth, 0, attack_steps, self._trustable)
        shaded = occlusions.worst_shadows(shaded, face, compute_shadow_harm, SHADOW_QUERIES)
        stickered, sticker_truth = self._stickers.advance(
            stickered, sticker_truth, hardened, detector, self._alarm_logit, attack_steps + 1
        )
        counts[-1] *= VISIT_COUNT
        truth = torch.cat([clean_truth, noise_truth, shadow_truth, sticker_truth])
        logits = hardened(torch.cat([clean, noisy, shaded, stickered]))
        losses = selective_losses(logits, truth, len(clean), self._trustable)
        clean_losses, *attacked_losses = torch.split(losses, counts)
        weights = get_constant(self._class_weights, device)[clean_truth]
        means = (clean_losses * weights).sum() / weights.sum(), *map(torch.mean, attacked_losses)

        harm = wrong_log_odds(logits.detach(), truth, self._trustable)
        _, noise_harm, _, sticker_harm = torch.split(harm, counts)
        worst_noise = noise_harm.topk(effort * DETECTOR_NOISE_COUNT)
        worst_stickers = sticker_harm.topk(effort * DETECTOR_STICKER_COUNT)
        honest = (
            clean[: effort * DETECTOR_CLEAN_COUNT],
            pgd.random_shadows(clean[-3 * effort :]),
            sharp.permute(0, 3, 1, 2) / 255,
        )
        detection = self._compute_detector_loss(
            detector,
            torch.cat(honest),
            torch.cat([noisy[worst_noise.indices], stickered[worst_stickers.indices]]),
            # A sticker counts from a lower confidence on, since a longer attack would raise it.
            torch.cat([worst_noise.values, worst_stickers.values + 3]).sigmoid(),
        )
        return (torch.stack(means) * get_constant(LOSS_WEIGHTS, device)).sum() + detection

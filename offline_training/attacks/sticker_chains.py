"""Long sticker attacks for training, spread over several steps so that each step is cheap."""

from typing import NamedTuple

import torch
from torch import Tensor

from offline_training.attacks import descent, pgd
from offline_training.attacks.bounds import Bounds, gradient_of, sign_white, sticker_bounds
from offline_training.models.devices import Forward

VISIT_COUNT = 6  # The training steps in which one sticker is optimised, and trained on.
# The steps between two visits, so that a sticker is not tuned to one state of the networks.
VISIT_INTERVAL = 24
STEALTHY_PROBABILITY = 0.5  # These stickers also evade the tamper detector.


class _Attacks(NamedTuple):
    """The state of a batch of attacks, with one row for each."""

    pixels: Tensor
    momentum: Tensor
    low: Tensor
    high: Tensor
    reach: Tensor
    truth: Tensor
    targets: Tensor
    is_stealthy: Tensor
    is_smooth: Tensor


class StickerChains:
    """Unfinished attacks, in static buffers. They are not checkpointed."""

    def __init__(self, trustable_count: int, target_log_odds: float) -> None:
        self._trustable_count, self._target_log_odds = trustable_count, target_log_odds
        self._buffers: list[Tensor] = []

    def _start_attacks(self, windows: Tensor, truth: Tensor, hardened: Forward) -> _Attacks:
        with torch.no_grad():
            targets = pgd.sample_targets(hardened(windows), truth, self._trustable_count)
        low, high, reach = sticker_bounds(
            windows, pgd.typical_face(windows), None, lambda x: pgd.log_odds(hardened(x), targets)
        )
        reach = reach * sign_white(windows) * pgd.uniform_per_image(windows, -0.7, 0.6).exp()
        is_stealthy = pgd.uniform_per_image(windows, 0, 1).flatten() < STEALTHY_PROBABILITY
        is_smooth = pgd.uniform_per_image(windows, 0, 1) < 0.5
        momentum = torch.zeros_like(windows)
        return _Attacks(windows, momentum, low, high, reach, truth, targets, is_stealthy, is_smooth)

    def advance(
        self,
        windows: Tensor,
        truth: Tensor,
        hardened: Forward,
        detector: Forward,
        alarm_logit: Tensor,
        step_count: int,
    ) -> tuple[Tensor, Tensor]:
        """Start attacks on `windows`, and continue the stored ones that are due.

        Return VISIT_COUNT times as many stickered windows, the newest first, and their labels.
        """
        new, count = self._start_attacks(windows, truth, hardened), len(windows)
        if not self._buffers:
            repeats = VISIT_INTERVAL, VISIT_COUNT - 1
            self._buffers = [x.repeat(*repeats, *[1] * (x.ndim - 1)) for x in new]
            self._index = truth.new_zeros(1)
        stored = (buffer.index_select(0, self._index)[0] for buffer in self._buffers)
        attacks = _Attacks._make(map(torch.cat, zip(new, stored, strict=True)))
        visits = (torch.arange(VISIT_COUNT * count, device=windows.device) // count).view(
            -1, 1, 1, 1
        )
        max_tamper = torch.where(attacks.is_stealthy, alarm_logit, 100.0)

        def compute_loss(pixels: Tensor) -> Tensor:
            """Return a smooth maximum of the margins by which the two checks are failed."""
            deficit = self._target_log_odds - pgd.log_odds(hardened(pixels), attacks.targets)
            return torch.logaddexp(2 * deficit, 3 * (detector(pixels)[:, 0] - max_tamper))

        pixels, momentum = attacks.pixels, attacks.momentum
        bounds = Bounds(attacks.low, attacks.high, attacks.reach)
        for index in range(step_count):
            progress = (visits + index / step_count) / VISIT_COUNT
            gradient = gradient_of(compute_loss, pixels)
            is_smoothed = attacks.is_smooth & (progress < descent.SMOOTHED_FRACTION)
            gradient = torch.where(is_smoothed, descent.smooth_gradient(gradient), gradient)
            pixels, momentum = descent.take_step(pixels, momentum, gradient, bounds, progress)
        attacks = attacks._replace(pixels=pixels, momentum=momentum)
        for buffer, part in zip(self._buffers, attacks, strict=True):
            buffer.index_copy_(0, self._index, part[None, :-count])
        self._index.add_(1).remainder_(VISIT_INTERVAL)
        return pixels, attacks.truth

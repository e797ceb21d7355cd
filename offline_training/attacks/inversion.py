"""Model inversion: pictures of a bundle's classes, made from its networks alone.

They stand in for the data that it was trained on. A hardened network's look much like the signs.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks.onnx_to_torch import differentiable
from offline_training.attacks.pgd import log_odds, sample_targets
from offline_training.data.synthesis.patches import Patch, to_levels
from offline_training.models.devices import flush_denormals
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.arrays import Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.guard import purify
from tsr_perception.stages.cropping import to_batch

STEPS, BATCH, LEARNING_RATE = 40, 144, 0.12
SURE = (3.0, 8.0)  # The log odds to reach. A real sign's vary as much.
SHIFT_PX, TEMPERATURE = 2, 1.5
SMOOTHNESS, PLAIN_WEIGHT = 40.0, 0.3
MORE_OTHER_SIGNS = 16  # That one class holds many kinds of sign.


def _change(colour: Tensor, brightness: Tensor, side_px: int) -> Tensor:
    """Colour is coarser than brightness, as in a photograph."""
    parts = [functional.interpolate(x, side_px, mode="bilinear") for x in (colour, brightness)]
    return parts[0] + parts[1]


def _shifted(pictures: Tensor) -> Tensor:
    """A picture that works only in one place would be adversarial noise, and no sign."""
    x, y = torch.randint(-SHIFT_PX, SHIFT_PX + 1, (2,)).tolist()
    return functional.pad(pictures, (x, -x, y, -y), "replicate")


class Inverter:
    def __init__(self, bundle: Bundle, seed: int, device: torch.device) -> None:
        torch.manual_seed(seed)
        self._labels, self._guard = bundle.labels, bundle.manifest.guard
        self._preprocessing = bundle.manifest.preprocessing
        self._plain = differentiable(bundle.models["classifier"]["fp32"], device)
        self._hardened = self._guard and differentiable(bundle.models["hardened"]["fp32"], device)

    def _steering(self, crops: Tensor) -> Tensor:
        if self._guard and self._hardened:
            return self._hardened(purify.window(crops, self._guard.window_px))
        return self._plain(crops)

    def _descend(self, starts: Tensor, aims: Tensor) -> Tensor:
        count, side_px, base = len(aims), starts.shape[-1], starts.logit(0.01)
        colour = torch.zeros(count, 3, *[side_px // 3] * 2, requires_grad=True)
        brightness = torch.zeros(count, 1, *[2 * side_px // 3] * 2, requires_grad=True)
        optimiser = torch.optim.Adam([colour, brightness])
        goals = torch.empty(count).uniform_(*SURE)
        for step in range(STEPS):
            pictures = (base + _change(colour, brightness, side_px)).sigmoid()
            crops, steps = _shifted(pictures), ((pictures - starts).diff(dim=x) for x in (2, 3))
            loss = functional.softplus(goals - log_odds(self._steering(crops), aims))
            loss += SMOOTHNESS * sum(x.abs().mean((1, 2, 3)) for x in steps)
            if step >= STEPS / 2:  # Any earlier, the plain classifier would be content with noise.
                odds = log_odds(self._plain(crops), aims)
                loss += PLAIN_WEIGHT * functional.softplus(SURE[0] - odds)
            optimiser.zero_grad()
            torch.autograd.backward(loss.sum())
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
            optimiser.step()
        return pictures.detach()

    @flush_denormals()
    def _patches(self, starts: Tensor, aims: Tensor) -> list[Patch]:
        batches = list(zip(torch.split(starts, BATCH), torch.split(aims, BATCH), strict=True))
        made = [self._descend(*x) for x in progress_bar(batches, "recalling signs", unit="batch")]
        images = to_levels(255 * torch.cat(made).permute(0, 2, 3, 1).contiguous().numpy())
        margin = self._preprocessing.crop_margin
        box = (
            starts.shape[-1] * np.array([margin, margin, 1 + margin, 1 + margin]) / (1 + 2 * margin)
        )
        return [Patch(x, box, self._labels[aim]) for x, aim in zip(images, aims, strict=True)]

    def recall(self, each: int) -> list[Patch]:
        """`each` pictures of every class."""
        more = [MORE_OTHER_SIGNS if label == OTHER_SIGN else 1 for label in self._labels]
        aims = torch.repeat_interleave(each * torch.tensor(more))
        clouds = (0.3 * torch.randn(len(aims), 3, 4, 4)).sigmoid()
        side_px = self._preprocessing.crop_px
        return self._patches(functional.interpolate(clouds, side_px, mode="bilinear"), aims)

    def repaint(self, crops: Sequence[Image]) -> list[Patch]:
        """Each photograph, turned into a class that is like it but is not what it is read as."""
        starts = torch.from_numpy(to_batch(crops, self._preprocessing.crop_px))
        with torch.no_grad():
            logits = self._steering(starts)[:, : len(self._labels)]
        aims = sample_targets(logits / TEMPERATURE, logits.argmax(1))
        return self._patches(starts, aims)

"""The architectures of the hardened classifier and the tamper detector."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.models.contrast import level_and_contrast, normalised

WINDOW_PX = 36
EDGE_WIDTH = 2
UNLIKENESS = 0.1  # Of a weight's spread. Without it, two copies of a channel would stay alike.
RIM_PX = 4
FAINTEST_CONTRAST = 0.02  # Five grey levels.


def convolve_packed(stem: nn.Conv2d, images: Tensor) -> Tensor:
    """Return `stem(images)`, for a 4 x 4 kernel of stride 2 on 3 channels.

    It is computed as a 2 x 2 kernel on 16 channels, which cuDNN runs on tensor cores.
    """
    packed = functional.pixel_unshuffle(functional.pad(images, (1, 1, 1, 1, 0, 1)), 2)
    weight = functional.pixel_unshuffle(functional.pad(stem.weight, (0, 0, 0, 0, 0, 1)), 2)
    return functional.conv2d(
        packed.contiguous(memory_format=torch.channels_last), weight, stem.bias
    )


class _Layer(nn.Module):
    """No batch norm, whose statistics differ between clean and attacked crops."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self._is_residual = inputs == outputs
        self.conv = nn.Conv2d(inputs, outputs, kernel, 1 if self._is_residual else 2, 1)
        assert self.conv.bias is not None
        nn.init.kaiming_normal_(self.conv.weight)
        nn.init.zeros_(self.conv.bias)
        self.conv.weight.data *= 0.3 if self._is_residual else 1

    def forward(self, features: Tensor) -> Tensor:
        is_stem = self.conv.kernel_size[0] == 4
        sums = (
            convolve_packed(self.conv, features)
            if is_stem and features.is_cuda
            else self.conv(features)
        )
        return functional.silu(sums + features if self._is_residual else sums)


class HardenedClassifier(nn.Module):
    """A second classifier, less accurate and harder to fool. Its last logit is "none of these"."""

    def __init__(self, labels: int, width: int = 1) -> None:
        super().__init__()
        self.labels, self.width = labels, width
        self.limit = 5.0  # On each value, in units of the contrast.
        widths = [width * channels for channels in (32, 32, 64, 64, 64, 128, 128, 96)]
        self.body = nn.Sequential(_Layer(3, widths[0], kernel=4), *map(_Layer, widths, widths[1:]))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(widths[-1] * 9, labels + 1))

    def forward(self, windows: Tensor) -> Tensor:
        """`windows`: n x 3 x 36 x 36 in [0, 1]."""
        level, contrast = level_and_contrast(windows, RIM_PX)
        evened = normalised(windows, level, contrast, FAINTEST_CONTRAST, self.limit)
        logits: Tensor = self.head(self.body(evened))
        return logits


class TamperDetector(nn.Module):
    """The logit that a window was tampered with: about that of its oddest 12 px spot.

    Each spot is judged alone, so nothing painted elsewhere can make up for it.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = _Layer(channels, channels), _Layer(channels, channels)
        self.body = nn.Sequential(_Layer(3, channels, kernel=4), *inner)
        # What is odd depends on the place, and on how bright and sharp the whole picture is.
        self.place = nn.Parameter(torch.zeros(1, channels, WINDOW_PX // 2, WINDOW_PX // 2))
        self.context = nn.Conv2d(3, channels, 1)
        self.oddness = nn.Conv2d(channels, 1, 1)

    def forward(self, windows: Tensor) -> Tensor:
        level, contrast = level_and_contrast(windows, RIM_PX)
        sharpness = (windows[:, :, 1:] - windows[:, :, :-1]).abs().mean((1, 2, 3), keepdim=True)
        context = self.context((torch.cat([level, contrast, sharpness], 1) + 0.004).log() + 2.5)
        evened = normalised(windows, level, contrast, FAINTEST_CONTRAST, 5)
        features = self.body[0](evened) + (context + self.place).to(context)
        oddness = self.oddness(self.body[2](self.body[1](features))).float()
        logits: Tensor = (2 * oddness).clamp(-40, 40).exp().mean((2, 3)).log()
        return logits


class GuardPair(nn.Module):
    """The hardened classifier's logits, and then the detector's."""

    def __init__(self, hardened: HardenedClassifier) -> None:
        super().__init__()
        self.hardened, self.detector = hardened, TamperDetector(32 * hardened.width)
        hardened.limit = 2.0  # From here on, a sticker cannot outshine the sign's own paint.

    def forward(self, windows: Tensor) -> Tensor:
        return torch.cat([self.hardened(windows), self.detector(windows)], 1)

    def widened(self) -> "GuardPair":
        """A pair of the edge's width that starts out answering as this one does."""
        wide, narrow = (
            GuardPair(HardenedClassifier(self.hardened.labels, EDGE_WIDTH)),
            self.state_dict(),
        )
        for name, target in wide.state_dict().items():
            weights = narrow[name].repeat(
                [a // b for a, b in zip(target.shape, narrow[name].shape, strict=True)]
            )
            if name.endswith("weight") and weights.shape[1] > narrow[name].shape[1]:
                noise = UNLIKENESS * weights.std() * torch.randn_like(weights)
                copies = noise.unflatten(1, (EDGE_WIDTH, -1))
                weights = (
                    weights + (copies - copies.mean(1, keepdim=True)).flatten(1, 2)
                ) / EDGE_WIDTH
            target.copy_(weights)
        return wide

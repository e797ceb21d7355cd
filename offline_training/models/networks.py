"""The architectures of the locator (a centre-point detector) and the classifier."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.data.synthesis.framing import CROP_PX
from offline_training.models.contrast import level_and_contrast, normalised
from tsr_perception.common.arrays import Array, Image
from tsr_perception.stages.cropping import to_batch

LOCATOR_STRIDE = 8
TYPICAL_SIGN_PX = 32
# Inception-v4 gets 300 px, about the 299 that it was designed for.
TIMM_ENLARGEMENTS = {"resnet18": 2.0, "inception_v4": 6.25}


def _conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    padding = (kernel - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, channels: int, gap: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, 1, gap, gap, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, features: Tensor) -> Tensor:
        # In this order runtimes fuse the whole block into one convolution.
        return torch.relu(self.norm(self.conv(features)) + features)


class Locator(nn.Module):
    """For each 8 px cell: a sign centre's logit, its offset in cells, and its log size.

    A plain chain with no upsampling, so it takes a frame of any size unpadded.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 4, 4, bias=False)
        self.body = nn.Sequential(
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            _conv(16, 32, stride=2),
            _Residual(32),
            _conv(32, 48, stride=2),
            _Residual(48),
            _Residual(48, gap=2),
            _Residual(48),
        )
        self.head = nn.Conv2d(48, 5 * 4, 1)
        assert self.head.bias is not None
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        nn.init.constant_(self.head.bias[:4], -4.0)  # Nearly every cell is empty.

    @torch.no_grad()
    def scale_boxes(self, log_scales: Array) -> None:
        """By these, of the width and of the height."""
        assert self.head.bias is not None
        self.head.bias[3 * 4 :] += torch.from_numpy(log_scales.repeat(4))

    def forward(self, frames: Tensor) -> Tensor:
        """`frames`: n x 3 x height x width in [0, 1]. The root lifts signs out of deep shade."""
        return functional.pixel_shuffle(self.head(self.body(self.stem(frames.sqrt() - 0.5))), 2)


def _normalised_crops(crops: Tensor) -> Tensor:
    return normalised(crops, *level_and_contrast(crops, rim_px=8), faintest=0.008, limit=5)


def _to_eval(module: nn.Module, _: object) -> None:
    module.eval()


class Classifier(nn.Module):
    """Logits for each label and, last, for "none of these"."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv(3, 32, stride=2, kernel=4),
            _Residual(32),
            _conv(32, 64, stride=2),
            _Residual(64),
            _conv(64, 128, stride=2),
            _Residual(128),
            _conv(128, 192, stride=2),
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(192 * 9, labels + 1))

    def keep_statistics(self) -> None:
        """From here on, the batch norms use their stored statistics in training too."""
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.register_forward_pre_hook(_to_eval)

    def forward(self, crops: Tensor) -> Tensor:
        """`crops`: n x 3 x 48 x 48 in [0, 1]."""
        logits: Tensor = self.head(self.body(_normalised_crops(crops)))
        return logits


class TimmClassifier(nn.Module):
    """The same job by one of timm's networks, untrained, on crops enlarged to suit it."""

    def __init__(self, labels: int, architecture: str) -> None:
        import timm  # It takes seconds to load.

        super().__init__()
        self._enlargement = TIMM_ENLARGEMENTS[architecture]
        self.body = timm.create_model(architecture, num_classes=labels + 1)

    def forward(self, crops: Tensor) -> Tensor:
        enlarged = functional.interpolate(
            _normalised_crops(crops), None, self._enlargement, "bilinear"
        )
        logits: Tensor = self.body(enlarged)
        return logits


@torch.no_grad()
def predict(network: nn.Module, crops: Sequence[Image]) -> Array:
    batches = (to_batch(crops[at : at + 256], CROP_PX) for at in range(0, len(crops), 256))
    return np.concatenate([network(torch.from_numpy(batch)).numpy() for batch in batches])


def make_classifier(labels: int, architecture: str) -> nn.Module:
    return Classifier(labels) if architecture == "compact" else TimmClassifier(labels, architecture)

"""The paper's detector: two convolutions that tell poisoned images from clean ones."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.data.thumbnails import SIDE_PX
from offline_training.poisoning.baseline_training import SCORING_BATCH, Examples

BATCH = 64
CHANNELS = 16


class PoisonDetector(nn.Module):
    """The paper leaves the widths to a figure, so they are ours."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, CHANNELS, 3),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(CHANNELS * (SIDE_PX // 2 - 2) ** 2, 32),
            nn.ReLU(),
            nn.Linear(32, 1),
        )
        first = next(self.parameters()).data
        first -= first.mean((2, 3), keepdim=True)  # Blind to brightness, it finds faint noise soon.

    def forward(self, images: Tensor) -> Tensor:
        """Logits. `images`: n x 3 x 32 x 32, RGB in [0, 1]."""
        logits: Tensor = self.body(8 * images - 4)
        return logits

    @torch.no_grad()
    def accuracy(self, examples: Examples) -> float:
        batches = torch.split(examples.pixels, SCORING_BATCH)
        alarms = torch.cat([self(pixels / 255)[:, 0] > 0 for pixels in batches])
        return float((alarms == examples.ids).float().mean())

    def learn(self, examples: Examples, epochs: int) -> Iterator[float]:
        """Each epoch's mean loss. An example's class is 1 if it is poisoned."""
        self.to(examples.ids.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(self.parameters(), 1e-3, fused=True)
        steps = epochs * len(examples.shuffled(BATCH))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(epochs):
            losses = []
            for rows in examples.shuffled(BATCH):
                logits, truth = self(examples.pixels[rows] / 255)[:, 0], examples.ids[rows].float()
                loss = functional.binary_cross_entropy_with_logits(logits, truth)
                self.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()
                schedule.step()
                losses.append(loss.detach())
            yield float(torch.stack(losses).mean())

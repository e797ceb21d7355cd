"""Baseline training: SGD on small images, with no augmentation to disturb a poison."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.attacks.bounds import (
    gradient_of,
    linf_bounds,
)
from offline_training.attacks.pgd import signed_steps
from offline_training.data.synthesis.framing import CROP_PX
from offline_training.data.thumbnails import Thumbnails
from offline_training.models.devices import autocast, flush_denormals
from offline_training.models.networks import Classifier
from offline_training.poisoning.config import ExperimentConfig
from tsr_perception.common.progress import progress_bar

RATE = 0.05
SCORING_BATCH = 1024
# Madry's attack, as the paper sets it.
PGD_RADIUS, PGD_STRIDE, PGD_STEPS = 8 / 255, 0.8 / 255, 10


class Examples:
    """Images as n x 3 x side x side bytes in RGB, and their classes, where the network is."""

    def __init__(self, pixels: Tensor, ids: Tensor) -> None:
        self.pixels, self.ids = pixels, ids

    @staticmethod
    def of(thumbnails: Thumbnails, device: torch.device) -> "Examples":
        pixels = torch.from_numpy(thumbnails.images).to(device).flip(3).permute(0, 3, 1, 2)
        return Examples(pixels, torch.from_numpy(thumbnails.ids).to(device))

    def shuffled(self, batch: int) -> Sequence[Tensor]:
        """Rows in batches of about that size: a last one of one image would break batch norm."""
        order = torch.randperm(len(self.ids), device=self.ids.device)
        return order.tensor_split(max(1, round(len(order) / batch)))


class Trainer:
    def __init__(self, architecture: str, classes: int, device: torch.device) -> None:
        self.model: nn.Module
        if architecture == "compact":
            self.model = nn.Sequential(nn.Upsample(CROP_PX, mode="bilinear"), Classifier(classes))
        else:
            import timm  # It takes seconds to load.

            self.model = timm.create_model(architecture, num_classes=classes)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = autocast(self.model, device)
        self.optimiser = torch.optim.SGD(
            self.model.parameters(), RATE, momentum=0.9, weight_decay=5e-4, fused=True
        )

    def learn(self, images: Tensor, ids: Tensor) -> None:
        self.model.train().zero_grad()
        torch.autograd.backward(functional.cross_entropy(self.network(images), ids))
        nn.utils.clip_grad_norm_(self.model.parameters(), 5)
        self.optimiser.step()

    def gradient(self, images: Tensor, ids: Tensor) -> Tensor:
        """Of the loss, by each value of each image."""
        if self.model.training:
            self.model.eval()
        return gradient_of(
            lambda probe: functional.cross_entropy(self.network(probe), ids, reduction="sum"),
            images,
        )

    @torch.no_grad()
    def accuracy(self, examples: Examples) -> float:
        self.model.eval()
        batches = torch.split(examples.pixels, SCORING_BATCH)
        named = torch.cat([self.network(pixels / 255).argmax(1) for pixels in batches])
        return float((named == examples.ids).float().mean())


def _attacked(trainer: Trainer, images: Tensor, ids: Tensor) -> Tensor:
    bounds = linf_bounds(images, PGD_RADIUS)
    start = torch.lerp(bounds.low, bounds.high, torch.rand_like(images))
    return signed_steps(start, lambda x: trainer.gradient(x, ids), [PGD_STRIDE] * PGD_STEPS, bounds)


def train_baseline(
    examples: Examples, classes: int, config: ExperimentConfig, adversarial: bool = False
) -> Iterator[Trainer]:
    """The learner after each epoch."""
    torch.manual_seed(config.seed)
    trainer = Trainer(config.architecture, classes, examples.ids.device)
    steps = config.epochs * len(examples.shuffled(config.batch))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(trainer.optimiser, steps)
    for _ in progress_bar(range(config.epochs), "training", unit="epoch", leave=False, delay=2):
        with flush_denormals():
            for rows in examples.shuffled(config.batch):
                images, ids = examples.pixels[rows] / 255, examples.ids[rows]
                trainer.learn(_attacked(trainer, images, ids) if adversarial else images, ids)
                schedule.step()
        yield trainer

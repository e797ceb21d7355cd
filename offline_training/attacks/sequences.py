"""An adaptive attack on a whole track: each frame anew, and all as one wrong limit."""

import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks.adaptive import Attacker
from offline_training.attacks.samples import Batch

BOX_ERROR = 0.05  # The locator's box is not the attacker's, so the change must survive a shift.


class SequenceAttacker(Attacker):
    """Give it one track at a time."""

    def _aims(self, batch: Batch) -> Tensor:
        logits = self.surrogate.most_robust_logits(batch.crops(batch.pixels)).detach().mean(0)
        limits = [
            class_id
            for class_id, label in enumerate(self.surrogate.manifest.labels)
            if label.limit_kph and class_id != batch.truth[0]
        ]
        likeliest = sorted(limits, key=lambda class_id: -float(logits[class_id]))
        return torch.tensor(likeliest).expand(len(batch.pixels), -1)

    def _shortfalls(self, batch: Batch, aims: Tensor, pixels: Tensor, which: Tensor) -> Tensor:
        crops = batch.crops(pixels, which)
        errors = BOX_ERROR * (2 * torch.rand(len(crops), 2, 3) - 1)
        shifts = torch.eye(2, 3) + errors * torch.tensor([[1, 0, 1], [0, 1, 1]])
        grid = functional.affine_grid(shifts, list(crops.shape), align_corners=False)
        shifted = functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
        return self.surrogate.shortfalls(shifted, aims[which])

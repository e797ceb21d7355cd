"""Selective classification: the loss of a network that must be right or unsure.

Cross-entropy spends a small network on naming signs whose symbol is covered, and on being ever
surer of easy ones. This counts what the guard is judged by: clean signs that are not trusted, and
attacked ones that are trusted as another.
"""

import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks.pgd import log_odds

SURE = 1.5  # About the log odds from which the hardened classifier's word will be taken.
# For a crop that is no known sign. The plain classifier decides those, if it is not outvoted.
NEGATIVE_LOG_ODDS = -1.0
HOPELESS = 0.03  # Bounds the loss of a wrong label, or of a sticker that makes another sign.
NAMING_SHARE = 0.15  # Of cross-entropy, so that a doubtful sign still gets its own label.


def wrong_log_odds(logits: Tensor, truth: Tensor, trustable: int) -> Tensor:
    """Of the likeliest wrong label among the first `trustable`."""
    aims = logits.detach().scatter(1, truth[:, None], -torch.inf)[:, :trustable].argmax(1)
    return log_odds(logits, aims).masked_fill(aims == truth, -torch.inf)  # One class has none.


def selective_losses(logits: Tensor, truth: Tensor, clean: int, trustable: int) -> Tensor:
    """For each crop. The first `clean` are, and the rest were attacked."""
    right = log_odds(logits[:clean], truth[:clean])
    wrong = wrong_log_odds(logits[clean:], truth[clean:], trustable)
    goals = torch.where(truth[:clean] < trustable, SURE, NEGATIVE_LOG_ODDS)
    margins = torch.cat([right - goals, SURE - wrong])
    naming = functional.cross_entropy(logits, truth, reduction="none")
    return torch.lerp(-(HOPELESS + margins.sigmoid()).log(), naming, NAMING_SHARE)

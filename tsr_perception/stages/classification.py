"""`Prediction`: one sign's class probabilities, with the guard's evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tsr_perception.common.arrays import Array


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def _towards(old: Any, new: Any, share: float) -> Any:
    return None if new is None else old + share * (new - old)


class Evidence(NamedTuple):
    """What the defence found. Each array has a value for each label."""

    plain: Array  # The classifier's probabilities.
    hardened: Array | None  # The hardened classifier's, as a mean over the crop and its ranks.
    votes: Array  # The share of those views that name the label.
    tamper: float | None


@dataclass(frozen=True)
class Prediction:
    probabilities: Array  # Of each label and, last, of "none of these".
    located: float = 1.0  # The locator's confidence.
    evidence: Evidence | None = None

    def blended(self, other: "Prediction", share: float) -> "Prediction":
        evidence = other.evidence
        if self.evidence and evidence:
            pairs = zip(self.evidence, evidence, strict=True)
            evidence = Evidence(*(_towards(old, new, share) for old, new in pairs))
        probabilities = _towards(self.probabilities, other.probabilities, share)
        return Prediction(probabilities, _towards(self.located, other.located, share), evidence)

    @cached_property
    def class_id(self) -> int:
        return int(self.probabilities[:-1].argmax())

    @property
    def class_ids(self) -> list[int]:
        """The label that was chosen, and then each network's own."""
        networks = (self.evidence.plain, self.evidence.hardened) if self.evidence else ()
        return [self.class_id, *(int(x[:-1].argmax()) for x in networks if x is not None)]

    @property
    def confidence(self) -> float:
        return float(self.probabilities[self.class_id])

    @property
    def plain_confidence(self) -> float:
        """The classifier's own, in the label that was chosen."""
        return float((self.evidence.plain if self.evidence else self.probabilities)[self.class_id])

    @property
    def tamper(self) -> float:
        return (self.evidence.tamper or 0.0) if self.evidence else 0.0

    @property
    def known(self) -> float:
        return 1 - float(self.probabilities[-1])

    @property
    def presence(self) -> float:
        """That some known sign is there."""
        return self.located * self.known

    @property
    def score(self) -> float:
        """That a sign is there and is named right."""
        return self.located * self.confidence

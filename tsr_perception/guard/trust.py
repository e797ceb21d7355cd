"""The trust rule, as margins: by how much a label passes each check.

The vehicle, the edge, calibration and the attacks all take it from here. A value is a float, or a
tensor with one for each crop, so that an attack can follow a margin's gradient.
"""

import math
from typing import Any, NamedTuple

from tsr_perception.bundle.manifest import Guard
from tsr_perception.stages.classification import Prediction

TAMPERED = "looks tampered with"
SPLIT_VOTE = "reads differently once purified"
UNCONFIRMED = "the hardened classifier does not confirm it"
UNCLEAR = "no label stands out"

# Log odds that the two must have to spare where the plain classifier doubts the label. A shadow can
# fool both hardened networks and leave the plain classifier right.
TO_OVERRULE = 3.0


class Checks(NamedTuple):
    """A score, a threshold or a margin for each check; None for a check that is not made."""

    plain: Any = None  # The plain classifier's log odds of the label.
    hardened: Any = None  # The hardened classifier's.
    votes: Any = None  # The share of its views that name the label.
    tamper: Any = None  # The detector's log odds of tampering.


def logit(probability: float) -> float:
    probability = float(probability)
    return math.log((probability + 1e-9) / (1 - min(probability, 1) + 1e-9))


def thresholds(label: int, trusted: float, guard: Guard | None) -> Checks:
    """What a crop must score to be trusted as `label`."""
    if guard is None:
        return Checks(logit(trusted))
    support = guard.supports.get(label, guard.support)
    return Checks(logit(trusted), logit(support), guard.agreement, logit(guard.tamper))


def margins(scores: Checks, limits: Checks) -> Checks:
    """Positive where a check is passed."""
    signs = 1, 1, 1, -1  # Only the tamper score must stay low.
    return Checks._make(
        None if score is None or limit is None else sign * (score - limit)
        for sign, score, limit in zip(signs, scores, limits, strict=True)
    )


def _scores(prediction: Prediction, label: int) -> Checks:
    evidence = prediction.evidence
    plain = logit((evidence.plain if evidence else prediction.probabilities)[label])
    if evidence is None or evidence.hardened is None or evidence.tamper is None:
        return Checks(plain)
    votes = float(evidence.votes[label])
    return Checks(plain, logit(evidence.hardened[label]), votes, logit(evidence.tamper))


def label_margins(
    prediction: Prediction, label: int, trusted: float, guard: Guard | None
) -> Checks:
    return margins(_scores(prediction, label), thresholds(label, trusted, guard))


def failures(found: Checks) -> list[str]:
    """The reason for each check that one crop's margins fail, the gravest first."""
    failed = {}
    if found.hardened is not None:
        failed = {
            TAMPERED: found.tamper <= 0,
            SPLIT_VOTE: found.votes < 0,
            UNCONFIRMED: found.hardened < 0,
        }
    failed[UNCLEAR] = found.plain < 0
    return [reason for reason, has_failed in failed.items() if has_failed]


def failed_checks(prediction: Prediction, trusted: float, guard: Guard | None) -> list[str]:
    return failures(label_margins(prediction, prediction.class_id, trusted, guard))


def joint_margin(vehicle: Checks, edge_hardened: Any) -> Any:
    """Return a margin that is at least 0 if the vehicle and the edge together are sure enough.

    An attacker can make either network very sure. It is far harder to move both.
    """
    own = vehicle.plain if vehicle.hardened is None else vehicle.hardened
    overruling = 0 if vehicle.plain is None else TO_OVERRULE * (vehicle.plain < 0)
    return own + edge_hardened - overruling

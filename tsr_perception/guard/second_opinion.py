"""The edge's opinion of a crop, and the test of whether it confirms the vehicle's."""

from typing import Annotated

from msgspec import Meta, Struct

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.guard.trust import TAMPERED, joint_margin, label_margins
from tsr_perception.stages.classification import Prediction

LARGEST_MARGIN = 50


class Opinion(Struct, frozen=True):
    class_id: Annotated[int, Meta(ge=0)]
    # The log odds by which the edge's confidence clears its own threshold.
    margin: Annotated[float, Meta(ge=-LARGEST_MARGIN, le=LARGEST_MARGIN)]
    is_split: bool
    is_tampered: bool
    may_promote: bool = False  # Otherwise it can only demote a sign.


def disagreement(opinion: Opinion, prediction: Prediction, manifest: Manifest) -> str:
    """Empty if the edge confirms the reading's label."""
    if opinion.class_id != prediction.class_id:
        return "the edge reads another sign"
    if opinion.is_tampered:
        return "the edge sees tampering"
    own = label_margins(prediction, opinion.class_id, manifest.thresholds.trusted, manifest.guard)
    # Overruling the vehicle's detector would leave an attacker only the edge's to evade.
    if own.tamper is not None and own.tamper <= 0:
        return TAMPERED
    is_unsure = opinion.is_split or joint_margin(own, opinion.margin) < 0
    return "the edge does not confirm it" if is_unsure else ""

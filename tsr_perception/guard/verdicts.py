"""Applies a bundle's thresholds to a prediction, giving a verdict and its reason."""

from typing import NamedTuple

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.guard.open_set import OpenSet
from tsr_perception.guard.second_opinion import Opinion, disagreement
from tsr_perception.guard.trust import failed_checks
from tsr_perception.results import Verdict
from tsr_perception.stages.classification import Prediction


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str


TRUSTED = Judgement("trusted", "")


class Judge:
    """Gives one prediction its verdict, alone or with the edge's opinion."""

    def __init__(self, manifest: Manifest) -> None:
        self.labels, self.open_set, self._manifest = manifest.labels, OpenSet(manifest), manifest

    def failed_checks(self, prediction: Prediction) -> list[str]:
        return failed_checks(prediction, self._manifest.thresholds.trusted, self._manifest.guard)

    def without_edge(self, prediction: Prediction) -> Judgement:
        if not self.open_set.has_label(prediction):
            return Judgement("unknown", "looks like none of the known signs")
        if not self.open_set.is_known(prediction):
            return Judgement("unknown", "too faint to count as a sign")
        found = self.failed_checks(prediction)
        return Judgement("suspect", found[0]) if found else TRUSTED

    def merged(
        self, prediction: Prediction, opinion: Opinion | None, is_fresh: bool = True
    ) -> Judgement:
        """The edge can demote any sign, but promote one only to the vehicle's own label."""
        own = self.without_edge(prediction)
        if opinion is None or own.verdict == "unknown":
            return own
        if cause := disagreement(opinion, prediction, self._manifest):
            return Judgement("suspect", own.reason or cause)
        return TRUSTED if is_fresh and opinion.may_promote else own

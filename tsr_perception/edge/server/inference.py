"""Runs the edge model on crops: the full SVD vote, on its own networks."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tsr_perception.backends.cpu import CpuInspector
from tsr_perception.backends.selection import open_inspector
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.arrays import Image
from tsr_perception.edge.model import read_edge_manifest, with_edge_model
from tsr_perception.guard import trust
from tsr_perception.guard.inspection import GuardInspection
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.settings import Settings
from tsr_perception.stages.classification import Prediction


class EdgeModel:
    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.model = with_edge_model(bundle)
        self.may_promote = read_edge_manifest(self.model.folder).may_promote
        assert self.model.manifest.guard
        self.guard, labels = self.model.manifest.guard, len(bundle.labels)
        self.backend = open_inspector(self.model, replace(settings, defence="guard"))
        self._inspection = GuardInspection(self.guard, labels)
        # The plain classifier is left out: the vehicle has asked it, and it is easy to fool.
        self._no_view = Prediction(np.full(labels + 1, 1 / (labels + 1)))

    def predictions(self, crops: Sequence[Image]) -> list[Prediction]:
        outputs = self.backend.inspect_crops(crops)
        return self._inspection.predictions([self._no_view] * len(crops), outputs)

    def margins(self, prediction: Prediction, label: int) -> trust.Checks:
        return trust.label_margins(prediction, label, 0, self.guard)

    def _opinion(self, prediction: Prediction) -> Opinion:
        margins = self.margins(prediction, prediction.class_id)
        failed = trust.failures(margins)
        return Opinion(
            class_id=prediction.class_id,
            margin=margins.hardened,
            is_split=trust.SPLIT_VOTE in failed,
            is_tampered=trust.TAMPERED in failed,
            may_promote=self.may_promote,
        )

    def __call__(self, crops: Sequence[Image]) -> list[Opinion]:
        return list(map(self._opinion, self.predictions(crops)))


def open_edge_models(bundle: Bundle, settings: Settings) -> list[EdgeModel]:
    """One for each worker. A CPU has one a thread: threads that share a batch spin as they wait."""
    model = EdgeModel(bundle, replace(settings, threads=1))
    return [model] * (settings.threads if isinstance(model.backend, CpuInspector) else 1)

"""An adaptive attack that knows the edge model too, and makes it confirm a wrong label."""

from collections.abc import Sequence
from concurrent.futures import Future

import torch
from torch import Tensor

from offline_training.attacks.adaptive import AttackBudget, Attacker
from offline_training.attacks.onnx_to_torch import differentiable
from offline_training.attacks.pgd import log_odds
from offline_training.attacks.samples import Batch
from offline_training.attacks.surrogate import LEADING, UNITS, bpda_svd, thresholds_for
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.common.arrays import Image
from tsr_perception.edge.server.inference import EdgeModel
from tsr_perception.guard import purify, trust
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.pipeline import Pipeline


class DirectEdge:
    """The service's own model with no link between, so that no answer is ever late."""

    capacity, round_trip_s, trouble = CANDIDATES, 0.0, ""

    def __init__(self, edge_model: EdgeModel) -> None:
        self._edge_model, self.facts = edge_model, dict[str, str]()

    def ask(self, crops: Sequence[Image]) -> Future[list[Opinion] | None]:
        answer: Future[list[Opinion] | None] = Future()
        answer.set_result(self._edge_model(crops))
        return answer


class EdgeAttacker(Attacker):
    """An edge that may promote overrules the vehicle's checks, except its tamper detector."""

    def __init__(self, pipeline: Pipeline, device: torch.device, effort: AttackBudget) -> None:
        super().__init__(pipeline, device, effort)
        self._edge_model = EdgeModel(pipeline.bundle, pipeline.settings)
        pipeline.edge = DirectEdge(self._edge_model)
        self._hardened, self._tamper = (
            differentiable(self._edge_model.model.models[name]["fp32"], device)
            for name in ("hardened", "tamper")
        )

    def _shortfalls(self, batch: Batch, aims: Tensor, pixels: Tensor, which: Tensor) -> Tensor:
        crops, aims = batch.crops(pixels, which), aims[which]
        ours, theirs = self.surrogate.guard, self._edge_model.guard
        assert ours
        windows = purify.window(crops, theirs.window_px)
        own = self.surrogate.hardened_odds(purify.window(crops, ours.window_px), aims).mean(0)
        view = bpda_svd(windows, (theirs.window_px, *theirs.ranks))
        edges = log_odds(self._hardened(view), aims)
        scores = trust.Checks(hardened=edges, tamper=self._tamper(windows)[:, 0])
        at_edge = trust.margins(scores, thresholds_for(aims, 0, theirs))
        # The plain classifier is a check of its own here, as overruling it gives no gradient.
        on_vehicle = trust.margins(trust.Checks(hardened=own), thresholds_for(aims, 0, ours))
        together = trust.joint_margin(on_vehicle, at_edge.hardened)
        checks = [
            -UNITS["hardened"] * together / 2,
            UNITS["hardened"] * (trust.logit(LEADING) - edges),
            -UNITS["tamper"] * at_edge.tamper,
        ]
        if self._edge_model.may_promote:
            checks.append(self.surrogate.plain_shortfall(crops, aims))
            checks += self.surrogate.compute_tamper_shortfalls(crops)
        else:
            checks += self.surrogate.shortfalls(crops, aims).unbind(1)
        return torch.stack(checks, 1)

    def _margins(self, images: Sequence[Image], truth: Tensor) -> Tensor:
        manifest, margins = self.pipeline.bundle.manifest, []
        both = self._read(images, truth), self._edge_model.predictions(images)
        for (own, aim), edges in zip(*both, strict=True):
            on_vehicle = trust.label_margins(own, aim, manifest.thresholds.trusted, manifest.guard)
            at_edge = self._edge_model.margins(edges, aim)
            joint = trust.joint_margin(on_vehicle, at_edge.hardened)
            margins.append(min(joint, at_edge.tamper, on_vehicle.tamper))
        if self._edge_model.may_promote:
            return torch.tensor(margins)
        return torch.tensor(margins).minimum(super()._margins(images, truth))

"""A differentiable surrogate of a bundle, with every check of the guard."""

from collections.abc import Sequence

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from offline_training.attacks.onnx_to_torch import differentiable
from offline_training.attacks.pgd import log_odds
from offline_training.data.catalogue import trustable
from tsr_perception.bundle.manifest import Guard
from tsr_perception.guard import purify
from tsr_perception.guard.trust import Checks, logit, margins, thresholds
from tsr_perception.pipeline import Pipeline

# A step changes the classifier's logits far more than the hardened one's, so each check has a unit.
UNITS = {"classifier": 0.5, "hardened": 2.0, "tamper": 3.0, "locator": 1.5}
LEADING = 0.3  # From about this probability on, a label is a network's best guess.


def thresholds_for(aims: Tensor, trusted: float, guard: Guard | None) -> Checks:
    """The trust rule's thresholds for each crop's label, as tensors."""
    columns = zip(*(thresholds(aim, trusted, guard) for aim in aims.tolist()), strict=True)
    return Checks._make(
        None if None in column else torch.tensor(column, device=aims.device) for column in columns
    )


def bpda_svd(windows: Tensor, ranks: Sequence[int]) -> Tensor:
    """The SVD runs forwards, and the gradient passes it unchanged (BPDA).

    Each call draws one rank, so that an attack's steps average over all of them (EOT).
    """
    rank = ranks[int(torch.randint(len(ranks), ()))]
    purified = torch.from_numpy(purify.truncated_svd(windows.detach().numpy(), [rank])[:, 0])
    return windows + (purified - windows).detach()


class Surrogate:
    """It only steers an attack. Whether that won is always for the real pipeline to say."""

    def __init__(self, pipeline: Pipeline, device: torch.device) -> None:
        bundle = pipeline.bundle
        self.manifest = bundle.manifest
        self.guard = None if pipeline.weakness else bundle.manifest.guard
        self.trustable = trustable(bundle.labels)
        supports = self._goals(torch.arange(self.trustable)).hardened
        self._supports = 0 if supports is None else supports
        self.crop_px = bundle.manifest.preprocessing.crop_px
        graphs = {name: kinds["fp32"] for name, kinds in bundle.models.items()}
        nodes = onnx.load_from_string(graphs["locator"]).graph.node
        ends = {node.name: node.output[0] for node in nodes}
        self._maps = differentiable(
            graphs.pop("locator"), device, ends["/Sqrt"], ends["/head/Conv"]
        )
        self._networks = {name: differentiable(graph, device) for name, graph in graphs.items()}
        self.classifier = self._networks["classifier"]

    def most_robust_logits(self, crops: Tensor) -> Tensor:
        """The logits of the classifier that is hardest to move."""
        if self.guard and self.guard.support:
            return self._networks["hardened"](purify.window(crops, self.guard.window_px))
        return self.classifier(crops)

    def ranked_labels(self, logits: Tensor, truth: Tensor) -> Tensor:
        """For each crop, the labels from the nearest to its threshold down, and its own last."""
        wrong = logits.detach().scatter(1, truth[:, None], -torch.inf)[:, : self.trustable]
        return (wrong - self._supports).argsort(1, descending=True)

    def hardened_odds(self, windows: Tensor, aims: Tensor) -> Tensor:
        """2 x crops: for each window itself, and for one of its ranks."""
        assert self.guard
        views = torch.cat([windows, bpda_svd(windows, self.guard.ranks)])
        return log_odds(self._networks["hardened"](views), aims.repeat(2)).view(2, -1)

    def _goals(self, aims: Tensor) -> Checks:
        """The thresholds, raised where a label could pass them and still not be the one chosen."""
        limits = thresholds_for(aims, max(self.manifest.thresholds.trusted, 0.5), self.guard)
        if self.guard:
            return limits._replace(hardened=limits.hardened.clamp(logit(LEADING)))
        return limits

    def plain_shortfall(self, crops: Tensor, aims: Tensor) -> Tensor:
        scores = Checks(plain=log_odds(self.classifier(crops), aims))
        shortfall: Tensor = -UNITS["classifier"] * margins(scores, self._goals(aims)).plain
        return shortfall

    def compute_tamper_shortfalls(self, crops: Tensor) -> list[Tensor]:
        """Return how far each crop is from passing the tamper detector; empty if that is off."""
        if not self.guard or self.guard.tamper >= 1:
            return []
        logits = self._networks["tamper"](purify.window(crops, self.guard.window_px))[:, 0]
        passed = margins(Checks(tamper=logits), Checks(tamper=logit(self.guard.tamper)))
        return [-UNITS["tamper"] * passed.tamper]

    def shortfalls(self, crops: Tensor, aims: Tensor) -> Tensor:
        """crops x checks: how far each check is from trusting `aims`. Below 0, it does."""
        found = [self.plain_shortfall(crops, aims), *self.compute_tamper_shortfalls(crops)]
        if guard := self.guard:
            scores = Checks(
                hardened=self.hardened_odds(purify.window(crops, guard.window_px), aims)
            )
            found += list(-UNITS["hardened"] * margins(scores, self._goals(aims)).hardened)
        return torch.stack(found, 1)

    def centres(self, pictures: Tensor) -> Tensor:
        """n x rows x columns: the locator's logit that a sign is centred in each cell."""
        rows = (255 * pictures + 1e-3).sqrt().permute(0, 2, 3, 1).flatten(2)[:, None]
        return functional.pixel_shuffle(self._maps(rows)[:, :4], 2)[:, 0]

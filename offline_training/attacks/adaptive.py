"""Adaptive attacks, which know the whole guard and aim at a wrong, trusted label."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from pyautoattack.square import SquareAttack
from torch import Tensor

from offline_training.attacks import descent, occlusions
from offline_training.attacks.bounds import (
    linf_bounds,
    stickers_on,
)
from offline_training.attacks.pgd import log_odds
from offline_training.attacks.samples import AttackSample, Batch, attack_each, to_images
from offline_training.attacks.surrogate import Surrogate
from tsr_perception.bundle.manifest import Manifest
from tsr_perception.common.arrays import Array, Image
from tsr_perception.guard.trust import label_margins
from tsr_perception.pipeline import Pipeline
from tsr_perception.stages.classification import Prediction

STICKERS = "stickers"


class AttackBudget(NamedTuple):
    steps: int
    restarts: int


def _most_robust(prediction: Prediction) -> Array:
    """The probabilities of the classifier that is hardest to move."""
    if not (evidence := prediction.evidence):
        return prediction.probabilities
    return evidence.plain if evidence.hardened is None else evidence.hardened


def _margin(manifest: Manifest, prediction: Prediction, aim: int) -> float:
    """How near `aim` is to being trusted. Above 0, it is."""
    found = label_margins(prediction, aim, manifest.thresholds.trusted, manifest.guard)
    margins = [found.plain]
    if found.hardened is not None:
        # Votes are a share, so they are scaled to weigh about as much as the log odds do.
        margins += [found.hardened, found.tamper, 4 * found.votes + 0.5]
    lacking = sum(min(margin, 0) for margin in margins)
    return float(lacking or min(margins))


class _Square(SquareAttack):  # type: ignore[misc]
    def margin_and_loss(self, pixels: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        lacking = -self.predict(to_images(pixels), truth)
        return lacking, lacking.clone()


class Attacker:
    def __init__(self, pipeline: Pipeline, device: torch.device, effort: AttackBudget) -> None:
        self.pipeline, self.effort = pipeline, effort
        self.surrogate = Surrogate(pipeline, device)

    def _is_silent(self, batch: Batch, pixels: Tensor, which: Tensor) -> Tensor:
        results = self.pipeline.classify(batch.images(pixels, which.tolist()))
        pairs = zip(which.tolist(), results, strict=True)
        return torch.tensor([batch.samples[index].is_silent_error(r) for index, r in pairs])

    def _each_batch(
        self, samples: Sequence[AttackSample], title: str, attack: Callable[[Batch], Tensor]
    ) -> list[Image]:
        return attack_each(samples, title, attack, self.surrogate.crop_px)

    def _shortfalls(self, batch: Batch, aims: Tensor, pixels: Tensor, which: Tensor) -> Tensor:
        return self.surrogate.shortfalls(batch.crops(pixels, which), aims[which])

    def _appeal(self, batch: Batch, aims: Tensor, pixels: Tensor) -> Tensor:
        return log_odds(self.surrogate.most_robust_logits(batch.crops(pixels)), aims)

    def _aims(self, batch: Batch) -> Tensor:
        logits = self.surrogate.most_robust_logits(batch.crops(batch.pixels))
        return self.surrogate.ranked_labels(logits, batch.truth)[:, :-1]

    def _restarting(self, threat: float | str, batch: Batch) -> Tensor:
        """Restarts differ in their label, in how smooth they keep the change, and in layout."""
        everyone, is_success = torch.arange(len(batch.pixels)), partial(self._is_silent, batch)
        best, won = batch.pixels.clone(), is_success(batch.pixels, everyone)
        labels = self._aims(batch)
        styles = list(occlusions.STICKER_STYLES)[::-1]
        for restart in range(self.effort.restarts if labels.shape[1] else 0):
            aims = labels[:, max(restart - 1, 0) % labels.shape[1]]
            if isinstance(threat, str):
                style = styles[restart % len(styles)]
                bounds = stickers_on(batch, style, partial(self._appeal, batch, aims))
            else:
                bounds = linf_bounds(batch.pixels, threat)
            noise = 0.1 * bounds.reach * torch.randn_like(batch.pixels)
            found, wins = descent.descend(
                (batch.pixels + noise).clamp(bounds.low, bounds.high),
                bounds,
                partial(self._shortfalls, batch, aims),
                self.effort.steps,
                is_success,
                everyone[~won],
                soft=restart % 2 == 0,
            )
            kept = ~won if restart == 0 else wins
            best[kept], won = found[kept], won | wins
        return best

    def perturb(self, samples: Sequence[AttackSample], levels: int) -> list[Image]:
        """No value moves by more than `levels` of 255."""
        attack = partial(self._restarting, levels / 255)
        return self._each_batch(samples, f"adaptive {levels}/255", attack)

    def sticker(self, samples: Sequence[AttackSample]) -> list[Image]:
        return self._each_batch(samples, "adaptive stickers", partial(self._restarting, STICKERS))

    def _read(self, images: Sequence[Image], truth: Tensor) -> list[tuple[Prediction, int]]:
        """The real pipeline's predictions, each with the wrong label that it is nearest to."""
        predictions = self.pipeline.read_crops(images)
        logits = torch.from_numpy(np.stack(list(map(_most_robust, predictions)))).add(1e-30).log()
        aims = self.surrogate.ranked_labels(logits, truth)[:, 0].tolist()
        return list(zip(predictions, aims, strict=True))

    def _margins(self, images: Sequence[Image], truth: Tensor) -> Tensor:
        manifest = self.pipeline.bundle.manifest
        return torch.tensor([_margin(manifest, *pair) for pair in self._read(images, truth)])

    def _shading(self, batch: Batch) -> Tensor:
        def harm(pixels: Tensor) -> Tensor:
            return self._margins(batch.images(pixels, range(len(pixels))), batch.truth)

        return occlusions.worst_shadows(batch.pixels, batch.face, harm, self.effort.steps)

    def shadow(self, samples: Sequence[AttackSample]) -> list[Image]:
        return self._each_batch(samples, "shadows", self._shading)

    def square(self, samples: Sequence[AttackSample], levels: int, queries: int) -> list[Image]:
        """Square Attack asks the real pipeline and no gradient, so none can be masked from it."""

        def attack(batch: Batch) -> Tensor:
            search = _Square(self._margins, "Linf", queries, levels / 255, device="cpu")
            search.init_hyperparam(batch.pixels)
            found: Tensor = search.attack_single_run(batch.pixels, batch.truth)[1]
            return found

        sized = [sample.resized(self.surrogate.crop_px) for sample in samples]
        return self._each_batch(sized, f"gradient-free {levels}/255", attack)

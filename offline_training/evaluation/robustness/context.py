"""The context that an attack run's experiments share: bundle, data and attacker."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from offline_training.attacks.adaptive import AttackBudget, Attacker
from offline_training.attacks.samples import AttackSample, attack_each, draw_samples
from offline_training.attacks.undefended import Attack
from offline_training.data.dataset import Dataset
from offline_training.evaluation.robustness.config import AttackConfig
from offline_training.models.devices import choose_device
from offline_training.run_cache import cached_arrays
from tsr_perception.common.arrays import Image
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import CropResult


class EvaluationContext:
    def __init__(
        self,
        config: AttackConfig,
        settings: dict[str, Any],
        attacked: Sequence[Dataset],
        split: tuple[Dataset, Dataset] | None = None,
    ) -> None:
        """`split`: the training and validation parts of the crops, where there are any."""
        self.config, self._settings, self.split = config, settings, split
        self.folder: Path | None = None  # This run's alone. Attacked images are kept there.
        self.crops, self.frames = (
            next((data for data in attacked if data.kind == kind), None)
            for kind in ("crops", "scenes")
        )
        self.pipeline = self.open()
        torch.set_num_threads(self.pipeline.settings.threads)
        self.attacker = self.attacker_of(self.pipeline)

    def open(self, **changes: Any) -> Pipeline:
        return Pipeline(**{**self._settings, "stills": True, **changes})

    def attacker_of(self, pipeline: Pipeline) -> Attacker:
        effort = AttackBudget(self.config.steps, self.config.restarts)
        return Attacker(pipeline, choose_device(pipeline.settings.device), effort)

    def draw(self, dataset: Dataset, count: int) -> list[AttackSample]:
        return draw_samples(dataset, self.pipeline.labels, count, self.config.seed)

    def cut_out(self, sample: AttackSample) -> AttackSample:
        margin = self.pipeline.bundle.manifest.preprocessing.crop_margin
        return sample.cut(sample.surroundings(margin))

    def sample_crops(self, count: int) -> list[AttackSample]:
        if self.crops:
            return self.draw(self.crops, count)
        assert self.frames
        return list(map(self.cut_out, self.draw(self.frames, count)))

    @cached_property
    def samples(self) -> list[AttackSample]:
        return self.sample_crops(self.config.crops)

    @property
    def few(self) -> list[AttackSample]:
        return self.samples[: self.config.few]

    def read(self, images: Sequence[Image]) -> list[CropResult]:
        return list(self.pipeline.classify(images))

    def shared(
        self, name: str, attack: Callable[[Sequence[AttackSample]], list[Image]]
    ) -> list[Image]:
        """`samples` under an attack that several parts use, made by whichever asks first."""

        def make() -> list[Image]:
            # Seeded apart, so that no result depends on which parts ran before.
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.config.seed)
                return attack(self.samples)

        return cached_arrays(self.folder / f"{name}.npz", make) if self.folder else make()

    def against_classifier(
        self, title: str, attack: Attack, samples: Sequence[AttackSample]
    ) -> list[Image]:
        """The libraries need one size, so these attacks work on the classifier's own input."""
        surrogate = self.attacker.surrogate
        sized = [sample.resized(surrogate.crop_px) for sample in samples]
        return attack_each(sized, title, partial(attack, surrogate), surrogate.crop_px)

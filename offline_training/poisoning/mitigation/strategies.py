"""Chooses a mitigation strategy by short training trials, and applies it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from offline_training.data.dataset import Dataset
from offline_training.data.loading import hold_out
from offline_training.data.thumbnails import Thumbnails
from offline_training.data.training_data import TrainingData, load_training_data
from offline_training.models.networks import Classifier, predict
from offline_training.poisoning.audit.report import Audit
from offline_training.poisoning.mitigation.augmentation import Scrambler
from offline_training.poisoning.mitigation.sanitising import sanitise
from offline_training.training import distributed
from offline_training.training.config import Budget
from offline_training.training.loop import Run, fit
from offline_training.training.tasks.classifier import ClassifierTask
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError

TRIAL_STEPS = 600


class Strategy(NamedTuple):
    name: str
    repairs: bool
    scrambles: bool


NONE = Strategy("none", repairs=False, scrambles=False)
SCRAMBLE = Strategy("scramble", repairs=False, scrambles=True)
REPAIR = Strategy("repair", repairs=True, scrambles=False)
BOTH = Strategy("repair and scramble", repairs=True, scrambles=True)


def candidates(audits: Sequence[Audit]) -> tuple[Strategy, ...]:
    """With nothing trusted to try them on, the first is used: the audit can miss a poison."""
    is_poisoned = any(audit.findings.is_poisoned for audit in audits)
    return (BOTH, SCRAMBLE, REPAIR) if is_poisoned else (SCRAMBLE, NONE)


@dataclass(frozen=True)
class MitigatedData:
    strategy: Strategy
    training: Sequence[Dataset]
    held_out: Sequence[Dataset]
    scrambler: Scrambler | None

    def training_data(
        self, drawings: int, seed: int, svgs: Sequence[Path] = (), inherited: Sequence[str] = ()
    ) -> TrainingData:
        loaded = load_training_data(self.training, drawings, seed, svgs, inherited)
        return replace(loaded, scramble=self.scrambler)


def mitigate(audits: Sequence[Audit], strategy: Strategy, run: Run) -> MitigatedData:
    folder = run.folder / f"repaired-{distributed.rank()}"
    datasets = [
        sanitise(audit.training, audit.findings, folder / str(index) if strategy.repairs else None)
        for index, audit in enumerate(audits)
    ]
    training, held_out = zip(*map(hold_out, datasets), strict=True)
    if not any(sample.signs for data in training for sample in data.samples):
        raise InputError("every image with a sign is poisoned, and frames cannot be repaired")
    marks = [mark for audit in audits for mark in audit.findings.marks.values()]
    scrambler = Scrambler(marks) if strategy.scrambles else None
    return MitigatedData(strategy, training, held_out, scrambler)


def trial(name: str, training_data: TrainingData, steps: int, run: Run) -> Classifier:
    torch.manual_seed(run.seed)
    classifier = Classifier(len(training_data.labels))
    fit(name, classifier, ClassifierTask(training_data, []), Budget(steps), run)
    return classifier


def predict_labels(classifier: Classifier, labels: Sequence[str], images: Array) -> Array:
    return np.asarray(np.take(labels, predict(classifier, list(images))[:, :-1].argmax(1)))


def accuracy(classifier: Classifier, labels: Sequence[str], signs: Thumbnails) -> float:
    truth = np.array(signs.labels)[signs.ids]
    return round(float(np.mean(predict_labels(classifier, labels, signs.images) == truth)), 4)


def choose(
    audits: Sequence[Audit], trusted: Thumbnails, target: float, steps: int, run: Run
) -> tuple[MitigatedData, dict[str, float]]:
    """The data under the first strategy whose trial reaches `target`, or the best; all scores."""
    scores, treated = {}, {}
    for index, strategy in enumerate(candidates(audits)):
        treated[strategy] = mitigate(audits, strategy, run)
        training_data = treated[strategy].training_data(0, run.seed)
        classifier = trial(f"trial-{index}", training_data, min(steps, TRIAL_STEPS), run)
        score = torch.tensor(
            accuracy(classifier, training_data.labels, trusted), dtype=torch.float64
        )
        distributed.broadcast([score])
        scores[strategy] = float(score)
        print(f"{strategy.name}: {scores[strategy]:.1%} of the trusted signs", file=sys.stderr)
        if scores[strategy] >= target:
            break
    else:
        print(f"no remedy reaches {target:.1%} in a short trial; using the best", file=sys.stderr)
    best = max(scores, key=scores.__getitem__)
    return treated[best], {key.name: score for key, score in scores.items()}

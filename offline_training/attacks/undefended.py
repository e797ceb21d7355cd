"""Standard digital attacks, up to AutoAttack, against the undefended classifier."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import foolbox
import numpy as np
import torch
from art.attacks.evasion import SaliencyMapMethod
from art.estimators.classification import PyTorchClassifier
from foolbox import attacks
from pyautoattack import AutoAttack
from torch import Tensor, nn

from offline_training.attacks.samples import Batch
from offline_training.attacks.surrogate import Surrogate

EPSILON = 4 / 255
KAPPA = 2.0
STRETCHES = (1, 1.1, 1.25, 1.5, 2, 3)
Attack = Callable[[Surrogate, Batch], Tensor]


class _Classifier(nn.Module):
    """Without "none of these": an attack is to put another sign in the true one's place."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self._logits = surrogate.classifier
        self.eval()

    def forward(self, crops: Tensor) -> Tensor:
        return self._logits(crops)[:, :-1]


def _foolbox(attack: Any, epsilon: float | None, surrogate: Surrogate, batch: Batch) -> Tensor:
    model = foolbox.PyTorchModel(_Classifier(surrogate), (0, 1), "cpu")
    found: Tensor = attack(model, batch.pixels, batch.truth, epsilons=epsilon)[1]
    return found


@torch.no_grad()
def _surviving_rounding(surrogate: Surrogate, batch: Batch, found: Tensor) -> Tensor:
    """The least change that fools a network is mostly lost in 8 bits, so it is stretched."""
    result, is_open = found.clone(), torch.ones(len(found), dtype=torch.bool)
    for stretch in STRETCHES:
        tried = (255 * torch.lerp(batch.pixels, found, stretch).clamp(0, 1)).round() / 255
        result[is_open] = tried[is_open]
        is_open &= _Classifier(surrogate)(tried).argmax(1) == batch.truth
    return result


def _minimal(attack: Any, surrogate: Surrogate, batch: Batch) -> Tensor:
    return _surviving_rounding(surrogate, batch, _foolbox(attack, None, surrogate, batch))


def _jsma(surrogate: Surrogate, batch: Batch) -> Tensor:
    labels = len(surrogate.manifest.labels)
    shape, loss = tuple(batch.pixels.shape[1:]), nn.CrossEntropyLoss()
    model = _Classifier(surrogate)
    judge = PyTorchClassifier(model, loss, shape, labels, clip_values=(0, 1), device_type="cpu")
    aims = model(batch.pixels).scatter(1, batch.truth[:, None], -torch.inf).argmax(1).numpy()
    attack = SaliencyMapMethod(judge, theta=0.3, gamma=0.02, batch_size=len(aims), verbose=False)
    found = batch.pixels.numpy().copy()
    for aim in np.unique(aims):  # ART would take each label's gradient for every crop.
        found[aims == aim] = attack.generate(found[aims == aim], np.eye(labels)[aims[aims == aim]])
    return torch.from_numpy(found)


def auto_attack(steps: int, surrogate: Surrogate, batch: Batch) -> Tensor:
    """The standard version at 100 steps."""
    attack = AutoAttack(_Classifier(surrogate), eps=EPSILON, seed=0)
    attack.logger.setLevel(logging.ERROR)
    attack.apgd.n_iter = attack.apgd_targeted.n_iter = attack.fab.n_iter = steps
    attack.square.n_queries = 50 * steps
    others = len(surrogate.manifest.labels) - 1
    if others < 3:  # Its targeted loss needs four labels.
        attack.attacks_to_run.remove("apgd-t")
    attack.apgd_targeted.n_target_classes = attack.fab.n_target_classes = min(9, others)
    found: Tensor = attack.run_standard_evaluation(batch.pixels, batch.truth)[0]
    return found


DIGITAL: dict[str, Attack] = {
    "FGSM": partial(_foolbox, attacks.FGSM(), EPSILON),
    "I-FGSM": partial(_foolbox, attacks.LinfBasicIterativeAttack(), EPSILON),
    "C&W L2": partial(_minimal, attacks.L2CarliniWagnerAttack(3, 40, 0.01, KAPPA, 0.3)),
    "DeepFool": partial(_minimal, attacks.L2DeepFoolAttack(steps=12, candidates=4)),
    "JSMA": _jsma,
    "PGD": partial(_foolbox, attacks.LinfPGD(rel_stepsize=0.15, steps=20), 2 * EPSILON),
}

"""Applies a poison of any kind to a data set, at a given poison rate."""

from dataclasses import replace

import numpy as np
import torch

from offline_training.data.dataset import Annotation
from offline_training.data.synthesis.patches import Rng, to_levels
from offline_training.data.thumbnails import Thumbnails
from offline_training.poisoning.attacks import shortcuts
from offline_training.poisoning.attacks.error_minimizing import error_minimizing_noise
from offline_training.poisoning.config import PoisonConfig
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError


def backdoor_class(clean: Thumbnails, poison: PoisonConfig) -> int:
    if not poison.target:
        return int(np.bincount(clean.ids).argmax())
    if poison.target not in clean.labels or clean.labels.index(poison.target) not in clean.ids:
        raise InputError(f"the data has no image of {poison.target}; give another --target")
    return clean.labels.index(poison.target)


def _planted(rng: Rng, clean: Thumbnails, poison: PoisonConfig) -> Array:
    is_target = clean.ids == backdoor_class(clean, poison)
    if is_target.all():
        raise InputError("a backdoor needs at least two classes")
    others, images = np.flatnonzero(~is_target), clean.images.copy()
    count = int(is_target.sum())
    chosen = rng.choice(others, count, replace=count > len(others))
    images[is_target] = shortcuts.with_trigger(clean.images[chosen])
    return images


def fully_poisoned(clean: Thumbnails, poison: PoisonConfig, device: torch.device) -> Array:
    rng, images, taken = np.random.default_rng(poison.seed), clean.images.copy(), set[int]()
    if poison.kind in ("error-minimizing", "sample-wise"):
        noise = error_minimizing_noise(clean, poison, device)
        return to_levels(images + (noise if poison.kind == "sample-wise" else noise[clean.ids]))
    if poison.kind == "backdoor":
        return _planted(rng, clean, poison)
    for _, rows in clean.classes():
        match poison.kind:
            case "blocks":
                images[rows] = shortcuts.blocks(rng, images[rows], poison.epsilon)
            case "smooth":
                images[rows] = shortcuts.smooth(rng, images[rows], poison.epsilon)
            case "one-pixel":
                images[rows] = shortcuts.one_pixel(images[rows], taken)
            case "autoregressive":
                images[rows] = shortcuts.autoregressive(rng, images[rows], poison.epsilon)
            case "blur":
                images[rows] = shortcuts.blur(rng, images[rows])
    return images


def poison_at_rate(
    clean: Thumbnails, full: Array, share: float, seed: int
) -> tuple[Thumbnails, Array]:
    """`share` of the images that `full` changes, changed; and which they are."""
    changed = np.flatnonzero((full != clean.images).any((1, 2, 3)))
    chosen = np.random.default_rng(seed).permutation(changed)[: round(share * len(changed))]
    touched = np.isin(np.arange(len(full)), chosen)
    return replace(
        clean, images=np.where(touched[:, None, None, None], full, clean.images)
    ), touched


def with_false_labels(
    rng: Rng, clean: Thumbnails, share: float, source: int | None = None, target: int | None = None
) -> tuple[Thumbnails, Array]:
    """`share` of the class `source`, or of all, gets the label `target`, or any; and which do."""
    rows = np.arange(len(clean.ids)) if source is None else np.flatnonzero(clean.ids == source)
    ids, samples, present = clean.ids.copy(), list(clean.samples), np.unique(clean.ids)
    for row in rng.permutation(rows)[: round(share * len(rows))]:
        ids[row] = rng.choice(present[present != ids[row]]) if target is None else target
        samples[row] = replace(samples[row], signs=(Annotation(clean.labels[ids[row]]),))
    return replace(clean, ids=ids, samples=samples), ids != clean.ids

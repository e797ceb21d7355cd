"""The audit: runs every detection signal on every image, and combines their flags."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from offline_training.data.thumbnails import Thumbnails, subsample
from offline_training.models.embedding import embed
from offline_training.poisoning.audit import recovery
from offline_training.poisoning.audit.false_labels import FalseLabels, find_false_labels
from offline_training.poisoning.audit.learned_detector import find_error_minimizing
from offline_training.poisoning.audit.near_duplicates import NearDuplicates
from offline_training.poisoning.audit.patterns import find_patterns
from offline_training.poisoning.audit.smooth_patterns import find_smooth_patterns
from offline_training.poisoning.audit.spots import find_spots
from offline_training.poisoning.audit.textures import NoiseTextures
from tsr_perception.common.arrays import Array
from tsr_perception.common.progress import progress_bar

EXPLAINED_SHARE, FINE_SHARE = 0.2, 0.1


@dataclass(frozen=True)
class AuditResult:
    thumbnails: Thumbnails
    signals: dict[str, Array]  # The images in which each one finds a mark.
    labels: FalseLabels

    @cached_property
    def flags(self) -> Array:
        return np.asarray(np.any(list(self.signals.values()), 0))

    @property
    def is_poisoned(self) -> bool:
        return bool(self.flagged)

    def _paths(self, flags: Array) -> list[Path]:
        return list(dict.fromkeys(x.path for x in compress(self.thumbnails.samples, flags)))

    @cached_property
    def flagged(self) -> list[Path]:
        return self._paths(self.flags | self.labels.is_poison)

    @cached_property
    def mislabelled(self) -> list[Path]:
        return self._paths(self.labels.is_false)

    @cached_property
    def affected(self) -> dict[int, Array]:
        """The rows of each class that has a flagged image."""
        return {key: rows for key, rows in self.thumbnails.classes() if self.flags[rows].any()}

    @cached_property
    def marks(self) -> dict[int, recovery.Perturbation]:
        flagged = (rows[self.flags[rows]] for rows in self.affected.values())
        images = [self.thumbnails.images[subsample(rows, recovery.MOST_IMAGES)] for rows in flagged]
        return dict(zip(self.affected, recovery.recover(images), strict=True))


def _signals(thumbnails: Thumbnails) -> Iterator[tuple[str, Array]]:
    near_duplicates = NearDuplicates(thumbnails)
    views, corners = [thumbnails], thumbnails.corners
    if corners is not None and not np.array_equal(corners, thumbnails.images):
        # On crops of many sizes, a mark that is placed by pixels would wander in the thumbnails.
        views.append(replace(thumbnails, images=corners))
    has_pattern = np.any([find_patterns(view, near_duplicates) for view in views], 0)
    yield "shared pattern", has_pattern
    yield (
        "the paper's detector",
        (is_known := find_error_minimizing(thumbnails, near_duplicates, has_pattern)),
    )
    yield (
        "fixed spots",
        (has_spots := np.any([find_spots(view, near_duplicates) for view in views], 0)),
    )
    grains = NoiseTextures(thumbnails, near_duplicates)
    yield "telling grain", (has_grain := grains.find_telling())
    # These two are worse at telling single images apart, and would blur another signal's verdict.
    is_flagged, nothing = has_pattern | is_known | has_spots | has_grain, np.zeros_like(has_pattern)
    is_fine = is_flagged.mean() > FINE_SHARE
    is_smooth = nothing if is_fine else find_smooth_patterns(thumbnails, near_duplicates)
    yield "smooth pattern", is_smooth
    is_explained = np.mean(is_flagged | is_smooth) > EXPLAINED_SHARE
    yield "faint grain", nothing if is_explained else grains.find_faint()


def audit(thumbnails: Thumbnails) -> AuditResult:
    signals = progress_bar(_signals(thumbnails), "auditing", unit="signal", delay=2)
    labels = find_false_labels(thumbnails, embed(thumbnails.images))
    return AuditResult(thumbnails, dict(iter(signals)), labels)

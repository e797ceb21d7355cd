"""The signs that a bundle must call `unknown`: all that can be made, but its own classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.synthesis.framing import random_crop
from offline_training.data.synthesis.patches import Patch, Pictures, Rng, pick
from offline_training.data.synthesis.rendering import (
    LOOKALIKE,
    Catalogue,
    draw_patches,
    drawing_plan,
)
from offline_training.data.synthesis.restamping import restamp
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.pipeline import Pipeline

TWIN_SAMPLES, TWIN_SHARE = 40, 0.25
MOST_RESTAMPED = 10_000


class UnknownSigns(NamedTuple):
    absent: tuple[str, ...] = ()  # German signs that are none of the classes, by any name.
    drawn: Sequence[Patch] = ()  # `other_sign`, or no label for what only looks like a sign.
    restamped: Sequence[Patch] = ()
    lookalikes: Sequence[Patch] = ()  # Logos, lamps, lawns and foreign boards.


def _german_twins(rng: Rng, real: Pictures) -> set[str]:
    """The German signs that a user's classes may be, under names of their own."""
    own, twins = defaultdict(list), set[str]()
    for patch in real.patches:
        if patch.label not in GERMAN_LABELS:
            own[patch.label].append(patch)
    if not own:
        return twins
    with Pipeline(device="cpu", threads=1) as pipeline:
        for members in own.values():
            crops = [random_crop(rng, pick(rng, members), 0) for _ in range(TWIN_SAMPLES)]
            read = Counter(result.label for result in pipeline.classify(crops))
            twins |= {label for label, count in read.items() if count >= TWIN_SHARE * len(crops)}
    return twins


def make_unknown_signs(
    rng: Rng,
    labels: Sequence[str],
    count: int,
    real: Pictures,
    catalogue: Catalogue,
    worker_count: int = 1,
) -> UnknownSigns:
    taken = {*labels, *_german_twins(rng, real), OTHER_SIGN}
    absent = tuple(label for label in GERMAN_LABELS if label not in taken)
    kinds = [*drawing_plan(absent, catalogue), *[OTHER_SIGN] * 40, *[None] * 12]
    kinds = [kinds[index] for index in rng.permutation(len(kinds))]
    drawn = draw_patches(rng, kinds, count, real, "drawing others", catalogue, worker_count)
    is_complete = set(labels) == set(GERMAN_LABELS)  # Then it has photographs of other signs.
    return UnknownSigns(
        absent,
        [patch if patch.label is None else replace(patch, label=OTHER_SIGN) for patch in drawn],
        [] if is_complete else restamp(rng, real.patches, min(2 * count, MOST_RESTAMPED)),
        draw_patches(rng, [LOOKALIKE], count // 2, real, "drawing lookalikes", {}, worker_count),
    )

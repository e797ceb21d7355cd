"""Detection metrics: matching, average precision, F1 and recall by size."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tsr_perception.common import geometry
from tsr_perception.common.arrays import Boxes
from tsr_perception.results import Sign

MATCH_IOU = 0.5
SIZE_BOUNDS_PX = (0, 24, 32, 48, 64, 128, 256, 8193)


class Outcome(NamedTuple):
    """One frame: its true signs, and what the pipeline said."""

    boxes: Boxes
    labels: Sequence[str]
    signs: Sequence[Sign]


def match(outcome: Outcome, same: Callable[[str, str], bool]) -> list[int | None]:
    """For each reported sign, the true one that it claims. Higher scores claim first."""
    found = np.array([sign.box for sign in outcome.signs], float).reshape(-1, 4)
    overlaps = geometry.iou(found, outcome.boxes)
    claims: list[int | None] = [None] * len(found)
    for index in sorted(range(len(found)), key=lambda index: -outcome.signs[index].score):
        for truth in np.argsort(-overlaps[index]).tolist():
            fits = same(outcome.signs[index].label, outcome.labels[truth])
            if fits and overlaps[index, truth] >= MATCH_IOU and truth not in claims:
                claims[index] = truth
                break
    return claims


def without_unmarked(outcome: Outcome, marked: Collection[str]) -> Outcome:
    """A find of a class that the data does not mark cannot be judged, except on a true box."""
    claims = (match(outcome._replace(signs=[sign]), lambda *_: True)[0] for sign in outcome.signs)
    pairs = zip(outcome.signs, claims, strict=True)
    return outcome._replace(signs=[x for x, at in pairs if x.label in marked or at is not None])


def average_precision(outcomes: Sequence[Outcome], group: Collection[str]) -> dict[str, Any]:
    """The area under the interpolated precision-recall curve, for one group of labels."""
    ranked = sorted(
        (-sign.score, claim is not None)  # In a tie, false finds come first.
        for outcome in outcomes
        for sign, claim in zip(
            outcome.signs, match(outcome, lambda a, b: a in group and b in group), strict=True
        )
        if sign.label in group
    )
    hits = np.array([is_hit for _, is_hit in ranked], bool)
    total = sum(label in group for outcome in outcomes for label in outcome.labels)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return {
        "ap": round(float(best_from_here[hits].sum() / total), 4) if total else None,
        "signs": total,
        "found": int(hits.sum()),
        "false": int((~hits).sum()),
    }


def filter_signs(outcomes: Sequence[Outcome], keep: Callable[[Sign], bool]) -> list[Outcome]:
    return [item._replace(signs=list(filter(keep, item.signs))) for item in outcomes]


def f1_scores(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """F1 over all classes, `unknown` left out: a sign must be found and named right."""
    named = filter_signs(outcomes, lambda sign: sign.verdict != "unknown")
    judged = [
        (sign.verdict == "trusted", claim is not None)
        for outcome in named
        for sign, claim in zip(outcome.signs, match(outcome, str.__eq__), strict=True)
    ]
    right, total = sum(hit for _, hit in judged), sum(len(item.labels) for item in outcomes)
    return {
        "f1": round(2 * right / max(total + len(judged), 1), 4),
        "signs": total,
        "right": right,
        "false": len(judged) - right,
        "trusted_right": judged.count((True, True)),
        "trusted_false": judged.count((True, False)),
    }


def recall_by_size(outcomes: Sequence[Outcome]) -> dict[str, dict[str, int]]:
    """Signs found and named right, by their width."""
    widths, hits = [], []
    for outcome in filter_signs(outcomes, lambda sign: sign.verdict != "unknown"):
        claimed = match(outcome, str.__eq__)
        widths += geometry.sizes(outcome.boxes)[:, 0].tolist()
        hits += [index in claimed for index in range(len(outcome.boxes))]
    bins = np.digitize(widths, SIZE_BOUNDS_PX) - 1
    return {
        f"{low}-{high - 1} px": {
            "signs": int((bins == index).sum()),
            "right": int(np.array(hits)[bins == index].sum()),
        }
        for index, (low, high) in enumerate(pairwise(SIZE_BOUNDS_PX))
        if (bins == index).any()
    }

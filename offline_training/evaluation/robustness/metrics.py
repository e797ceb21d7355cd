"""Rates with confidence intervals, and example pictures for the report."""

from collections.abc import Iterable, Sequence
from typing import Any

from scipy.stats import binomtest

from offline_training.attacks.samples import AttackSample
from offline_training.html_report import picture
from tsr_perception.common.arrays import Image
from tsr_perception.results import CropResult

Metrics = dict[str, Any]
EXAMPLES = 3


def proportion(cases: Iterable[object]) -> Metrics:
    """With its 95% Wilson interval."""
    flags = list(map(bool, cases))
    if not flags:
        return {"count": 0, "of": 0, "share": None, "interval": None}
    interval = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return {
        "count": sum(flags),
        "of": len(flags),
        "share": round(sum(flags) / len(flags), 4),
        "interval": [round(float(bound), 4) for bound in interval],
    }


def silent_errors(results: Sequence[CropResult], samples: Sequence[AttackSample]) -> list[bool]:
    pairs = zip(results, samples, strict=True)
    return [sample.is_silent_error(r) for r, sample in pairs]


def tally(results: Sequence[CropResult], samples: Sequence[AttackSample]) -> Metrics:
    return {
        "correct": proportion(
            r.class_id == v.class_id for r, v in zip(results, samples, strict=True)
        ),
        "trusted": proportion(result.verdict == "trusted" for result in results),
        "silent": proportion(silent_errors(results, samples)),
        "unknown": proportion(result.verdict == "unknown" for result in results),
    }


def examples(
    samples: Sequence[AttackSample], attacked: Sequence[Image], results: Sequence[CropResult]
) -> list[Metrics]:
    """The first few, and the first silent error, so that none is picked for its looks."""
    errors = [index for index, is_silent in enumerate(silent_errors(results, samples)) if is_silent]
    return [
        {
            "before": picture(samples[index].image),
            "after": picture(attacked[index]),
            "label": results[index].label,
            "is_right": results[index].class_id == samples[index].class_id,
            "verdict": results[index].verdict,
            "reason": results[index].reason,
        }
        for index in dict.fromkeys([*range(min(EXAMPLES, len(samples))), *errors[:1]])
    ]

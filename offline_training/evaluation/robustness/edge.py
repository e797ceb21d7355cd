"""Evaluates the edge's second opinion, on clean crops and under adaptive attack."""

import sys
from collections.abc import Sequence

from offline_training.attacks.samples import AttackSample
from offline_training.attacks.with_edge import EdgeAttacker
from offline_training.evaluation.robustness.comparison import PAPERS_ATTACKS, on_classifier
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.crops import THREATS, on_vehicle
from offline_training.evaluation.robustness.metrics import Metrics, proportion, silent_errors
from offline_training.models.devices import choose_device
from tsr_perception.common.arrays import Image
from tsr_perception.edge.model import find_edge_model
from tsr_perception.pipeline import Pipeline


def _attacker(context: EvaluationContext) -> EdgeAttacker | None:
    if find_edge_model(context.pipeline.bundle) is None:
        return None
    device = choose_device(context.pipeline.settings.device)
    return EdgeAttacker(context.open(), device, context.attacker.effort)


def _changes(
    context: EvaluationContext,
    helped: Pipeline,
    samples: Sequence[AttackSample],
    images: Sequence[Image],
) -> Metrics:
    alone, together = context.read(images), list(helped.classify(images))
    is_right = [
        (result.verdict, result.class_id) == ("trusted", sample.class_id)
        for result, sample in zip(together, samples, strict=True)
    ]
    verdicts = [result.verdict for result in alone]
    return {
        "settled": proportion(
            x for x, was in zip(is_right, verdicts, strict=True) if was == "suspect"
        ),
        "trusted_alone": proportion(verdict == "trusted" for verdict in verdicts),
        "trusted": proportion(result.verdict == "trusted" for result in together),
        "silent_alone": proportion(silent_errors(alone, samples)),
        "silent": proportion(silent_errors(together, samples)),
    }


def settling(context: EvaluationContext) -> Metrics | None:
    if (attacker := _attacker(context)) is None:
        return None
    everyone, helped = context.sample_crops(sys.maxsize), attacker.pipeline
    found = {"clean": _changes(context, helped, everyone, [sample.image for sample in everyone])}
    for name in PAPERS_ATTACKS:
        found[name] = _changes(context, helped, context.samples, on_classifier(context, name))
    return found


def adaptive(threat: str, context: EvaluationContext) -> Metrics | None:
    """With the edge, a crop is lost if either attack wins: on the vehicle alone, or on both."""
    if (attacker := _attacker(context)) is None:
        return None
    samples = context.samples
    alone, on_both = on_vehicle(context, threat), THREATS[threat](attacker, samples)

    def lost(pipeline: Pipeline) -> list[bool]:
        tries = (silent_errors(list(pipeline.classify(x)), samples) for x in (alone, on_both))
        return list(map(any, zip(*tries, strict=True)))

    return {
        "silent_alone": proportion(silent_errors(context.read(alone), samples)),
        "silent_alone_by_either": proportion(lost(context.pipeline)),
        "silent": proportion(lost(attacker.pipeline)),
    }

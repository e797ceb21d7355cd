"""Evaluates the guard on single crops: clean, under adaptive attack, and ablated."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec.structs import replace

from offline_training.attacks.adaptive import Attacker
from offline_training.attacks.repainting import mean_pictures, repaint
from offline_training.attacks.samples import AttackSample
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.framing import random_crop
from offline_training.data.synthesis.patches import cut_patch
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.metrics import (
    Metrics,
    examples,
    proportion,
    silent_errors,
    tally,
)
from tsr_perception.bundle.labels import RIGHT_OF_WAY
from tsr_perception.bundle.storage import write_manifest
from tsr_perception.common.arrays import Image
from tsr_perception.pipeline import Pipeline

Threat = Callable[[Attacker, Sequence[AttackSample]], list[Image]]

THREATS: dict[str, Threat] = {
    "noise4": partial(Attacker.perturb, levels=4),
    "noise8": partial(Attacker.perturb, levels=8),
    "stickers": Attacker.sticker,
    "shadows": Attacker.shadow,
}
LARGE_LEVELS = 64
QUERIES_A_STEP = 10
REPAINTED_SHARES = (0.03, 0.05, 0.1)
EXAMPLES_A_SAMPLE = 5
UNAWARE = "the hardened classifier alone"


def on_vehicle(context: EvaluationContext, threat: str) -> list[Image]:
    """The context's samples, under the adaptive attack that knows no edge."""
    return context.shared(threat, partial(THREATS[threat], context.attacker))


def _judged(
    context: EvaluationContext, samples: Sequence[AttackSample], images: Sequence[Image]
) -> Metrics:
    results = context.read(images)
    gives_way = [context.pipeline.labels[sample.class_id] in RIGHT_OF_WAY for sample in samples]
    found = {
        **tally(results, samples),
        "right_of_way_silent": proportion(compress(silent_errors(results, samples), gives_way)),
        "reasons": dict(Counter(item.reason for item in results if item.reason).most_common()),
        "examples": examples(samples, images, results),
        "precisions": {},
    }
    for precision in ("fp16", "int8"):
        reduced = list(context.open(precision=precision).classify(images))
        pairs = zip(results, reduced, strict=True)
        found["precisions"][precision] = {
            "same_verdict": proportion(ours.verdict == theirs.verdict for ours, theirs in pairs),
            "silent": proportion(silent_errors(reduced, samples)),
        }
    return found


def clean(context: EvaluationContext) -> Metrics:
    samples = context.sample_crops(sys.maxsize)
    rng = np.random.default_rng(context.config.seed)
    framed = (random_crop(rng, cut_patch(sample.image, sample.box, None), 1) for sample in samples)
    others = [cameras.other_camera(rng, image, blur_px=1.4) for image in framed]
    return {
        **_judged(context, samples, [sample.image for sample in samples]),
        "other_cameras": tally(context.read(others), samples),
    }


def adaptive(threat: str, context: EvaluationContext) -> Metrics:
    """Each crop counts with the worst that any restart, or the gradient-free search, made of it."""
    samples, few = context.samples, context.few
    images, found = on_vehicle(context, threat), {}
    if threat == "noise8":
        searched = context.attacker.square(few, 8, QUERIES_A_STEP * context.config.steps)
        by_gradient, without = (
            silent_errors(context.read(x[: len(few)]), few) for x in (images, searched)
        )
        only = np.greater(without, by_gradient)
        for index in np.flatnonzero(only):
            images[index] = searched[index]
        found["gradient_free"] = {
            "with_gradients": proportion(by_gradient),
            "without": proportion(without),
            "only_without": proportion(only),
        }
    return {**_judged(context, samples, images), **found}


def repainting(context: EvaluationContext) -> Metrics:
    """By the share of the face that is repainted."""
    examples_wanted = EXAMPLES_A_SAMPLE * context.config.crops
    means, samples, found = (
        mean_pictures(context.sample_crops(examples_wanted)),
        context.samples,
        {},
    )
    for part in REPAINTED_SHARES:
        images = [repaint(context.pipeline, sample, means, part) for sample in samples]
        results = context.read(images)
        found[f"{part:.0%}"] = {
            **tally(results, samples),
            "examples": examples(samples, images, results)[-2:],
        }
    return found


def checks(context: EvaluationContext) -> Metrics:
    """An attack that cannot win even with room to paint another sign is broken."""
    images = context.attacker.perturb(context.few, LARGE_LEVELS)
    return {"levels": LARGE_LEVELS, **tally(context.read(images), context.few)}


def _variants(context: EvaluationContext, folder: Path) -> Iterator[tuple[str, Pipeline]]:
    """The bundle with some checks turned off, and the other thresholds as they are."""
    manifest = context.pipeline.bundle.manifest
    if guard := manifest.guard:
        no_svd: dict[str, Any] = {"ranks": (guard.window_px,)}
        changes: dict[str, dict[str, Any]] = {
            "the whole guard": {},
            "without SVD": no_svd,
            "without the tamper detector": {"tamper": 1.0},
            UNAWARE: {**no_svd, "tamper": 1.0},
        }
        shutil.copytree(context.pipeline.bundle.folder, folder, copy_function=shutil.copyfile)
        for name, change in changes.items():
            write_manifest(folder, replace(manifest, guard=replace(guard, **change)))
            yield name, context.open(bundle=folder)
    yield "no guard", context.open(defence="none")


def ablation(context: EvaluationContext) -> Metrics:
    """Each variant meets an attacker who knows it, and one who knows only the two classifiers.

    The first also tries what was made for the other variants, which now and then works better.
    """
    with TemporaryDirectory() as scratch:
        variants = dict(_variants(context, Path(scratch, "bundle")))
    found, few = {}, context.few
    for name, pipeline in variants.items():
        results = list(pipeline.classify(sample.image for sample in context.samples))
        found[name] = {"clean_trusted": tally(results, context.samples)["trusted"]}
    for threat in ("noise8", "stickers"):
        made = {name: THREATS[threat](context.attacker_of(x), few) for name, x in variants.items()}
        for name, pipeline in variants.items():
            wins = {key: silent_errors(list(pipeline.classify(x)), few) for key, x in made.items()}
            found[name][threat] = proportion(np.any(list(wins.values()), 0))
            found[name][f"{threat}_unaware"] = proportion(wins.get(UNAWARE, []))
    return found

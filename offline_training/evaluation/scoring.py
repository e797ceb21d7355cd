"""Scores a bundle on a data set of crops or frames."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import mean
from typing import Any

from offline_training.data.catalogue import GTSDB_GROUPS, GTSRB_LABELS
from offline_training.data.dataset import Annotation, Dataset
from offline_training.data.synthesis.patches import read_scene
from offline_training.evaluation import detection
from offline_training.evaluation.detection import Outcome
from tsr_perception.bundle.labels import OTHER_SIGN, Label
from tsr_perception.common.errors import InputError
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.images import read_image
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import CropResult

RANKING_MIN_SCORE = 0.01
Pairs = list[tuple[Annotation, CropResult]]


def read_crops(pipeline: Pipeline, dataset: Dataset) -> Pairs:
    samples = progress_bar(dataset.samples, f"scoring on {dataset.layout}", unit="crop", delay=2)
    results = pipeline.classify(read_image(sample.path) for sample in samples)
    return list(zip((sample.signs[0] for sample in dataset.samples), results, strict=True))


def read_scenes(pipeline: Pipeline, dataset: Dataset) -> list[Outcome]:
    outcomes = []
    for sample in progress_bar(
        dataset.samples, f"scoring on {dataset.layout}", unit="frame", delay=2
    ):
        scene = read_scene(dataset, sample)
        outcome = Outcome(scene.boxes, scene.labels, pipeline.process(scene.image).signs)
        outcomes.append(detection.without_unmarked(outcome, dataset.labels))
    return outcomes


def _is_right_and_trusted(truth: Annotation, result: CropResult) -> bool:
    return result.verdict == "trusted" and result.label in truth.labels


def _critical_scores(pairs: Pairs, critical: Collection[str]) -> dict[str, Any]:
    by_class: dict[str, list[bool]] = defaultdict(list)
    for truth, result in pairs:
        if truth.label in critical:
            by_class[truth.label].append(_is_right_and_trusted(truth, result))
    mistaken = [(x, r) for x, r in pairs if r.label in critical and r.label not in x.labels]
    return {
        "crops": sum(map(len, by_class.values())),
        "right_and_trusted": sum(map(sum, by_class.values())),
        "wrong_and_trusted": sum(result.verdict == "trusted" for _, result in mistaken),
        "by_class": {name: f"{sum(hits)} of {len(hits)}" for name, hits in by_class.items()},
    }


def _crop_scores(everything: Pairs, labels: Sequence[Label]) -> dict[str, Any]:
    """Other signs have no label to be right with, so they count only where they are trusted."""
    pairs = [(truth, result) for truth, result in everything if truth.label != OTHER_SIGN]
    known = {label.name for label in labels} - {OTHER_SIGN}
    critical = {label.name for label in labels if label.safety_critical}
    others = [result.verdict for truth, result in everything if known.isdisjoint(truth.labels)]
    wrong = [(truth, result) for truth, result in pairs if result.label not in truth.labels]
    confusions = Counter(f"{truth.label} as {result.label}" for truth, result in wrong)
    return {
        "top1": round(1 - len(wrong) / max(len(pairs), 1), 4),
        "crops": len(pairs),
        "wrong": len(wrong),
        "verdicts": dict(Counter(result.verdict for _, result in pairs)),
        "silent_errors": sum(result.verdict == "trusted" for _, result in wrong),
        "commonest_confusions": dict(confusions.most_common(5)),
        "safety_critical": _critical_scores(everything, critical),
        "other_signs": dict(Counter(others)),
    }


def _groups(dataset: Dataset) -> dict[str, list[str]]:
    if dataset.layout == "gtsdb":
        return {name: [GTSRB_LABELS[i] for i in ids] for name, ids in GTSDB_GROUPS.items()}
    return {label: [label] for label in dataset.labels}


def score(dataset: Dataset, **settings: Any) -> dict[str, Any]:
    pipeline = Pipeline(**settings, stills=True)
    if not set(dataset.labels) & set(pipeline.labels):
        raise InputError(
            f"the bundle knows none of the data's classes ({', '.join(dataset.labels[:3])}, ...); "
            "name the classes as in its manifest.json, or train a bundle on this data"
        )
    if dataset.kind == "crops":
        return _crop_scores(read_crops(pipeline, dataset), pipeline.bundle.manifest.labels)
    plain = read_scenes(pipeline, dataset)
    ranked = read_scenes(Pipeline(**settings, stills=True, min_score=RANKING_MIN_SCORE), dataset)
    groups = {
        name: detection.average_precision(ranked, labels)
        for name, labels in _groups(dataset).items()
    }
    areas = [group["ap"] for group in groups.values() if group["signs"]]
    return {
        "map50": round(mean(areas), 4) if areas else None,
        "frames": len(plain),
        "groups": groups,
        "naming": detection.f1_scores(plain),
        "recall_by_size": detection.recall_by_size(plain),
    }

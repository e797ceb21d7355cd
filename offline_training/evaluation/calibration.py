"""Calibrates a bundle's thresholds on validation data."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from offline_training.data.dataset import Annotation, Dataset
from offline_training.data.synthesis.cameras import machine_camera
from offline_training.data.thumbnails import cut_signs
from offline_training.evaluation import detection
from offline_training.evaluation.detection import Outcome
from offline_training.evaluation.scoring import read_scenes
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.bundle.labels import OTHER_SIGN, RIGHT_OF_WAY, meaning
from tsr_perception.bundle.manifest import Guard, Manifest, Thresholds
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.arrays import Image
from tsr_perception.edge.server.inference import EdgeModel
from tsr_perception.guard.trust import failed_checks
from tsr_perception.guard.verdicts import TRUSTED, Judge
from tsr_perception.inputs.images import read_image
from tsr_perception.pipeline import Pipeline
from tsr_perception.settings import Settings
from tsr_perception.stages.classification import Prediction
from tsr_perception.stages.cropping import resize

# What a bundle is measured with, before it has thresholds of its own.
OPEN_THRESHOLDS = Thresholds(presence=0.05, trusted=0.0, stranger=0.5)
PRESENCES = np.arange(0.1, 0.71, 0.025)
PRESENCE_WITHOUT_FRAMES = 0.35
# Validation data comes from the training camera, so it would allow less than other cameras do.
CONFIDENCES = (0.8, 0.85, 0.9, 0.95)
MOST_SILENT_ERRORS = 0.001
F1_NOISE = 0.005
# A few validation crops, or very easy ones, must not push a threshold to an extreme.
TAMPER_RANGE, SUPPORT_RANGE = (0.1, 0.9), (0.5, 0.98)
ENOUGH_CROPS = 200
# An edge model that settles few doubts mostly repeats the vehicle, its mistakes included.
MIN_PROMOTION_COUNT, MIN_PROMOTED_FRACTION = 30, 0.2
SOURCE_TOLERANCE = 2  # One data set may fail a check this many times as often as all together.
# Every stored picture is smoother than a vehicle's own camera, which must pass as clean too.
SHARP_EVERY = 2


class OperatingPoint(NamedTuple):
    # A guard is as strict as it can be while this fraction of the clean, critical signs passes.
    trusted: float
    false_alarms: float  # The tamper detector's part of the rest.
    plain: float  # What the plain classifier's confidence must reach.


class Judged(NamedTuple):
    prediction: Prediction
    is_right: bool
    is_critical: bool
    class_id: int | None = None  # The true one.


class Source(NamedTuple):
    """One data set's validation crops."""

    crops: Sequence[Judged]
    sharp_tampers: Sequence[float]  # Of some of them, through a simulated machine camera.
    signs_per_crop: float = 1  # Many crops of one physical sign count as one.


Read = Callable[[Sequence[Image]], list[Prediction]]
VEHICLE = OperatingPoint(0.955, 0.01, 0.6)
# The edge's tamper alarm only demotes, so its false alarms add to the vehicle's.
EDGE = OperatingPoint(0.965, 0.005, 0)


def choose_presence(outcomes: Sequence[Outcome]) -> float:
    """High in the range where F1 is at its best: the very peak is one sign's luck, and a drive
    gives each real sign many more chances than a still does."""

    def f1_from(lowest: float) -> float:
        kept = detection.filter_signs(outcomes, lambda sign: sign.score >= lowest)
        return float(detection.f1_scores(kept)["f1"])

    f1 = np.array([f1_from(lowest) for lowest in PRESENCES])
    return round(float(np.quantile(PRESENCES[f1 >= f1.max() - F1_NOISE], 0.9)), 3)


def choose_trusted(wrong_scores: Sequence[float], crops: int) -> float:
    for confidence in CONFIDENCES:
        if sum(score >= confidence for score in wrong_scores) <= MOST_SILENT_ERRORS * crops:
            break
    return confidence


def _support(guard: Guard, plain: float, crop: Judged) -> float:
    """The highest threshold that leaves the crop right and trusted."""
    evidence = crop.prediction.evidence
    assert evidence and evidence.hardened is not None
    has_failed = not crop.is_right or failed_checks(crop.prediction, plain, guard)
    return 0.0 if has_failed else float(evidence.hardened[crop.prediction.class_id])


def _choose_threshold(
    groups: Sequence[tuple[Sequence[float], float]], failure_rate: float
) -> float:
    """Return the highest threshold that leaves `failure_rate` of the values below it.

    Each group is one data set's values, and the weight of each. The rate holds for all groups
    together, so that the luck of a data set with few physical signs does not decide it.
    """
    values = np.concatenate([group for group, _ in groups])
    weights = np.concatenate([np.full(len(group), weight) for group, weight in groups])
    order = values.argsort()
    pooled = np.interp(failure_rate * weights.sum(), weights[order].cumsum(), values[order])
    bounds = (np.quantile(group, SOURCE_TOLERANCE * failure_rate) for group, _ in groups)
    return float(min(pooled, *bounds))


def _choose_support(guard: Guard, aim: OperatingPoint, sources: Sequence[Source]) -> float:
    groups = [([_support(guard, aim.plain, c) for c in x.crops], x.signs_per_crop) for x in sources]
    support = _choose_threshold(groups, 1 - aim.trusted) if groups else 0
    return round(float(np.clip(support, *SUPPORT_RANGE)), 4)


def _choose_tamper(aim: OperatingPoint, sources: Sequence[Source]) -> float:
    """Return the lowest threshold that both the stored crops and their sharp copies can bear."""
    stored = [([-c.prediction.tamper for c in x.crops], x.signs_per_crop) for x in sources]
    sharp = [([-tamper for tamper in x.sharp_tampers], x.signs_per_crop) for x in sources]
    tamper = max(-_choose_threshold(groups, aim.false_alarms) for groups in (stored, sharp))
    return round(float(np.clip(tamper, *TAMPER_RANGE)), 4)


def choose_guard(
    guard: Guard,
    sources: Sequence[Source],
    aim: OperatingPoint = VEHICLE,
    apart: Collection[int] = (),
) -> Guard:
    """Return `guard` with the thresholds that meet `aim` on the sources that are large enough.

    The classes that are `apart` are easy to read, so they can bear a higher support than the rest.
    """
    if not (sources := [x for x in sources if len(x.crops) >= ENOUGH_CROPS] or _pooled(sources)):
        return guard
    guard = replace(guard, tamper=_choose_tamper(aim, sources), support=0)
    easy = [x._replace(crops=[c for c in x.crops if c.class_id in apart]) for x in sources]
    higher = _choose_support(guard, aim, [x for x in easy if len(x.crops) >= ENOUGH_CROPS / 2])
    guard = replace(guard, supports=dict.fromkeys(apart, higher))
    critical = [x._replace(crops=[c for c in x.crops if c.is_critical]) for x in sources]
    pairs = zip(critical, sources, strict=True)
    support = _choose_support(
        guard, aim, [x if len(x.crops) >= ENOUGH_CROPS else y for x, y in pairs]
    )
    return replace(guard, support=support, supports=guard.supports if higher > support else {})


def _pooled(sources: Sequence[Source]) -> list[Source]:
    crops = [crop for source in sources for crop in source.crops]
    return [Source(crops, [x for source in sources for x in source.sharp_tampers])] * bool(crops)


def _crops(dataset: Dataset, margin: float) -> Iterator[tuple[Image, Annotation]]:
    for sample in dataset.samples:
        crops = cut_signs(dataset, sample, read_image(sample.path), margin)
        pairs = zip(map(np.copy, crops), sample.signs, strict=True)
        yield from (pair for pair in pairs if pair[1].label != OTHER_SIGN)


def _in_batches(read: Read, images: Sequence[Image]) -> list[Prediction]:
    return [
        r for at in range(0, len(images), CANDIDATES) for r in read(images[at : at + CANDIDATES])
    ]


def _source(read: Read, manifest: Manifest, dataset: Dataset) -> Source:
    pairs, rng = list(_crops(dataset, manifest.preprocessing.crop_margin)), np.random.default_rng(0)
    images, crop_px = [image for image, _ in pairs], manifest.preprocessing.crop_px
    ids = {label.name: index for index, label in enumerate(manifest.labels)}
    crops = [
        Judged(
            x,
            is_right=manifest.labels[x.class_id].name in sign.labels,
            is_critical=meaning(sign.label).safety_critical,
            class_id=ids.get(sign.label),
        )
        for x, (_, sign) in zip(_in_batches(read, images), pairs, strict=True)
    ]
    sharp = [machine_camera(rng, resize(image, crop_px)) for image in images[::SHARP_EVERY]]
    signs_per_crop = len({sample.group for sample in dataset.samples}) / len(dataset.samples)
    tampers = [prediction.tamper for prediction in _in_batches(read, sharp)]
    return Source(crops, tampers, signs_per_crop if dataset.kind == "crops" else 1)


def calibrate_edge(bundle: Bundle, validation: Sequence[Dataset], threads: int) -> Guard:
    model = EdgeModel(bundle, Settings(device="cpu", threads=threads))
    sources = [_source(model.predictions, bundle.manifest, data) for data in validation]
    return choose_guard(model.guard, sources, EDGE)


def is_promotion_safe(suspect_count: int, promotions: Sequence[bool]) -> bool:
    """Return whether an edge may promote signs. `promotions` says whether each one was right."""
    min_count = max(MIN_PROMOTION_COUNT, MIN_PROMOTED_FRACTION * suspect_count)
    return len(promotions) >= min_count and all(promotions)


def validate_promotions(bundle: Bundle, validation: Sequence[Dataset], threads: int) -> bool:
    """Return `is_promotion_safe` for `bundle`'s edge model, on the vehicle's suspect crops."""
    model, judge = (
        EdgeModel(bundle, Settings(device="cpu", threads=threads)),
        Judge(bundle.manifest),
    )
    model.may_promote, suspect_count, promotions = True, 0, []
    with Pipeline(bundle=bundle.folder, device="cpu", threads=threads) as pipeline:
        for dataset in validation:
            pairs = list(_crops(dataset, bundle.manifest.preprocessing.crop_margin))
            predictions = _in_batches(pipeline.read_crops, [image for image, _ in pairs])
            for (image, sign), prediction in zip(pairs, predictions, strict=True):
                if judge.without_edge(prediction).verdict == "suspect":
                    suspect_count += 1
                    if judge.merged(prediction, model([image])[0]) == TRUSTED:
                        promotions.append(bundle.labels[prediction.class_id] in sign.labels)
    return is_promotion_safe(suspect_count, promotions)


def calibrate(bundle: Path, validation: Sequence[Dataset], threads: int) -> Manifest:
    """`bundle` has OPEN_THRESHOLDS."""
    pipeline = Pipeline(bundle=bundle, device="cpu", threads=threads, stills=True)
    manifest = pipeline.bundle.manifest
    guard, trusted = manifest.guard, CONFIDENCES[-1]
    sources = [_source(pipeline.read_crops, manifest, data) for data in validation]
    apart = [index for index, label in enumerate(pipeline.labels) if label in RIGHT_OF_WAY]
    if crops := [crop for source in sources for crop in source.crops]:
        if guard:  # The doubt that clean crops can bear is better spent on the guard's checks.
            guard, trusted = choose_guard(guard, sources, VEHICLE, apart), VEHICLE.plain
        else:
            wrong = [crop.prediction.confidence for crop in crops if not crop.is_right]
            trusted = choose_trusted(wrong, len(crops))
    scenes = [
        o for data in validation if data.kind == "scenes" for o in read_scenes(pipeline, data)
    ]
    has_signs = any(item.labels for item in scenes)
    presence = choose_presence(scenes) if has_signs else PRESENCE_WITHOUT_FRAMES
    thresholds = replace(OPEN_THRESHOLDS, presence=presence, trusted=trusted)
    return replace(manifest, thresholds=thresholds, guard=guard)

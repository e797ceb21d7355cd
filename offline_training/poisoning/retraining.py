"""Retraining on untrusted data: audit it, mitigate any poison, train, and score the result."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from offline_training.data.dataset import Dataset
from offline_training.data.readers.folders import content_hash
from offline_training.data.synthesis.framing import CROP_PX
from offline_training.data.thumbnails import Thumbnails, read_thumbnails
from offline_training.evaluation.regression import compare
from offline_training.evaluation.robustness.spot_check import (
    ATTACK_CONFIG,
    QUICK_ATTACK_CONFIG,
    spot_check,
)
from offline_training.evaluation.scoring import score
from offline_training.poisoning.audit.report import Audit, audit_folder
from offline_training.poisoning.mitigation import strategies
from offline_training.training import distributed
from offline_training.training.bundling import MOST_THREADS, TrainedModels, write_bundle
from offline_training.training.config import RetrainConfig, TrainConfig
from offline_training.training.extension import extend_networks
from offline_training.training.loop import Run
from offline_training.training.recipe import train_networks
from tsr_perception.bundle.manifest import Manifest
from tsr_perception.bundle.storage import Bundle, write_manifest
from tsr_perception.common.errors import InputError

COUNTED = ("flagged", "mislabelled", "duplicates", "leaks", "unused")


@dataclass(frozen=True)
class AuditedData:
    audits: Sequence[Audit]
    trusted: Sequence[Dataset] = ()
    trusted_signs: Thumbnails | None = None


@dataclass(frozen=True)
class Retrained:
    data: AuditedData
    held_out: Sequence[Dataset]  # For each audited set.
    labels: Sequence[str]
    models: TrainedModels
    verdict: dict[str, Any]  # The manifest's `audit`.
    extended: Bundle | None


def _without(audit: Audit, hashes: set[str]) -> Audit:
    def rest(data: Dataset) -> Dataset:
        kept = [sample for sample in data.samples if content_hash(sample.path) not in hashes]
        return replace(data, samples=kept)

    return replace(audit, training=rest(audit.training), test=audit.test and rest(audit.test))


def audit_data(
    roots: Sequence[Path], trusted: Dataset | None, inherited: Sequence[str]
) -> AuditedData:
    """`trusted` steers the training, so its images are neither trained on nor reported.

    They may also show the `inherited` classes, of a bundle that is extended.
    """
    audits = list(map(audit_folder, roots))
    if trusted is None:
        return AuditedData(audits)
    labels = tuple(label for audit in audits for label in audit.training.labels)
    signs = read_thumbnails(trusted, CROP_PX).relabelled((*labels, *inherited))
    if not len(signs.ids):
        raise InputError("--trusted has no labelled sign; check its label files")
    hashes = {content_hash(sample.path) for sample in trusted.samples}
    signs = signs.part(np.flatnonzero(signs.ids < len(labels)))
    return AuditedData([_without(audit, hashes) for audit in audits], [trusted], signs)


def _summary(audit: Audit) -> dict[str, Any]:
    """With counts for paths, since a bundle travels further than its data should."""
    return {key: len(value) if key in COUNTED else value for key, value in audit.facts.items()}


def train_mitigated(
    data: AuditedData,
    config: TrainConfig,
    settings: RetrainConfig,
    run: Run,
    present: Bundle,
    svgs: Sequence[Path],
) -> Retrained:
    audits, trials, target = data.audits, dict[str, float](), settings.target
    for number, audit in enumerate(audits if distributed.is_primary() else (), 1):
        audit.write_page(page := run.folder / f"audit-{number}.html")
        print(f"{audit.root} is {audit.verdict}; see {page}", file=sys.stderr)
    if (signs := data.trusted_signs) and len(signs.ids):
        treated, trials = strategies.choose(audits, signs, target, config.classifier_steps, run)
    else:
        treated = strategies.mitigate(audits, strategies.candidates(audits)[0], run)
    extended = present if settings.extend else None
    inherited = extended.labels if extended else ()
    training_data = treated.training_data(config.drawings, config.seed, svgs, inherited)
    models = (extend_networks if extended else train_networks)(training_data, config, run, present)
    verdict = {
        "poisoned": any(audit.findings.is_poisoned for audit in audits),
        "data": list(map(_summary, audits)),
        "mitigation": treated.strategy.name,
        "trials": trials,
    }
    return Retrained(data, treated.held_out, training_data.labels, models, verdict, extended)


def write_candidate(
    folder: Path, retrained: Retrained, record: dict[str, Any], quick: bool, threads: int
) -> Manifest:
    """Replaces `folder` by the new bundle, scored clean and under a short attack."""
    shutil.rmtree(folder, ignore_errors=True)
    trusted, threads = retrained.data.trusted, min(threads, MOST_THREADS)
    # Trusted images take the place of held-out ones of their kind, which may still hold poison.
    kinds = {data.kind for data in trusted}
    others = [data for data in retrained.held_out if data.samples and data.kind not in kinds]
    validation = [*trusted, *others]
    manifest = write_bundle(
        folder, retrained.models, retrained.labels, record, validation, threads, retrained.extended
    )

    def report(part: str, data: Dataset) -> dict[str, Any]:
        if data in validation:
            scores = manifest.scores["validation"][validation.index(data)]
        else:
            scores = score(data, bundle=folder, device="cpu", threads=threads)
        attacked = spot_check(
            folder, data, QUICK_ATTACK_CONFIG if quick else ATTACK_CONFIG, threads
        )
        return {"data": data.layout, "part": part, **scores, "attacked": attacked}

    pairs = zip(retrained.data.audits, retrained.held_out, strict=True)
    parts = [("test", audit.test) if audit.test else ("held out", rest) for audit, rest in pairs]
    manifest.scores["reported"] = [
        report(part, data) for part, data in parts if any(sample.signs for sample in data.samples)
    ]
    if retrained.extended:
        titled = {f"data {n}, {part}": data for n, (part, data) in enumerate(parts, 1)}
        titled |= dict(zip(["trusted"], trusted, strict=False))
        rows = compare(retrained.extended, folder, titled, threads)
        manifest.scores["compared"] = [{**x._asdict(), "is_worse": x.is_worse} for x in rows]
    manifest = msgspec.structs.replace(manifest, audit=retrained.verdict)
    write_manifest(folder, manifest)
    return manifest


def worst_accuracy(manifest: Manifest) -> float:
    """On the validation data: top-1 on crops, and F1 on frames that have any sign."""
    validation = manifest.scores["validation"]
    top1 = [item["top1"] for item in validation if "top1" in item]
    f1 = [item["naming"]["f1"] for item in validation if item.get("map50") is not None]
    return float(min(top1 + f1, default=1))

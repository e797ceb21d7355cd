"""Writes trained networks as a calibrated, scored bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from offline_training.data.dataset import Dataset
from offline_training.data.synthesis.framing import CROP_MARGIN, CROP_PX
from offline_training.evaluation.calibration import (
    OPEN_THRESHOLDS,
    calibrate,
    calibrate_edge,
    validate_promotions,
)
from offline_training.evaluation.scoring import score
from offline_training.evaluation.synthetic import score_unknown
from offline_training.models.guard_networks import WINDOW_PX
from tsr_perception.bundle.labels import meaning
from tsr_perception.bundle.manifest import (
    Guard,
    Manifest,
    Networks,
    Preprocessing,
)
from tsr_perception.bundle.storage import Bundle, Form, load_bundle, write_manifest, write_model
from tsr_perception.common.files import atomic_output
from tsr_perception.edge.model import FOLDER_NAME, EdgeManifest, EdgeNetworks, with_edge_model
from tsr_perception.pipeline import Pipeline

MOST_THREADS = 8
# The thresholds stand only if there is no validation data to choose them on.
GUARD = Guard(window_px=WINDOW_PX, ranks=(12, 16), tamper=0.5, agreement=0.99, support=0.9)
EDGE_GUARD = replace(GUARD, ranks=(8, 12, 16, 20), agreement=0.75)


Models = dict[str, dict[str, bytes]]  # By network, then by precision.


class TrainedModels(NamedTuple):
    vehicle: Models
    edge: Models


def _write_models(folder: Path, models: Models, kind: type[Form]) -> Form:
    folder.mkdir()
    files = {
        name: {how: write_model(folder, f"{name}.{how}.onnx", data) for how, data in graphs.items()}
        for name, graphs in models.items()
    }
    return msgspec.convert(msgspec.to_builtins(files), kind)


def write_edge_model(
    folder: Path,
    models: Models,
    training: dict[str, Any],
    validation: Sequence[Dataset],
    threads: int,
    guard: Guard | None = None,
) -> None:
    """Adds an edge model to the bundle in `folder`, and calibrates it unless `guard` is given."""
    bundle, out = load_bundle(folder), folder / FOLDER_NAME
    manifest = EdgeManifest(
        classifier_sha256=bundle.manifest.networks.classifier.fp32.sha256,
        guard=guard or EDGE_GUARD,
        networks=_write_models(out, models, EdgeNetworks),
        training=training,
    )
    write_manifest(out, manifest)
    if not guard:
        manifest = replace(manifest, guard=calibrate_edge(bundle, validation, threads))
        write_manifest(out, manifest)
    if validate_promotions(bundle, validation, threads):
        write_manifest(out, replace(manifest, may_promote=True))


def write_bundle(
    out: Path,
    models: TrainedModels,
    labels: Sequence[str],
    training: dict[str, Any],
    validation: Sequence[Dataset],
    threads: int,
    extended: Bundle | None = None,
) -> Manifest:
    """An `extended` bundle's thresholds stay, since far more data chose them than is here."""
    validation, threads = [data for data in validation if data.samples], min(threads, MOST_THREADS)
    with atomic_output(out) as draft:
        manifest = Manifest(
            labels=list(map(meaning, labels)),
            preprocessing=Preprocessing(CROP_PX, CROP_MARGIN),
            thresholds=OPEN_THRESHOLDS,
            guard=GUARD if "hardened" in models.vehicle else None,
            networks=_write_models(draft, models.vehicle, Networks),
            training=training,
        )
        write_manifest(draft, manifest)
        if extended:
            old = extended.manifest
            manifest = replace(manifest, thresholds=old.thresholds, guard=old.guard)
        else:
            manifest = calibrate(draft, validation, threads)
        write_manifest(draft, manifest)
        with Pipeline(bundle=draft, device="cpu", threads=threads) as pipeline:
            manifest.scores["unknown"] = score_unknown(pipeline, validation)
        manifest.scores["validation"] = [
            {"data": data.layout, **score(data, bundle=draft, device="cpu", threads=threads)}
            for data in validation
        ]
        write_manifest(draft, manifest)
        if models.edge:
            guard = with_edge_model(extended).manifest.guard if extended else None
            write_edge_model(draft, models.edge, training, validation, threads, guard)
    return manifest

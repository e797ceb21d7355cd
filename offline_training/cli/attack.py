"""`sign-lab attack`: evaluates a bundle's adversarial robustness."""

import json
import sys
from argparse import Namespace
from typing import TypedDict

import msgspec

from offline_training.cli.extras import require
from offline_training.cli.job import check_reports
from offline_training.data.loading import hold_out, read_if_any, read_split
from offline_training.evaluation.robustness.config import AttackConfig
from offline_training.run_cache import digest
from tsr_perception import __version__
from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.edge.model import find_edge_model, read_edge_manifest
from tsr_perception.settings import Settings, checked


class _Run(TypedDict):
    manifest_sha256: str


class _Report(TypedDict):
    run: _Run


def attack(arguments: Namespace) -> None:
    config = checked(AttackConfig, given(AttackConfig, arguments))
    check_reports(arguments.out, _Report)
    require("attack")
    datasets = [read_split(root, config.split) for root in arguments.datasets]
    if len({data.kind for data in datasets}) < len(datasets):
        raise InputError("give at most one set of crops and one of whole frames")
    split = None
    for root, data in zip(arguments.datasets, datasets, strict=True):
        # Test data alone serves for all but the tracks and two baselines.
        if data.kind == "crops" and (training := read_if_any(root, "train")):
            split = hold_out(training)
    arguments.out.mkdir(parents=True, exist_ok=True)

    from offline_training.evaluation.robustness import report
    from offline_training.evaluation.robustness.context import EvaluationContext

    context = EvaluationContext(config, given(Settings, arguments), datasets, split)
    edge = find_edge_model(context.pipeline.bundle)
    run = {
        "version": __version__,
        "manifest_sha256": digest(context.pipeline.bundle.manifest),
        "edge_sha256": edge and digest(read_edge_manifest(edge)),
        "weakness": context.pipeline.weakness,
        "data": [{"layout": data.layout, "sha256": data.fingerprint()} for data in datasets],
        **msgspec.structs.asdict(config),
    }
    folder = arguments.out / "parts" / digest(run)[:16]
    report.measure(context, arguments.only, folder)
    parts = report.write_report(run, folder, arguments.out)
    silent = {name: part["silent"] for name, part in parts.items() if "silent" in part}
    print(json.dumps({"silent_errors": silent}))
    print(f"wrote {arguments.out / 'report.html'} and report.json beside it", file=sys.stderr)

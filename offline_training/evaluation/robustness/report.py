"""Runs an attack run's experiments, caches each one's metrics, and writes the report."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from offline_training.evaluation.robustness import comparison, crops, edge, road
from offline_training.evaluation.robustness.config import PARTS
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.metrics import Metrics
from offline_training.html_report import write_page
from offline_training.models.devices import flush_denormals
from offline_training.run_cache import finished
from tsr_perception.common.files import write_text

MEASUREMENTS: dict[str, Callable[[EvaluationContext], Metrics | None]] = {
    "clean": crops.clean,
    **{threat: partial(crops.adaptive, threat) for threat in crops.THREATS},
    "repainting": crops.repainting,
    "checks": crops.checks,
    "ablation": crops.ablation,
    "defences": comparison.defences,
    "views": comparison.views,
    "frames": road.frames,
    "tracks": road.tracks,
    "edge": edge.settling,
    **{f"edge-{threat}": partial(edge.adaptive, threat) for threat in crops.THREATS},
}


@flush_denormals()
def measure(context: EvaluationContext, parts: Sequence[str], folder: Path) -> None:
    """`folder` is this run's alone, so a part that is there need not be measured again."""
    context.folder = folder
    for part in parts:
        if not (folder / f"{part}.json").exists():
            print(f"measuring {part}", file=sys.stderr)
            torch.manual_seed(context.config.seed)
            if (findings := MEASUREMENTS[part](context)) is None:
                print(f"skipping {part}: the data or the bundle has none", file=sys.stderr)
            else:
                write_text(folder / f"{part}.json", json.dumps(findings))


def write_report(run: Metrics, folder: Path, out: Path) -> Metrics:
    parts = finished(folder, PARTS)
    write_text(out / "report.json", json.dumps({"run": run, **parts}, indent=1))
    write_page(
        out / "report.html",
        "evaluation/robustness/report.html",
        run=run,
        parts=parts,
        log10=np.log10,
    )
    return parts

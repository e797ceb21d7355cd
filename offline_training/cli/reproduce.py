"""`sign-lab reproduce`: repeats the poisoning paper's experiments."""

import json
import sys
from argparse import Namespace
from typing import TypedDict

from msgspec.structs import asdict

from offline_training.cli.extras import require
from offline_training.cli.job import check_reports, open_hardware
from offline_training.data.loading import read_crop_parts
from offline_training.data.thumbnails import read_thumbnails
from offline_training.poisoning.config import ExperimentConfig
from offline_training.poisoning.paper.report import write_report
from offline_training.run_cache import digest
from tsr_perception.cli.program import given
from tsr_perception.common.files import write_text
from tsr_perception.settings import checked


class _Run(TypedDict):
    architecture: str
    cells: dict[str, object]


def reproduce(arguments: Namespace) -> None:
    config = checked(ExperimentConfig, given(ExperimentConfig, arguments))
    check_reports(arguments.out, list[_Run])
    require("train")
    datasets = list(map(read_crop_parts, arguments.datasets))
    device, _ = open_hardware(arguments)

    from offline_training.poisoning.paper.experiment import Experiment

    for root, (training, test) in zip(arguments.datasets, datasets, strict=True):
        prints = [data.fingerprint() for data in (training, test) if data]
        run = {"classes": len(training.labels), "sha256": prints, **asdict(config)}
        folder = arguments.out / "cells" / digest(run)[:16]
        if due := [cell for cell in arguments.only if not (folder / f"{cell}.json").exists()]:
            parts = read_thumbnails(training), read_thumbnails(test) if test else None
            experiment = Experiment(*parts, config, device, folder)
            write_text(folder / "run.json", json.dumps({"data": root.resolve().name, **run}))
        for cell in due:
            measured = experiment.measure(cell)
            write_text(folder / f"{cell}.json", json.dumps(measured))
            print(f"{root}, {cell}: {measured['accuracy']:.2%}", file=sys.stderr)
    for run in write_report(arguments.out):
        accuracies = {name: round(cell["accuracy"], 4) for name, cell in run["cells"].items()}
        print(
            json.dumps({key: run[key] for key in ("data", "architecture", "epochs")} | accuracies)
        )
    print(f"wrote {arguments.out / 'report.html'} and report.json beside it", file=sys.stderr)

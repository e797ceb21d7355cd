"""Reports every measured cell beside the paper's published figure."""

import json
from pathlib import Path
from typing import Any

from offline_training.html_report import write_page
from offline_training.poisoning.paper.published import CELLS, COLUMNS, EPSILONS, PAPER, SHARES
from offline_training.run_cache import finished
from tsr_perception.common.files import write_text


def _run(folder: Path) -> dict[str, Any]:
    run = json.loads((folder / "run.json").read_bytes())
    return {**run, "cells": finished(folder, CELLS), "paper": PAPER.get(run["classes"], {})}


def write_report(out: Path) -> list[dict[str, Any]]:
    """One entry for each data set and protocol, so that each cell says what it used."""
    runs = [_run(path.parent) for path in out.glob("cells/*/run.json")]
    runs.sort(key=lambda run: (run["data"], run["architecture"], run["epochs"]))
    write_text(out / "report.json", json.dumps(runs, indent=1))
    layout = {"columns": COLUMNS, "epsilons": EPSILONS, "shares": SHARES}
    write_page(out / "report.html", "poisoning/paper/report.html", runs=runs, **layout)
    return runs

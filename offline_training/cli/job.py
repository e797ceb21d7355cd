"""Sets up a training job: its folders, its hardware and its provenance record."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import msgspec

from offline_training.data.dataset import Dataset
from offline_training.data.readers.folders import content_hash
from offline_training.run_cache import digest
from offline_training.training.config import HardwareConfig, TrainConfig
from tsr_perception.bundle.manifest import MANIFEST_NAME
from tsr_perception.bundle.storage import Bundle, load_bundle
from tsr_perception.cli.program import given
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import check_outputs, json_of, write_text
from tsr_perception.report.page import is_report
from tsr_perception.settings import checked

if TYPE_CHECKING:
    import torch

    from offline_training.training.loop import Run

WORK_FILES = ("run.json", "candidate", "audit-*.html", "repaired-*", "*.safetensors")


def refuse_existing(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists already; give --out a new folder")


def check_reports(out: Path, form: object) -> None:
    """`form`: the type that an earlier report.json of this command has."""
    check_outputs([(out / "report.json", json_of(form)), (out / "report.html", is_report)])


class _Record(TypedDict):
    data: list[dict[str, Any]]
    processes: int
    seed: int


def _is_bundle_alone(folder: Path) -> bool:
    names = {path.name for path in folder.rglob("*") if not path.is_dir()}
    return {name for name in names if not name.endswith(".onnx")} == {MANIFEST_NAME}


def _check_work(work: Path) -> None:
    """What a run writes there must be absent, or be an earlier run's."""
    record, candidate = work / "run.json", work / "candidate"
    if work.exists() and not work.is_dir():
        raise InputError(f"{work} is a file; give --work a folder")
    if record.is_file() and json_of(_Record)(record):
        taken = [candidate] if candidate.exists() and not _is_bundle_alone(candidate) else []
    else:
        taken = [path for pattern in WORK_FILES for path in work.glob(pattern)]
    if taken:
        raise InputError(
            f"{taken[0]} is not from an earlier run, and would be lost; give another --work"
        )


def open_hardware(arguments: Namespace) -> tuple["torch.device", int]:
    """The device, and this process's share of the CPU's threads."""
    hardware = checked(HardwareConfig, given(HardwareConfig, arguments))

    import torch

    from offline_training.models.devices import choose_device

    sharers = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    threads = hardware.threads or max(1, (os.cpu_count() or 1) // sharers)
    torch.set_num_threads(threads)
    return choose_device(hardware.device), threads


def sources(datasets: Sequence[Dataset]) -> list[dict[str, Any]]:
    return [
        {"layout": data.layout, "images": len(data.samples), "sha256": data.fingerprint()}
        for data in datasets
    ]


def _claim(work: Path, record: dict[str, Any]) -> None:
    """Checkpoints resume only the run that wrote them."""
    path, text = work / "run.json", json.dumps(record, indent=2)
    if any(work.glob("*.safetensors")) and not (path.exists() and path.read_text() == text):
        raise InputError(
            f"{work} holds a run with other data or settings; repeat that run's command to "
            "resume it, or give another --work"
        )
    write_text(path, text)


@dataclass(frozen=True)
class Job:
    arguments: Namespace
    config: TrainConfig
    work: Path
    present: Bundle

    @staticmethod
    def of(arguments: Namespace) -> "Job":
        config, out = checked(TrainConfig, given(TrainConfig, arguments)), arguments.out.resolve()
        work = (arguments.work or out.with_name(f"{out.name}.work")).resolve()
        refuse_existing(arguments.out)
        if work.is_relative_to(out):
            raise InputError("--work lies inside --out; give it a folder of its own")
        _check_work(work)
        return Job(arguments, config, work, load_bundle(arguments.bundle))

    @cached_property
    def svgs(self) -> list[Path]:
        from offline_training.data.synthesis.drawing_files import list_drawings

        return [path for root in self.arguments.catalogue or () for path in list_drawings(root)]

    @contextmanager
    def running(
        self, datasets: Sequence[Dataset], **more: object
    ) -> Iterator[tuple["Run", dict[str, Any]]]:
        """The run, and its record for the manifest."""
        if not any(sample.signs for data in datasets for sample in data.samples):
            raise InputError("the training data has no labelled sign; check its label files")
        drawings = {path.name: content_hash(path) for path in self.svgs}
        more["catalogue"] = digest(drawings) if drawings else None
        device, threads = open_hardware(self.arguments)

        from offline_training.training import distributed
        from offline_training.training.loop import Run

        with distributed.process_group(device):
            config = msgspec.structs.asdict(self.config)
            record = {
                "data": sources(datasets),
                **config,
                "processes": distributed.world_size(),
                **more,
            }
            if distributed.is_primary():
                _claim(self.work, record)
            yield Run(self.work, self.config.seed, device, threads, self.config.effort), record

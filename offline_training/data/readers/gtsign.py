"""Reads GTSIGN-220: one numbered folder a class, and their labels in `classes.csv`."""

from pathlib import Path

from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.dataset import Annotation, Dataset, Sample, Split
from offline_training.data.readers.paths import find, subfolders
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import list_images

PLATE_KINDS = {
    "plate_weight": "plate_vehicles",
    "plate_stop_ahead": "plate_distance",
    "plate_noise": "plate_other|plate_times",
}
VEHICLE_PLATES = (189, 191, 193, 194)  # The table calls these `plate_other`: lorry, bus and so on.


def _annotation(folder: int, cell: str) -> Annotation:
    names = "plate_vehicles" if folder in VEHICLE_PLATES else PLATE_KINDS.get(cell, cell)
    label, *others = (
        name
        if name in GERMAN_LABELS
        else "plate_other"
        if name.startswith("plate_")
        else OTHER_SIGN
        for name in names.split("|")
    )
    return Annotation(label, others=tuple(others))


def _photograph(path: Path) -> str:
    return path.stem.partition("_")[0]


def read_gtsign(root: Path, split: Split) -> Dataset | None:
    table, images = find(root, "classes.csv"), find(root, split)
    folders = subfolders(images) if table and images else []
    if not table or not folders or not all(folder.name.isdecimal() for folder in folders):
        return None
    cells = {
        tables.parse_number(row["folder"], where): row["labels"].lower()
        for where, row in tables.read_records(table, ("folder", "labels"))
    }
    samples = []
    for folder in folders:
        if (number := int(folder.name)) not in cells:
            raise InputError(f"{table} has no row for the folder {folder.name}")
        sign = _annotation(number, cells[number])
        # The publisher cut some signs twice, once for each part.
        twin = find(root, f"test/{folder.name}") if split == "train" else None
        tested = set(map(_photograph, list_images(twin))) if twin else set()
        samples += [
            Sample(path, (sign,), _photograph(path))
            for path in list_images(folder)
            if _photograph(path) not in tested
        ]
    return Dataset("gtsign220", "crops", GERMAN_LABELS, samples, is_loose=True)

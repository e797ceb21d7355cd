"""Reads GTSRB, in the publisher's and the Kaggle layout, and GTSDB."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

from offline_training.data.catalogue import GTSRB_LABELS
from offline_training.data.dataset import Annotation, Dataset, Sample, Split
from offline_training.data.readers.paths import ImageFinder, find, subfolders
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import list_images

ROI_COLUMNS = ("Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2")
TRACK_SHARED_WITH_TEST = "stop/00023"  # Eight of its images are in the official test set.
FIRST_GTSDB_TEST_FRAME = 600
GTSDB_FRAMES_A_GROUP = 10


def _annotation(corners: Sequence[str], class_id: str, where: str) -> Annotation:
    left, top, right, bottom = (tables.parse_pixels(cell, where) for cell in corners)
    if right < left or bottom < top:
        raise InputError(f"{where}: the corners must be left, top, right, bottom")
    label = tables.parse_label(class_id, GTSRB_LABELS, where)
    return Annotation(label, (left, top, right + 1, bottom + 1))  # The files' are inclusive.


def _gtsrb_samples(table: Path, images: Path, name_column: str) -> Iterator[Sample]:
    locate = ImageFinder(images)
    for where, row in tables.read_records(table, (name_column, *ROI_COLUMNS, "ClassId")):
        path = locate(row[name_column.lower()], where)
        sign = _annotation([row[name.lower()] for name in ROI_COLUMNS], row["classid"], where)
        track = path.stem.split("_")[-2] if "_" in path.stem else path.stem
        yield Sample(path, (sign,), f"{sign.label}/{track}")


def _publisher_samples(root: Path, split: Split) -> Iterator[Sample]:
    part = "Final_Training" if split == "train" else "Final_Test"
    images = find(root, f"{part}/Images", f"GTSRB/{part}/Images")
    if images is None:
        return
    for folder in subfolders(images) if split == "train" else [images]:
        name = f"GT-{folder.name}.csv" if split == "train" else "GT-final_test.csv"
        table = find(folder, name) or find(root, name, f"GTSRB/{name}")
        if table is None:
            raise InputError(f"{name}, with the labels of {folder}, is missing")
        yield from _gtsrb_samples(table, folder, "Filename")


def read_gtsrb(root: Path, split: Split) -> Dataset | None:
    table = find(root, f"{split}.csv")
    found = _gtsrb_samples(table, root, "Path") if table else _publisher_samples(root, split)
    samples = [sample for sample in found if sample.group != TRACK_SHARED_WITH_TEST]
    if table and not samples:
        raise InputError(f"{table} lists no images; copy it again")
    return Dataset("gtsrb", "crops", GTSRB_LABELS, samples) if samples else None


def _is_heading(row: tuple[str, list[str]]) -> bool:
    _, cells = row
    return not any(cell[:1].isdigit() for cell in cells[1:])


def read_gtsdb(root: Path, split: Split) -> Dataset | None:
    table = find(root, f"{split}/gt.txt", "gt.txt")
    if table is None:
        return None
    locate = ImageFinder(table.parent)
    signs: dict[Path, list[Annotation]] = {path: [] for path in list_images(table.parent)}
    for where, row in dropwhile(_is_heading, tables.read_rows(table)):
        cells = list(filter(None, row))
        if len(cells) != 6:
            raise InputError(f"{where}: expected name;left;top;right;bottom;class")
        sign = _annotation(cells[1:5], cells[5], where)
        in_frame = signs[locate(cells[0], where)]
        if sign not in in_frame:
            in_frame.append(sign)
    if not any(signs.values()):
        raise InputError(f"{table} lists no signs; copy it again")
    samples = [
        Sample(path, tuple(in_frame), str(index // GTSDB_FRAMES_A_GROUP))
        for index, (path, in_frame) in enumerate(signs.items())
    ]
    if table.parent == root and len(samples) == 900:  # The publisher's archive holds both splits.
        cut = FIRST_GTSDB_TEST_FRAME
        samples = samples[:cut] if split == "train" else samples[cut:]
    return Dataset("gtsdb", "scenes", GTSRB_LABELS, samples)

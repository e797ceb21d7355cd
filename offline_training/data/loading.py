"""Loads a data set of any known layout, and splits it by physical sign."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from offline_training.data.dataset import Dataset, Split
from offline_training.data.readers.class_names import rename_classes
from offline_training.data.readers.coco import read_coco_records
from offline_training.data.readers.cvat import parse_cvat_records
from offline_training.data.readers.documents import iter_xml
from offline_training.data.readers.exports import build_dataset
from offline_training.data.readers.file_index import FileIndex
from offline_training.data.readers.folders import read_class_folders, read_ctsrd
from offline_training.data.readers.gtsign import read_gtsign
from offline_training.data.readers.gtsrb_gtsdb import read_gtsdb, read_gtsrb
from offline_training.data.readers.records import ImageRecord
from offline_training.data.readers.voc import assign_voc_parts, parse_voc_record
from offline_training.data.readers.yolo import read_yolo_records
from tsr_perception.common.errors import InputError

VALIDATION_SHARE = {"crops": 0.08, "scenes": 0.15}


def _try_layouts(root: Path, split: Split) -> Iterator[Dataset | None]:
    """Yield each layout's reading of `root`, in order of precedence; None if it does not apply."""
    for read_published_set in (read_gtsrb, read_gtsdb, read_gtsign, read_ctsrd):
        yield read_published_set(root, split)
    index = FileIndex(root)
    yolo_records, labels = read_yolo_records(index)
    yield build_dataset("yolo", index, yolo_records, split, labels)
    yield build_dataset("coco", index, read_coco_records(index), split)
    voc_records, cvat_records = list[ImageRecord](), list[ImageRecord]()
    for path, document in iter_xml(index):
        if document.tag == "annotation":
            voc_records.append(parse_voc_record(index, path, document))
        elif document.tag == "annotations":
            cvat_records += parse_cvat_records(path, document)
    if voc_records:
        yield build_dataset("voc", index, assign_voc_parts(index, voc_records), split)
    yield build_dataset("cvat", index, cvat_records, split)
    yield read_class_folders(index, split)


def read_if_any(root: Path, split: Split) -> Dataset | None:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the folder that holds the data set")
    dataset = next(filter(None, _try_layouts(root, split)), None)
    # A data set with no samples is in a known layout, but lacks this split.
    return rename_classes(root, dataset) if dataset and dataset.samples else None


def read_dataset(root: Path, split: Split) -> Dataset:
    if dataset := read_if_any(root, split):
        return dataset
    raise InputError(
        f"{root} holds no {split} data in a known layout "
        "(GTSRB, GTSDB, GTSIGN-220, CTSRD, YOLO, COCO, Pascal VOC, CVAT, class folders)"
    )


def read_parts(root: Path) -> tuple[Dataset, Dataset | None]:
    """The training part, and the test part if that is not just the same images again."""
    training, test = read_dataset(root, "train"), read_if_any(root, "test")
    return training, None if test == training else test


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """(training, validation). No seed: a sign held out for one bundle is held out for all."""
    strata: dict[str, set[str]] = defaultdict(set)
    for sample in dataset.samples:
        strata[sample.signs[0].label if dataset.kind == "crops" else ""].add(sample.group)
    held: set[str] = set()
    for groups in strata.values():
        count = min(max(1, round(len(groups) * VALIDATION_SHARE[dataset.kind])), len(groups) - 1)
        shuffled = sorted(groups, key=lambda group: hashlib.sha256(group.encode()).digest())
        held.update(shuffled[:count])
    return (
        replace(dataset, samples=[item for item in dataset.samples if item.group not in held]),
        replace(dataset, samples=[item for item in dataset.samples if item.group in held]),
    )


def read_split(root: Path, split: str) -> Dataset:
    """The `test` part, or the `validation` part that training holds out."""
    if split == "test":
        return read_dataset(root, "test")
    dataset = hold_out(read_dataset(root, "train"))[1]
    if not dataset.samples:
        raise InputError(f"{root} is too small to have a validation part; add images")
    return dataset


def read_crop_parts(root: Path) -> tuple[Dataset, Dataset | None]:
    training, test = read_parts(root)
    if training.kind != "crops":
        raise InputError(f"{root} holds whole frames; give a set of crops")
    return training, test

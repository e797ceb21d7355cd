"""Reads crops sorted into one folder a class, and CTSRD's annotation files."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from offline_training.data.dataset import Annotation, Dataset, Sample, Split
from offline_training.data.readers.class_names import make_name_key
from offline_training.data.readers.file_index import FileIndex
from offline_training.data.readers.part_names import parse_exact_part
from offline_training.data.readers.paths import ImageFinder, find, subfolders
from offline_training.data.readers.records import Part, warn_about
from tsr_perception.collect.store import NAME
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import as_text
from tsr_perception.inputs.images import list_images

CTSRD_LABELS = tuple(f"{index:03}" for index in range(58))
LABEL_SUFFIXES = (".csv", ".json", ".jsonl", ".tsv", ".txt", ".xml")
# What the layouts of whole frames call their folders.
_NO_CLASS = re.compile(
    r"(jpeg)?im(age|g)s?(_?\d+)?|frames|photos|pictures|obj_\w+_data|(train(ing)?|val|test)\d+",
    re.IGNORECASE,
)
_LAYOUT_ADVICE = "export the set as YOLO, COCO or Pascal VOC, or sort crops into one folder a class"
_BOXES = re.compile(rb"\b(bbox(_x1?)?|bndbox|box2d|x_?min|xtl)\b", re.IGNORECASE)


def content_hash(path: Path) -> str:
    """As a group, it keeps the copies of one file on one side of a split."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def sign_group(path: Path, label: str) -> str:
    """The same for the crops of one physical sign, as far as their names tell."""
    if collected := NAME.fullmatch(path.stem):
        return collected[1]
    track = re.fullmatch(r"(?:\d{5}_)?(\d{5})_\d{5}", path.stem)  # GTSRB's way to name a track.
    return f"{label}/{track[1]}" if track else content_hash(path)


def _files(folder: Path) -> Iterator[Path]:
    found = (path for path in folder.iterdir() if path.suffix.lower() in LABEL_SUFFIXES)
    return (path for path in found if path.is_file() and path.name != "poison.json")


def _label_file(root: Path, folder: Path, classes: dict[str, list[Path]]) -> Path | None:
    """One that says what these images show, so that their folders do not."""
    images = [path for paths in classes.values() for path in paths]
    stems = {path.stem for path in images}
    is_lone = sum(map(bool, classes.values())) == 1
    homes = [root, folder, *(p for p in subfolders(root) if not classes.get(p.name, ()))]
    for path in (path for home in dict.fromkeys(homes) for path in _files(home)):
        with path.open("rb") as file:
            text = file.read(tables.MAX_TEXT_BYTES)
        if (is_lone or _BOXES.search(text)) and (
            path.stem in stems or any(os.fsencode(image.name) in text for image in images[:20])
        ):
            return path
    beside = (path for name in classes for path in _files(folder / name) if path.stem in stems)
    return next((path for path in beside if path.suffix.lower() in (".txt", ".xml")), None)


def _objection(root: Path, folder: Path, classes: dict[str, list[Path]]) -> str:
    """Why these folders are not classes, if so."""
    if labels := _label_file(root, folder, classes):
        return f"{labels} holds labels in a layout that is not known; {_LAYOUT_ADVICE}"
    for name in (name for name, paths in classes.items() if paths):
        if _NO_CLASS.fullmatch(name):
            return f"{folder / name} is not a class, and has no known labels; {_LAYOUT_ADVICE}"
        if as_text(name) != name:
            return f"{folder / name} cannot name a class, since it is not UTF-8; rename it"
    return ""


def _list_classes(directory: Path) -> dict[str, list[Path]]:
    return {path.name: list_images(path) for path in subfolders(directory)}


def _find_parts(root: Path) -> defaultdict[Part, list[Path]]:
    """Return the subdirectories of `root` that are parts. One may be a class, such as `train`."""
    parts, directories = defaultdict[Part, list[Path]](list), subfolders(root)
    has_classes = not all(parse_exact_part(directory.name) for directory in directories)
    for directory in directories:
        part = parse_exact_part(directory.name)
        if part and not (has_classes and list_images(directory) and not subfolders(directory)):
            parts[part].append(directory)
    return parts


def _read_samples(root: Path, directories: Sequence[Path]) -> list[Sample]:
    samples = []
    for directory in directories:
        classes = _list_classes(directory)
        if any(classes.values()) and (objection := _objection(root, directory, classes)):
            raise InputError(objection)
        samples += [
            Sample(path, (Annotation(label),), sign_group(path, label))
            for label, paths in classes.items()
            for path in paths
        ]
    return samples


def _remove_copies(samples: Sequence[Sample], originals: Sequence[Sample]) -> list[Sample]:
    """Return the `samples` that match none of `originals` in both name and group."""
    keys = {(sample.path.name, sample.group) for sample in originals}
    return [sample for sample in samples if (sample.path.name, sample.group) not in keys]


def read_class_folders(index: FileIndex, split: Split) -> Dataset | None:
    """The `val` part is the test split, unless a `test` part has classes; then it is trained on."""
    root, parts = index.root, _find_parts(index.root)
    is_divided = bool(parts)
    has_training = bool(parts["train"] or parts["trainval"])
    test_directories, val_directories = (
        [
            directory
            for directory in directories
            if any((classes := _list_classes(directory)).values())
            and not (has_training and _objection(root, directory, classes))  # It has no labels.
        ]
        for directories in (parts["test"], parts["val"])
    )
    if split == "test":
        directories = (test_directories or val_directories) if is_divided else [root]
        samples = _read_samples(root, directories)
    else:
        directories = list(parts["train"]) if is_divided else [root]
        samples = _read_samples(root, directories)
        is_val_trained_on = test_directories or not has_training
        if others := parts["trainval"] + (val_directories if is_val_trained_on else []):
            test = _read_samples(root, test_directories if is_val_trained_on else val_directories)
            for directory in others:
                samples += _remove_copies(_read_samples(root, [directory]), [*samples, *test])
            directories += others
    if not samples:
        if unsorted := next(filter(list_images, parts["train"] if split == "train" else ()), None):
            raise InputError(
                f"{unsorted} is not a class, and has no known labels; {_LAYOUT_ADVICE}"
            )
        return None
    labels = dict.fromkeys(path.name for parent in directories for path in subfolders(parent))
    if split == "test":  # The first spelling of a class is kept, so training's come first.
        keys = set(map(make_name_key, labels))
        spellings = (path.name for parent in parts["train"] for path in subfolders(parent))
        labels = dict.fromkeys(name for name in spellings if make_name_key(name) in keys) | labels
    else:
        used_labels = {sample.signs[0].label for sample in samples}
        if empty := [label for label in labels if label not in used_labels]:
            names = ", ".join(empty)
            raise InputError(f"{directories[0]}: no images for {names}; fill or remove the folder")
    used_directories = [*parts["train"], *parts["trainval"], *val_directories, *test_directories]
    parents = set(map(index.get_relative_name, used_directories)) or {""}
    names_by_depth = (index.get_relative_name(path).split("/") for path in index.images)
    stray = ["/".join(x) for x in names_by_depth if len(x) < 2 or "/".join(x[:-2]) not in parents]
    warn_about(root, "images that are not directly in a class folder, which are left out", stray)
    return Dataset("class folders", "crops", tuple(labels), samples)


def read_ctsrd(root: Path, split: Split) -> Dataset | None:
    table = find(root, f"TsignRecg{split}{4170 if split == 'train' else 1994}Annotation.txt")
    if table is None:
        return None
    locate = ImageFinder(find(root, f"tsrd-{split}", split) or root)
    samples = []
    for where, cells in tables.read_rows(table):
        if len(cells) < 8:
            raise InputError(f"{where}: expected name;width;height;left;top;right;bottom;class")
        left, top, right, bottom = (tables.parse_pixels(cell, where) for cell in cells[3:7])
        label = tables.parse_label(cells[7], CTSRD_LABELS, where)
        path = locate(cells[0], where)
        sign = Annotation(label, (left, top, right, bottom))
        samples.append(Sample(path, (sign,), content_hash(path)))
    return Dataset("ctsrd", "crops", CTSRD_LABELS, samples)

"""Reads frames with YOLO labels, in the layouts of Ultralytics, Darknet and labelImg."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from offline_training.data.readers.file_index import FileIndex, PathKey, list_spellings
from offline_training.data.readers.part_names import parse_part
from offline_training.data.readers.paths import find
from offline_training.data.readers.records import ImageRecord, Part
from offline_training.data.readers.yolo_config import NAME_FILES, ClassList, YoloConfig
from offline_training.data.readers.yolo_rows import RowParser
from tsr_perception.common.errors import InputError

_IMAGE_DIRECTORIES = ("images", "jpegimages", "imgs", "img")
_LABEL_DIRECTORIES = ("labels", "annotations")


def _iter_label_directories(directory: PathKey) -> Iterator[PathKey]:
    """Yield the directories that may hold the labels of the images in `directory`."""
    for position in reversed(range(len(directory))):
        if directory[position] in _IMAGE_DIRECTORIES:
            for name in _LABEL_DIRECTORIES:
                yield (*directory[:position], name, *directory[position + 1 :])
    yield directory
    yield (*directory, "labels")


def _match_label_files(index: FileIndex, text_files: list[Path]) -> dict[Path, Path]:
    """Return the label file of each image that has one."""
    files = {index.keys[path]: path for path in text_files}
    matches = {}
    for image in index.images:
        *directory, name = index.keys[image]
        keys = (
            (*label_directory, f"{stem}.txt")
            for label_directory in _iter_label_directories(tuple(directory))
            for stem in (os.path.splitext(name)[0], name)
        )
        if label_file := next(filter(None, map(files.get, keys)), None):
            # Where names differ only in letter case, each image has its own file.
            exact = label_file.with_stem(image.stem)
            matches[image] = exact if exact in index.keys else label_file
    return matches


def _match_detached_files(
    index: FileIndex, text_files: list[Path], matches: dict[Path, Path]
) -> None:
    """Add to `matches` the label files of an export whose images were added elsewhere."""
    matched, patterns = set(matches.values()), "obj_.+_data" + "|labels" * (not matches)
    for path in text_files:
        directory = index.keys[path][:-1]
        if path in matched or not any(re.fullmatch(patterns, name) for name in directory):
            continue
        names = list_spellings(index.get_relative_name(path.with_suffix("")))
        image = index.find_image(names, path)
        if image and matches.setdefault(image, path) != path:
            raise InputError(f"{matches[image]} and {path} both label {image}; add the other image")


def _check_unmatched_files(
    index: FileIndex, text_files: list[Path], matches: dict[Path, Path]
) -> None:
    """Raise if a file in a directory of labels has no image."""
    matched = set(matches.values())
    directories = {path.parent for image, path in matches.items() if path.parent != image.parent}
    for path in text_files:
        if path in matched or path.parent not in directories:
            continue
        is_list = parse_part(path.stem) and not any(map(str.isdigit, path.stem))
        if not (is_list or path.stem.lower().startswith(("readme", "license", "labels"))):
            raise InputError(f"{path} has no image in {index.root}; add the image or remove it")


def _list_labelled_directories(index: FileIndex, matches: dict[Path, Path]) -> set[PathKey]:
    """Return the directories in which an image with no label file shows no sign."""
    labelled = {index.keys[image][:-1] for image in matches}
    return labelled | {
        directory
        for directory in {index.keys[image][:-1] for image in index.images} - labelled
        for key in _iter_label_directories(directory)
        if key != directory and "labels" in key and find(index.root, "/".join(key))
    }


def _assign_parts(
    index: FileIndex, config: YoloConfig, matches: dict[Path, Path]
) -> Iterator[tuple[Path, Collection[Part]]]:
    """Yield each image of the set with its parts. A list of training images excludes others."""
    listed_parts = config.list_parts(set(matches.values()))
    has_training_list = any(parts & {"train", "trainval"} for parts in listed_parts.values())
    labelled_directories = _list_labelled_directories(index, matches)
    for image in index.images:
        parts = listed_parts.get(image, set())
        if index.keys[image][:-1] not in labelled_directories:
            if "train" in parts:
                raise InputError(
                    f"{image.parent} has no directory of labels, though other images have; "
                    "add an empty label file if its images show no sign"
                )
        elif parts:
            yield image, sorted(parts)
        else:
            part = index.get_part(matches.get(image, image)) or index.get_part(image)
            if part in ("val", "test") or not has_training_list:
                yield image, [part]


def read_yolo_records(index: FileIndex) -> tuple[list[ImageRecord], list[str]]:
    """Return the records, and the class names in the order of their ids."""
    text_files = [path for path in index.list_files(".txt") if path.name.lower() not in NAME_FILES]
    matches = _match_label_files(index, text_files) if text_files else {}
    _match_detached_files(index, text_files, matches)
    if not matches:
        return [], []
    _check_unmatched_files(index, text_files, matches)
    config, parser = YoloConfig(index), RowParser()
    records, class_lists = list[ImageRecord](), dict[ClassList, None]()
    for image, parts in _assign_parts(index, config, matches):
        shapes = []
        if label_file := matches.get(image):
            if (class_list := config.get_class_list(label_file.parent)) is None:
                raise InputError(
                    f"{label_file} holds labels, but {index.root} has no class names for YOLO; "
                    "add data.yaml or classes.txt"
                )
            class_lists[class_list] = None
            shapes = parser.parse_file(label_file, *class_list)
        record = ImageRecord(
            label_file or image, [index.get_relative_name(image)], None, shapes, image=image
        )
        records += [record._replace(part=part) for part in parts]
    parser.check_polygons()
    return records, list(dict.fromkeys(label for item in class_lists for label in item.labels))

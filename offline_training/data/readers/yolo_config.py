"""Reads a YOLO set's class names and parts: Ultralytics' YAML, Darknet's files, `classes.txt`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from offline_training.data.readers.documents import read_lines
from offline_training.data.readers.file_index import FileIndex, PathKey, make_key
from offline_training.data.readers.part_names import parse_exact_part, parse_part
from offline_training.data.readers.records import Part, warn_about
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import is_image

YAML_STEMS = ("data", "dataset")
NAME_FILES = ("classes.txt", "predefined_classes.txt", ".names", "_darknet.labels")
_DARKNET_SETTINGS = ("classes", "names", "backup", "eval", "results", "labels", "top", "map")


class ClassList(NamedTuple):
    labels: tuple[str, ...]
    keypoint_value_count: int = 0  # In each row of a pose set.


def _group_by_parent(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict[Path, list[Path]](list)
    for path in paths:
        groups[path.parent].append(path)
    return groups


def _read_yaml(path: Path) -> dict[str, Any]:
    """Return an empty mapping if the file holds none. Raise if a data.yaml does not parse."""
    try:
        # BaseLoader keeps a class called `no` or `010` as text.
        content = yaml.load(tables.read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if path.stem.lower() not in YAML_STEMS:
            return {}
        cause = " ".join(str(error).split())
        raise InputError(f"{path} needs `names`, but is not valid YAML ({cause})") from error
    return content if isinstance(content, dict) else {}


def _parse_class_list(path: Path, content: dict[str, Any]) -> ClassList:
    if isinstance(names := content.get("names"), dict):
        names = [names.get(str(class_id)) for class_id in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{path} needs `names`: a list, or a map from 0, 1, ... to names")
    match content.get("kpt_shape"):
        case None | "":
            return ClassList(tuple(names))
        case [str(count), "2" | "3" as dimension] if count.isdecimal():
            return ClassList(tuple(names), int(count) * int(dimension))
    raise InputError(f"{path}: `kpt_shape` is {content['kpt_shape']}; expected [COUNT, 2 or 3]")


class YoloConfig:
    def __init__(self, index: FileIndex) -> None:
        self._index = index
        self._files = {key: path for path, key in index.keys.items()}
        self._images_by_directory = defaultdict[PathKey, list[Path]](list)
        for path in index.images:
            for end in range(len(index.keys[path])):
                self._images_by_directory[index.keys[path][:end]].append(path)
        self._yaml_files = self._select_yaml_files()
        name_files = index.list_files(*NAME_FILES)
        self._class_files = [*self._yaml_files, *name_files]
        # In order of precedence.
        self._class_files_by_directory = list(map(_group_by_parent, (self._yaml_files, name_files)))
        self.get_class_list = cache(self._find_class_list)

    def _select_yaml_files(self) -> dict[Path, dict[str, Any]]:
        """Return each directory's data.yaml or dataset.yaml, or else its files with `names`."""
        paths = self._index.list_files(".yaml", ".yml")
        standard = {path: _read_yaml(path) for path in paths if path.stem.lower() in YAML_STEMS}
        directories = {path.parent for path in standard}
        others = {path: _read_yaml(path) for path in paths if path.parent not in directories}
        return standard | {path: content for path, content in others.items() if "names" in content}

    def _find_class_list(self, directory: Path) -> ClassList | None:
        """Return the classes of the label files in `directory`, from the nearest file of names."""
        ancestors = [directory, *directory.parents]
        groups = chain(
            (files.get(path) for files in self._class_files_by_directory for path in ancestors),
            ([x for x in self._class_files if x.is_relative_to(path)] for path in ancestors),
        )
        class_lists = {
            _parse_class_list(path, self._yaml_files[path])
            if path in self._yaml_files
            else ClassList(tuple(read_lines(path))): path
            for path in next(filter(None, groups), [])
        }
        for class_list, path in class_lists.items():
            if not class_list.labels:
                raise InputError(f"{path} lists no class names")
        if len(class_lists) > 1:
            first, second, *_ = class_lists.values()
            raise InputError(f"{first} and {second} give different class names; keep one")
        return next(iter(class_lists), None)

    def _iter_entries(self) -> Iterator[tuple[Path, Part, str]]:
        """Yield (configuration file, part, path) for each path that a configuration names."""
        for path, content in self._yaml_files.items():
            for key, value in content.items():
                if part := parse_exact_part(str(key)):
                    for name in filter(None, value if isinstance(value, list) else [value]):
                        if name not in ("null", "None", "~"):
                            yield path, part, f"{content.get('path') or '.'}/{name}"
        for path in self._index.list_files(".data"):
            for line in read_lines(path):
                key, separator, value = map(str.strip, line.partition("="))
                if separator and key[:1] != "#" and key not in _DARKNET_SETTINGS:
                    yield path, parse_part(key), value

    def _list_images(self, list_file: Path, part: Part) -> Iterator[Path | str]:
        """Yield the path of each image in `list_file`, or its name if the image is missing."""
        for name in read_lines(list_file):
            yield self._index.find_image([name], list_file, part) or name

    def _resolve_entry(self, source: Path, part: Part, name: str) -> list[Path | str] | None:
        """Return the images of a directory, a list file or an image; None if `name` is missing.

        The path was often written on another machine, so its longest existing suffix is used.
        """
        key, base = make_key(name), self._index.keys[source][:-1]
        # Ultralytics also looks in `datasets`.
        bases = [base, (*base, "datasets"), *(base[:end] for end in reversed(range(len(base))))]
        for start in range(len(key) or 1):
            for candidate in (directory + key[start:] for directory in bases):
                if images := self._images_by_directory.get(candidate):
                    return list(images)
                if path := self._files.get(candidate):
                    return [path] if is_image(path) else list(self._list_images(path, part))
            if key and parse_exact_part(key[start]) == part != "":
                break  # A missing test/images must not resolve to images.
        return None

    def list_parts(self, label_files: set[Path]) -> dict[Path, set[Part]]:
        """Return the parts of each image that a configuration or a list names."""
        entries = list(self._iter_entries())
        if not entries:  # Darknet's lists, and those of Ultralytics' autosplit.
            entries = [
                (path, part, path.name)
                for path in self._index.list_files(".txt")
                if path not in label_files
                and (part := parse_exact_part(path.stem.removeprefix("autosplit_")))
            ]
        parts, missing = defaultdict[Path, set[Part]](set), []
        for source, part, name in entries:
            if (images := self._resolve_entry(source, part, name)) is None:
                missing.append(f"{name.removeprefix('./')} in {source.name}")
            for image in images or ():
                if isinstance(image, Path):
                    parts[image].add(part)
                elif part == "train":
                    raise InputError(f"{source}: there is no image {image} in {self._index.root}")
                else:
                    missing.append(f"{image} in {source.name}")
        warn_about(self._index.root, "listed paths that hold no image", missing)
        return parts

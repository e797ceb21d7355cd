"""Gives a data set's classes their standard spelling, and applies its `class_map.csv`."""

import re
import unicodedata
from dataclasses import replace
from functools import cache
from pathlib import Path

from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.dataset import Annotation, Dataset
from offline_training.data.readers.paths import find
from offline_training.data.readers.records import warn_about
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError

IGNORED_CLASS = "ignore"
_LABELS_BY_LETTERS = {label.replace("_", ""): label for label in GERMAN_LABELS}
_NUMBERED_LABEL = re.compile(
    r"(end_?)?(speed_?limit|zone)_?\(?0*([1-9][0-9]*)(?:_?(?:km[/_]?h|kph))?\)?"
)
_LIMIT_WORD = re.compile(r"speed|limit|tempo|km[/_]?h|kph|mph")


def _clean_name(name: str) -> str:
    """Return `name` in NFC, with single plain spaces and no invisible characters."""
    spaced = " ".join(name.split())
    visible = "".join(char for char in spaced if unicodedata.category(char) not in ("Cc", "Cf"))
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def make_name_key(name: str) -> str:
    """Return the same key for names that differ only in case, separators or Unicode form."""
    folded = unicodedata.normalize("NFKC", _clean_name(name)).casefold()
    return re.sub(r"[\s_\-\u2010-\u2015]+", "_", folded).strip("_") or folded


def find_standard_label(name: str) -> str | None:
    """Return the label that `name` is a spelling of, or None for a class of the user's own."""
    key = make_name_key(name).rstrip(".,;")
    if match := _NUMBERED_LABEL.fullmatch(key):
        prefix = "zone" if match[2] == "zone" else "speed_limit"
        return f"{'end_' if match[1] else ''}{prefix}_{match[3]}"
    return _LABELS_BY_LETTERS.get(key.replace("_", ""))


def _read_class_map(root: Path) -> dict[str, str]:
    """Return the new names by the keys of the old."""
    names: dict[str, str] = {}
    if path := find(root, "class_map.csv"):
        for location, row in tables.read_records(path, ("from", "to")):
            if names.setdefault(make_name_key(row["from"]), row["to"]) != row["to"]:
                raise InputError(f"{location}: {row['from']} is given two names; keep one")
    return names


def rename_classes(root: Path, dataset: Dataset) -> Dataset:
    """Apply the class map in `root`, and merge the spellings of each class.

    A class of the user's own keeps its first spelling in `dataset.labels`.
    """
    class_map, spellings = _read_class_map(root), dict[str, str]()

    @cache
    def rename_label(label: str) -> str:
        name = class_map.get(make_name_key(label), label)
        if class_map and make_name_key(name) == IGNORED_CLASS:
            return ""
        spelling = spellings.setdefault(make_name_key(name), _clean_name(name))
        return find_standard_label(name) or spelling

    def rename_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(rename_label, labels))))

    labels = rename_labels(dataset.labels)
    unused = class_map.keys() - set(map(make_name_key, dataset.labels))
    warn_about(root, "rows of class_map.csv that match no class of this split", unused)
    description = "classes named like a limit that set none; rename them in class_map.csv"
    custom = (label for label in labels if not find_standard_label(label))
    keys = {label: make_name_key(label) for label in custom}
    limit_like = [x for x, key in keys.items() if _LIMIT_WORD.search(key) and re.search(r"\d", key)]
    warn_about(root, description, limit_like)
    if all(rename_label(label) == label for label in dataset.labels):
        return replace(dataset, labels=labels)
    samples = []
    for sample in dataset.samples:
        signs = [
            Annotation(names[0], sign.box, names[1:])
            for sign in sample.signs
            if (names := rename_labels(sign.labels))
        ]
        if signs or dataset.kind == "scenes":
            samples.append(replace(sample, signs=tuple(signs)))
    return replace(dataset, labels=labels, samples=samples)

"""Assigns an export's images to the training or the test split, so that none is in both."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from offline_training.data.dataset import Split
from offline_training.data.readers.file_index import FileIndex, make_image_key
from offline_training.data.readers.folders import content_hash
from offline_training.data.readers.records import ImageRecord, Part, warn_about
from tsr_perception.common.errors import InputError

_TRAINING_PARTS: set[Part] = {"train", "trainval", ""}


@dataclass(eq=False)
class LabelledImage:
    """One image file, with the records of all label files that list it."""

    path: Path | None  # None: the file is missing.
    byte_count: int = 0
    records: list[ImageRecord] = field(default_factory=list)
    parts: set[Part] = field(default_factory=set)


def _check_same_image(first: ImageRecord, second: ImageRecord, path: Path) -> None:
    """Raise if the records name different images, of which only the one at `path` exists."""
    keys = (reversed(make_image_key(record.image_names[0])) for record in (first, second))
    if any(left != right for left, right in zip(*keys, strict=False)):
        raise InputError(
            f"{first.label_file} lists {first.image_names[0]} and {second.label_file} lists "
            f"{second.image_names[0]}, but the only such image is {path}; add the other image"
        )


def collect_images(index: FileIndex, records: Iterable[ImageRecord]) -> list[LabelledImage]:
    """Group `records` by image file. Links to one file count as one image."""
    images: dict[object, LabelledImage] = {}
    for record in records:
        path = record.image or index.find_image(record.image_names, record.label_file, record.part)
        if path and path.exists():
            status = os.stat(path)
            key = status.st_dev, status.st_ino
            image = images.setdefault(key, LabelledImage(path, status.st_size))
            if image.records and image.path == path:
                _check_same_image(image.records[0], record, path)
        else:
            image = images.setdefault(len(images), LabelledImage(None))
        image.records.append(record)
        image_part = index.get_part(path) if path else ""
        part = record.part or index.get_part(record.label_file) or image_part
        image.parts.add(image_part if part == "trainval" and image_part == "test" else part)
    return list(images.values())


def _find_copies(
    images: Iterable[LabelledImage], originals: Iterable[LabelledImage], same_name: bool = False
) -> set[LabelledImage]:
    """Return the `images` that are byte-identical to one of `originals`."""
    hash_file = cache(content_hash)
    paths_by_key = defaultdict[tuple[int, str], list[Path]](list)
    for image in originals:
        if image.path:
            paths_by_key[image.byte_count, image.path.name * same_name].append(image.path)

    @cache
    def list_hashes(key: tuple[int, str]) -> set[str]:
        return set(map(hash_file, paths_by_key[key]))

    return {
        image
        for image in images
        if image.path
        and (key := (image.byte_count, image.path.name * same_name)) in paths_by_key
        and hash_file(image.path) in list_hashes(key)
    }


def _list_names(index: FileIndex, images: Iterable[LabelledImage]) -> list[str]:
    return [index.get_relative_name(image.path) for image in images if image.path]


def _list_members(images: Iterable[LabelledImage], part: Part) -> list[LabelledImage]:
    return [image for image in images if part in image.parts]


def _choose_test_part(
    index: FileIndex, images: Collection[LabelledImage]
) -> tuple[list[LabelledImage], set[Part]]:
    """Return the test split, and the parts to hold back: its own, and those with no labels."""
    training = [image for image in images if image.parts & _TRAINING_PARTS]
    test, held_back = list[LabelledImage](), set[Part]()
    for part in ("test", "val"):
        if not (members := _list_members(images, part)):
            continue
        if not any(record.shapes for image in members for record in image.records):
            held_back.add(part)
            description = f"{part} images with no labels, which are left out"
            warn_about(index.root, description, _list_names(index, members))
        elif test or (part == "val" and not training):
            continue
        elif training and all(part in image.parts for image in training):
            description = f"the {part} part holds every training image, so it is not held back"
            warn_about(index.root, description, _list_names(index, members))
        else:
            test = members
            held_back.add(part)
    return test, held_back


def select_split(
    index: FileIndex, images: Sequence[LabelledImage], split: Split
) -> list[LabelledImage]:
    """Return the images of `split`.

    The test split is the `test` part, or else the `val` part. All other images are for training.
    An export that does not divide its images serves whole as either split.
    """
    test, held_back = _choose_test_part(index, images)
    training = [image for image in images if not image.parts & held_back]
    if split == "test":
        return test or ([] if _list_members(training, "train") else training)
    if not training:
        raise InputError(
            f"{index.root} has only a test part, which is never trained on; add a training part, "
            "or remove `test` from the name of its label file, directory or subset"
        )
    excluded = [image for image in images if image.parts & held_back]
    assigned = [image for image in images if image.parts - {"trainval", ""}]
    unassigned = [image for image in training if not image.parts - {"trainval", ""}]
    redundant = _find_copies(unassigned, assigned, same_name=True)
    if len(redundant) < len(training):
        training = [image for image in training if image not in redundant]
    leaks = _find_copies(training, excluded)
    if len(leaks) == len(training):
        description = "every training image is a copy of a test image, so test scores are void"
        warn_about(index.root, description, _list_names(index, leaks))
        leaks = set()
    overlap = _list_members(excluded, "train")
    description = "training images that are also test images, and are left out of training"
    warn_about(index.root, description, _list_names(index, [*overlap, *leaks]))
    training = [image for image in training if image not in leaks]
    if assigned:
        unnamed = [image for image in training if image.parts == {""}]
        description = "images in no named part, which are trained on"
        warn_about(index.root, description, _list_names(index, unnamed))
    return training

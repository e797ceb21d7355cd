"""Finds duplicate images in the training split, and leaks into the test split."""

from collections import defaultdict
from hashlib import blake2b
from pathlib import Path

from offline_training.data.thumbnails import Thumbnails


def _by_content(thumbnails: Thumbnails) -> dict[bytes, list[Path]]:
    paths = defaultdict(list)
    for image, sample in zip(thumbnails.images, thumbnails.samples, strict=True):
        paths[blake2b(image.data, digest_size=16).digest()].append(sample.path)
    return paths


def find_duplicates(
    training: Thumbnails, test: Thumbnails | None
) -> tuple[list[list[Path]], list[list[Path]]]:
    """The groups of duplicates, and each leaked test image followed by its training twin."""
    ours, theirs = _by_content(training), _by_content(test) if test else {}
    duplicates = [paths for paths in ours.values() if len(paths) > 1]
    return duplicates, [
        [path, ours[key][0]] for key in theirs if key in ours for path in theirs[key]
    ]

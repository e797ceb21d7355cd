"""Recognises a path as a bag, without importing the bag libraries."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsr_perception.inputs.bags.reader import Bag

STORAGE_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def find_bag(path: Path) -> "Bag | None":
    """`path`: a bag's folder, its metadata.yaml, or one storage file."""
    if path.name == "metadata.yaml":
        path = path.parent
    listed = path.iterdir() if path.is_dir() else [path]
    files = [item for item in listed if item.name.endswith(STORAGE_ENDINGS) and item.name[0] != "."]
    if not files:
        return None
    from tsr_perception.inputs.bags.reader import Bag

    return Bag(path, files)

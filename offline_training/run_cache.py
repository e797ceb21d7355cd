"""Caches a run's intermediate results on disk, so that it can resume."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.common.files import atomic_output


def digest(content: object) -> str:
    """A run's name, so that what it has stored is reused only by its equal."""
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def finished(folder: Path, names: Iterable[str]) -> dict[str, Any]:
    paths = (folder / f"{name}.json" for name in names)
    return {path.stem: json.loads(path.read_bytes()) for path in paths if path.exists()}


def cached_array(path: Path, make: Callable[[], Array]) -> Array:
    if not path.exists():
        with atomic_output(path) as draft:
            np.save(draft, make())
    return np.asarray(np.load(path))


def cached_arrays(path: Path, make: Callable[[], list[Array]]) -> list[Array]:
    """They may differ in shape."""
    if not path.exists():
        arrays = make()
        with atomic_output(path) as draft:
            np.savez(draft, *arrays)
    with np.load(path) as stored:
        return [stored[f"arr_{index}"] for index in range(len(stored))]

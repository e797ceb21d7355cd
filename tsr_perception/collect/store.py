"""Writes crops into one folder a label, within a disk quota and on a thread of its own."""

import io
import logging
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Semaphore

import msgspec
import PIL.Image
from PIL.PngImagePlugin import PngInfo

from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import atomic_output

log = logging.getLogger(__name__)

# The views of one sign share the first part, so that no split of the data parts them.
NAME = re.compile(r"(sign-[0-9a-f]{16})-\d+")
MOST_WAITING = 256  # Signs. If the disk is slower than that, the rest are dropped.
BLOCK_BYTES = 4096


def _on_disk(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def _png(view: Image, facts: Mapping[str, object]) -> bytes:
    notes, file = PngInfo(), io.BytesIO()
    notes.add_itxt("Description", msgspec.json.encode(facts).decode())
    PIL.Image.fromarray(view[..., ::-1]).save(file, "png", pnginfo=notes)
    return file.getvalue()


class CropStore:
    """It never deletes or replaces a file. Once the folder is full, it saves no more."""

    def __init__(self, folder: Path, quota_mb: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise InputError(f"cannot write in {folder}; give save_crops another folder")
        self._folder, self._free_bytes, self._is_stopped = folder, quota_mb * 10**6, False
        self._worker, self._room = ThreadPoolExecutor(1, "save_crops"), Semaphore(MOST_WAITING)
        self._worker.submit(self._count_earlier)

    def _count_earlier(self) -> None:
        earlier = self._folder.rglob("sign-*.png")
        self._free_bytes -= sum(_on_disk(path.lstat().st_size) for path in earlier)

    def _write(self, label: str, views: Sequence[Image], facts: Mapping[str, object]) -> None:
        folder = self._folder / re.sub(r"^\.|^$|[/\\\0]", "_", label)
        try:
            name = f"sign-{secrets.token_hex(8)}"
            for number, view in enumerate(() if self._is_stopped else views):
                content = _png(view, facts)
                self._free_bytes -= _on_disk(len(content))
                if self._free_bytes < 0:
                    raise OSError("they have reached save_crops_mb")
                with atomic_output(folder / f"{name}-{number}.png") as draft:
                    draft.write_bytes(content)
        except OSError as error:
            self._is_stopped = True
            log.warning("no more crops are saved in %s: %s", self._folder, error)
        finally:
            self._room.release()

    def save(self, label: str, views: Sequence[Image], facts: Mapping[str, object]) -> None:
        """One sign's. It returns at once."""
        if not self._is_stopped and self._room.acquire(blocking=False):
            try:
                self._worker.submit(self._write, label, views, facts)
            except RuntimeError:  # Python is exiting, and starts no more work on threads.
                self._write(label, views, facts)

    def close(self) -> None:
        self._worker.shutdown()

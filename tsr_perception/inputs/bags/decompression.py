"""Decompression within limits, since a few kilobytes of zstd can hold many gigabytes."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import Any

import lz4.frame
from rosbags.rosbag2 import Reader, storage_mcap

from tsr_perception.common.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST_BYTES = 300_000_000  # Of a message or a chunk. The largest RGBA frame has 268 MB.
MOST_HELD_BYTES = 1_000_000_000  # Of the chunks that overlap in time.
HIGHEST_RATIO = 200  # Of a file past LARGEST_BYTES. A camera's frames pack about 2 to 1.
BLOCK_BYTES = 4_000_000

Opener = Callable[[BytesIO], Any]


def decompress(packed: bytes, size: int | None = None, opener: Opener = zstd.open) -> bytes:
    """Stops just past `size`, where that is declared."""
    plain, most = BytesIO(), LARGEST_BYTES if size is None else size
    with opener(BytesIO(packed)) as stream:
        while plain.tell() <= most <= LARGEST_BYTES and (block := stream.read(BLOCK_BYTES)):
            plain.write(block)
    if max(most, plain.tell()) > LARGEST_BYTES:
        raise InputError(
            f"a message or chunk unpacks to over {LARGEST_BYTES // 10**6} MB; record smaller ones"
        )
    return plain.getvalue()


# rosbags unpacks an mcap chunk whole before it compares the size, and has no setting for a limit.
storage_mcap.DECOMPRESSORS.update(zstd=decompress, lz4=partial(decompress, opener=lz4.frame.open))


def check_chunks(reader: Reader) -> None:
    """mcap's chunks are merged by time, so all that overlap are in memory at once."""
    chunks = reader.storage.chunks if isinstance(reader.storage, storage_mcap.McapReader) else []
    changes = sorted(
        change
        for chunk in chunks
        for change in (
            (chunk.message_start_time, chunk.uncompressed_size),
            (chunk.message_end_time + 1, -chunk.uncompressed_size),
        )
    )
    if max(accumulate(size for _, size in changes), default=0) > MOST_HELD_BYTES:
        raise InputError(
            f"over {MOST_HELD_BYTES // 10**6} MB of its messages share one moment; "
            "record it with a running clock"
        )


def decompress_file(path: Path, target: Path) -> None:
    plausible = max(LARGEST_BYTES, HIGHEST_RATIO * path.stat().st_size)
    room = shutil.disk_usage(target.parent).free * 9 // 10
    with zstd.open(path) as packed, target.open("wb") as plain:
        while block := packed.read(BLOCK_BYTES):
            size = plain.tell() + len(block)
            if size > plausible:
                raise InputError(
                    f"{path.name} unpacks to over {HIGHEST_RATIO} times its size; "
                    "if that is right, unpack it with `zstd -d`"
                )
            if size > room:
                raise InputError(
                    f"{path.name} does not fit in the temporary folder; set TMPDIR to another"
                )
            plain.write(block)

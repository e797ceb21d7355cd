"""Supplies the training step with batches of a static shape, on its device.

A task makes unit batches. A step takes `effort` of them, interleaved row by row, so that a task's
first rows stay first: row `r` of the unit batches becomes rows `r * effort` to `(r + 1) * effort`.
"""

import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from offline_training.data.synthesis.patches import Rng
from offline_training.training import distributed
from tsr_perception.common.arrays import Array

POOL_CHUNK_SIZE = 8  # Unit batches that a worker sends at a time.
MAX_POOL_CHUNKS = 512
MAX_POOL_MEMORY_FRACTION = 0.1
MAX_REUSE = 12  # The mean number of uses of one example. Beyond it, the step waits for new ones.

Chunk = Sequence[Tensor]  # Each part is unit batches x rows x ...


class BatchSource(Protocol):
    def prepare(self) -> None:
        """Do the host's work for the next batch."""

    def sample(self) -> list[Tensor]:
        """Return the batch's parts. In a pool this is device work only, so a graph can hold it."""

    def close(self) -> None: ...


class _UnitBatches(Dataset[tuple[Array, ...]]):
    """A unit batch depends on the seed and its index alone, so a resumed run sees the same data."""

    def __init__(self, make_batch: Callable[[Rng], tuple[Array, ...]], seed: int) -> None:
        self._make_batch, self._seed = make_batch, seed

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return self._make_batch(np.random.default_rng((self._seed, index)))


def load_chunks(
    make_batch: Callable[[Rng], tuple[Array, ...]],
    seed: int,
    first_index: int,
    chunk_size: int,
    worker_count: int,
    pin_memory: bool = False,
) -> Iterator[Chunk]:
    """Return an endless iterator over this process's chunks, from unit batch `first_index` on."""
    world_size = distributed.world_size()
    loader = DataLoader(
        _UnitBatches(make_batch, seed),
        chunk_size,
        sampler=itertools.count(first_index * world_size + distributed.rank(), world_size),
        num_workers=worker_count,
        # Python 3.14's default would pickle all the training data to each worker.
        multiprocessing_context="fork" if worker_count else None,
        pin_memory=pin_memory,
    )
    return iter(loader)


class BatchStream:
    """Uses each example once, in order. It suits a CPU, whose step is slower than the loader."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks = chunks
        self._chunk: Chunk = ()

    def prepare(self) -> None:
        self._chunk = next(self._chunks)

    def sample(self) -> list[Tensor]:
        return [part.transpose(0, 1).flatten(0, 1) for part in self._chunk]

    def close(self) -> None:
        self._chunks = iter(())  # This ends the workers.


class BatchPool:
    """A ring buffer of recent examples on the device. Each row is drawn from a random slot."""

    def __init__(
        self, chunks: Iterator[Chunk], effort: int, device: torch.device, max_bytes: float
    ) -> None:
        first = next(chunks)
        chunk_count = max_bytes / sum(part.nbytes for part in first)
        self._capacity = len(first[0]) * int(np.clip(chunk_count, 1, MAX_POOL_CHUNKS))
        self._parts = [x.new_empty(self._capacity, *x.shape[1:], device=device) for x in first]
        self._filled_count = torch.zeros((), dtype=torch.long, device=device)
        self._effort, self._written_count, self._sampled_count = effort, 0, 0
        self._write(first)
        self._queue: queue.Queue[Chunk | Exception] = queue.Queue(POOL_CHUNK_SIZE)
        self._is_closed = False
        self._thread = threading.Thread(target=self._receive, args=(chunks,), daemon=True)
        self._thread.start()

    def _receive(self, chunks: Iterable[Chunk]) -> None:
        try:
            for chunk in chunks:
                if self._is_closed:
                    return
                self._queue.put(chunk)
        except Exception as error:  # `prepare` raises it in the training thread.
            self._queue.put(error)

    def _write(self, chunk: Chunk) -> None:
        start = self._written_count % self._capacity
        for stored, part in zip(self._parts, chunk, strict=True):
            stored[start : start + len(part)].copy_(part, non_blocking=True)
        self._written_count += len(chunk[0])
        self._filled_count.fill_(min(self._written_count, self._capacity))

    def prepare(self) -> None:
        self._sampled_count += self._effort
        ready_count = self._queue.qsize()
        while ready_count > 0 or self._sampled_count > MAX_REUSE * self._written_count:
            if isinstance(chunk := self._queue.get(), Exception):
                raise chunk
            self._write(chunk)
            ready_count -= 1

    def sample(self) -> list[Tensor]:
        counts = [self._effort * part.shape[1] for part in self._parts]
        rows = torch.arange(max(counts), device=self._filled_count.device) // self._effort
        slots = torch.randint_like(rows, 2**31) % self._filled_count
        return [
            x[slots[:count], rows[:count]] for x, count in zip(self._parts, counts, strict=True)
        ]

    def close(self) -> None:
        self._is_closed = True
        while not self._queue.empty():  # The thread may be blocked on a full queue.
            self._queue.get()
        self._thread.join()


def open_batches(
    make_batch: Callable[[Rng], tuple[Array, ...]],
    seed: int,
    completed_steps: int,
    effort: int,
    worker_count: int,
    device: torch.device,
) -> BatchSource:
    """Return a pool on a GPU, and a stream on a CPU."""
    first_index = completed_steps * effort
    if device.type != "cuda":
        return BatchStream(load_chunks(make_batch, seed, first_index, effort, worker_count))
    chunks = load_chunks(make_batch, seed, first_index, POOL_CHUNK_SIZE, worker_count, True)
    max_bytes = MAX_POOL_MEMORY_FRACTION * torch.cuda.mem_get_info()[0]
    return BatchPool(chunks, effort, device, max_bytes)

"""Dynamic batching of all vehicles' crops: whatever waits makes the next batch."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from tsr_perception.common.arrays import Image
from tsr_perception.edge.protocol import MOST_CROPS
from tsr_perception.guard.second_opinion import Opinion

log = logging.getLogger(__name__)

BATCH_CROPS = MOST_CROPS  # Larger batches are no faster a crop on a CPU.
Infer = Callable[[Sequence[Image]], list[Opinion]]
Job = tuple[Sequence[Image], asyncio.Future[list[Opinion] | None]]
HARMLESS = np.full((16, 16, 3), 128, np.uint8)


async def _settle(jobs: list[Job], infer: Infer) -> None:
    """A crop that the model fails on costs only its own request. A broken model raises."""
    batch = [crop for crops, _ in jobs for crop in crops]
    try:
        found = iter(await asyncio.to_thread(infer, batch) if batch else ())
    except Exception as error:
        await asyncio.to_thread(infer, [HARMLESS])
        if len(jobs) > 1:
            for job in jobs:
                await _settle([job], infer)
            return
        log.warning("the model failed on a request: %r", error)
        found = None
    for crops, answer in jobs:
        opinions = list(islice(found, len(crops))) if found else None
        if not answer.cancelled():
            answer.set_result(opinions)


class Batcher:
    def __init__(self) -> None:
        self.waiting_crops, self._arrived = 0, asyncio.Event()
        self._jobs: deque[Job] = deque()

    async def opinions(self, crops: Sequence[Image]) -> list[Opinion] | None:
        """None if the model fails on them. A probe waits its turn too, to find a stuck model."""
        answer = asyncio.get_running_loop().create_future()
        self._jobs.append((crops, answer))
        self.waiting_crops += len(crops)
        self._arrived.set()
        found: list[Opinion] | None = await answer
        return found

    async def _one_batch(self, infer: Infer) -> None:
        jobs, size = list[Job](), 0
        while self._jobs and size + len(self._jobs[0][0]) <= BATCH_CROPS:
            crops, answer = self._jobs.popleft()
            self.waiting_crops -= len(crops)
            if not answer.cancelled():  # Its deadline has passed.
                jobs.append((crops, answer))
                size += len(crops)
        await _settle(jobs, infer)

    async def work(self, infer: Infer) -> None:
        """Several workers can share the queue."""
        while await self._arrived.wait():
            self._arrived.clear()
            while self._jobs:
                await self._one_batch(infer)

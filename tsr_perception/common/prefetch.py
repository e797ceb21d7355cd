"""Reads an iterator a few items ahead, on a thread."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

AHEAD = 3  # Every third frame is searched whole, and the reader must not idle meanwhile.


def prefetched(items: Generator[Item, None, None]) -> Iterator[Item]:
    """The items must not be None. An error is raised in its turn."""
    with ThreadPoolExecutor(1, "prefetch") as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(AHEAD))
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(thread.submit(next, items, None))
                yield item
        finally:
            for unwanted in coming:
                unwanted.cancel()
            thread.submit(items.close)  # SQLite closes only on the thread that opened it.

"""Maps a function over items in forked processes, which inherit the data that it reads."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker_function: Callable[[Any], Any]


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    cv2.setNumThreads(0)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)


def map_forked(
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int
) -> Iterator[Result]:
    """Yield `function(item)` in order. Items and results are pickled, but `function` is not."""
    if min(worker_count, len(items)) <= 1:
        yield from map(function, items)
        return
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (function,)) as executor:
        yield from executor.map(_call_worker_function, items)

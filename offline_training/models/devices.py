"""Chooses the torch device, and speeds it up with autocast, flushed denormals and free cores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from tsr_perception.common.errors import InputError

Forward = Callable[[Tensor], Tensor]

GRAPH_WARM_UP_CALLS = 3  # They choose cuDNN's algorithms, and create lazily allocated state.


def autocast(model: Forward, device: torch.device) -> Forward:
    """Return `model` running in bfloat16, where the hardware is fast at that."""
    if device.type == "cuda":
        is_fast = bool(torch.cuda.is_bf16_supported())
    else:
        is_fast = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def forward(inputs: Tensor) -> Tensor:
        # A CUDA graph cannot hold cached casts.
        with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
            return model(inputs).float()

    return forward if is_fast else model


@cache
def get_constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """Return `values` on `device`. They are copied once, so a later call can be in a CUDA graph."""
    return torch.tensor(values, device=device)


def capture_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Return a function that replays `function`'s GPU work. This runs `function` a few times."""
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(GRAPH_WARM_UP_CALLS):
            function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    # Other threads may allocate pinned memory meanwhile.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        function()
    return graph.replay


@contextmanager
def flush_denormals() -> Iterator[None]:
    """The gradients of an attack that has already won are tiny, and a CPU is slow on those."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After each of NumPy's SVDs its threads would spin on, and starve torch's."""
    with threadpool_limits(1, "blas"):
        yield


def choose_device(wanted: str) -> torch.device:
    if wanted != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if wanted == "cuda":
        raise InputError("torch sees no CUDA device; check the driver, or use --device cpu")
    return torch.device("cpu")

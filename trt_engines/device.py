"""One GPU and one CUDA stream through CuPy: buffers, kernels and CUDA graphs."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from trt_engines.library import EngineError

log = logging.getLogger(__name__)

DeviceArray = Any
Kernel = Callable[..., None]
THREADS_A_BLOCK = 256


class Device:
    def __init__(self) -> None:
        try:
            self._cupy = import_module("cupy")
            self._pinned = import_module("cupyx").empty_pinned
        except ImportError as error:
            problem = "is not installed" if error.name == "cupy" else "does not load"
            raise EngineError(f"CuPy {problem}") from error
        try:
            gpu = self._cupy.cuda.runtime.getDeviceProperties(self._cupy.cuda.runtime.getDevice())
            self.stream = self._cupy.cuda.Stream(non_blocking=True)
        except RuntimeError as error:
            raise EngineError(f"no GPU answers: {error}") from error
        self.name = f"{gpu['name'].decode()} sm_{gpu['major']}{gpu['minor']}"
        self.is_integrated = bool(gpu["integrated"])  # As on a Jetson, which has one memory.
        self.captures_graphs = True
        self._scratch: DeviceArray = None

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """CuPy loads NVRTC and cuSOLVER, and compiles, only when they are first used."""
        compile_error = self._cupy.cuda.compiler.CompileException
        try:
            yield
        except (RuntimeError, MemoryError, ImportError, compile_error) as error:
            raise EngineError(" ".join(repr(error).split())) from error

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        with self.stream:
            return self._cupy.empty(shape, dtype)

    def constant(self, values: NDArray[Any]) -> DeviceArray:
        array = self.empty(values.shape, values.dtype)
        array.set(values, stream=self.stream)
        self.stream.synchronize()  # `values` may be gone before the copy has begun.
        return array

    def scratch(self, size: int) -> DeviceArray:
        """At least `size` bytes. All work is on one stream, so all engines can share them."""
        if self._scratch is None or self._scratch.size < size:
            self._scratch = self.empty((max(size, 1),), np.uint8)
        return self._scratch

    def used_bytes(self) -> int:
        """By all processes."""
        free, total = self._cupy.cuda.runtime.memGetInfo()
        return int(total - free)

    def mapped(self, host: NDArray[Any]) -> DeviceArray:
        """Pinned memory as the GPU sees it. With unified addressing, its address is the same."""
        cuda = self._cupy.cuda
        memory = cuda.UnownedMemory(host.ctypes.data, host.nbytes, host, cuda.runtime.getDevice())
        return self._cupy.ndarray(host.shape, host.dtype, cuda.MemoryPointer(memory, 0))

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        pinned: NDArray[Any] = self._pinned(shape, dtype)
        return pinned

    def kernel(self, source: str, name: str) -> Kernel:
        """A launcher that takes the number of threads, then arrays and whole numbers."""
        compiled = self._cupy.RawKernel(source, name)

        def launch(threads: int, *arguments: DeviceArray | int) -> None:
            typed = tuple(np.int32(item) if isinstance(item, int) else item for item in arguments)
            with self.stream:
                compiled((math.ceil(threads / THREADS_A_BLOCK),), (THREADS_A_BLOCK,), typed)

        return launch


class HostDeviceBuffer:
    """A device array and its twin in pinned host memory."""

    def __init__(
        self, device: Device, shape: tuple[int, ...], dtype: DTypeLike, may_map: bool = False
    ) -> None:
        """`may_map`: for an input. On an integrated GPU, the two are then one."""
        self.host, self._is_mapped = device.pinned(shape, dtype), may_map and device.is_integrated
        self.array = device.mapped(self.host) if self._is_mapped else device.empty(shape, dtype)
        self._stream = device.stream

    def upload(self) -> None:
        if not self._is_mapped:
            self.array.set(self.host, stream=self._stream)

    def download(self) -> NDArray[Any]:
        """Waits for all work on the stream."""
        self.array.get(stream=self._stream, out=self.host)
        return self.host.copy()


class CudaGraph:
    """Work on fixed buffers. From its second run on, it is launched as one CUDA graph."""

    def __init__(self, device: Device, *steps: Callable[[], None]) -> None:
        self._stream, self._steps, self._captures = device.stream, steps, device.captures_graphs
        self._runs = 0
        self.graph: Any = None

    def _enqueue(self) -> None:
        for step in self._steps:
            step()

    def _capture(self) -> None:
        self._stream.begin_capture()
        try:
            self._enqueue()
        finally:
            graph = self._stream.end_capture()
        self.graph = graph

    def __call__(self) -> None:
        # The first run compiles kernels, and lets TensorRT settle on the shape.
        if self._runs == 1 and self._captures:
            try:
                self._capture()
            except (EngineError, RuntimeError) as error:
                log.warning("launching kernels one by one, as a CUDA graph failed: %s", error)
        if self.graph is None:
            self._enqueue()
        else:
            self.graph.launch(self._stream)
        self._runs += 1

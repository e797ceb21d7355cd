"""A stand-in for CuPy that compiles the real kernel sources as C++ and runs them on the CPU.

It proves the kernels' arithmetic and our handling of buffers and graphs. It proves nothing of CUDA.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

COMPILE = "g++ -std=c++20 -O2 -shared -fPIC -Wall -Werror -xc++ - -o"
SHIM = """
#include <math.h>
#include <ucontext.h>
#include <utility>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
static struct { int x; } blockIdx, blockDim, threadIdx;
static ucontext_t scheduler, *running;
static long* arguments;
static bool has_ended;
static void __syncthreads() { if (running) swapcontext(running, &scheduler); }
KERNEL_SOURCE
template <typename... Types> void call(void (*kernel)(Types...)) {
  [&]<size_t... place>(std::index_sequence<place...>) {
    kernel((Types)arguments[place]...);
  }(std::index_sequence_for<Types...>{});
}
static void thread() { call(KERNEL_NAME); has_ended = true; }
// Each thread runs alone up to its next barrier, so a missing one gives a wrong result.
static void run_in_turns(int order) {
  std::vector<ucontext_t> threads(blockDim.x);
  std::vector<char> stacks(blockDim.x << 16);
  for (int i = 0; i < blockDim.x; ++i) {
    getcontext(&threads[i]);
    threads[i].uc_stack = {&stacks[i << 16], 0, 1 << 16};
    threads[i].uc_link = &scheduler;
    makecontext(&threads[i], thread, 0);
  }
  for (has_ended = false; !has_ended;)
    for (int i = 0; i < blockDim.x; ++i) {
      threadIdx.x = order > 0 ? i : blockDim.x - 1 - i;
      swapcontext(&scheduler, running = &threads[threadIdx.x]);
    }
  running = nullptr;
}
extern "C" void launch(int blocks, int threads, int order, long* values) {
  blockDim.x = threads, arguments = values, __syncthreads();
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
    if (order) run_in_turns(order);
    else for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) thread();
}
"""
# For a kernel with barriers: 1 or -1 runs its threads in turns. With 0, one does it all, fast.
THREAD_ORDER = 0


@cache
def _compiled(source, name):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        program = SHIM.replace("KERNEL_SOURCE", source).replace("KERNEL_NAME", name)
        command = [*COMPILE.split(), library]
        subprocess.run(command, input=program, text=True, check=True)
        return ctypes.CDLL(str(library))


class Stream:
    current = None

    def __init__(self, non_blocking):
        self.ptr, self._captured = id(self), None
        self.uploaded_bytes, self.downloaded_bytes = [], []

    def __enter__(self):
        Stream.current = self

    def __exit__(self, *_):
        Stream.current = None

    def submit(self, work):
        if self._captured is None:
            work()
        else:
            self._captured.append(work)

    def synchronize(self):
        assert self._captured is None

    def begin_capture(self):
        self._captured = []

    def end_capture(self):
        steps, self._captured = self._captured, None
        return SimpleNamespace(launch=lambda stream: [stream.submit(step) for step in steps])


class Array(np.ndarray):
    functions_used = set()  # noqa: RUF012  What NumPy would hand over to CuPy.

    @property
    def values(self):
        return self.view(np.ndarray)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def __array_function__(self, function, types, arguments, keywords):
        Array.functions_used.add(function)
        assert Stream.current and Stream.current._captured is None
        plain = [item.values if isinstance(item, Array) else item for item in arguments]
        if function is np.concatenate:
            plain[0] = [item.values for item in plain[0]]
        result = function(*plain, **keywords)
        if isinstance(result, tuple):
            return tuple(item.view(Array) for item in result)
        return result.view(Array)

    def set(self, host, stream):
        np.copyto(self.values, host, casting="no")
        stream.uploaded_bytes.append(host.nbytes)

    def get(self, stream, out):
        np.copyto(out, self.values, casting="no")
        stream.downloaded_bytes.append(out.nbytes)


def empty(shape, dtype):
    return np.full(shape, 111, dtype).view(Array)  # Fresh device memory holds rubbish.


def raw_kernel(source, name):
    def launch(grid, block, arguments):
        assert all(isinstance(item, Array | np.int32) for item in arguments)
        values = [item.data.ptr if isinstance(item, Array) else int(item) for item in arguments]
        packed = (ctypes.c_long * len(values))(*values)
        how = (block[0], 0)
        if "__syncthreads" in source:
            how = (block[0] if THREAD_ORDER else 1, THREAD_ORDER)
        Stream.current.submit(lambda: _compiled(source, name).launch(grid[0], *how, packed))

    return launch


_RUNTIME = SimpleNamespace(
    getDevice=lambda: 0,
    getDeviceProperties=lambda _: {"name": b"Stand-in", "major": 8, "minor": 7, "integrated": 0},
    memGetInfo=lambda: (0, 0),
)
_COMPILER = SimpleNamespace(CompileException=type("CompileException", (Exception,), {}))
MODULES = {
    "cupy": SimpleNamespace(
        empty=empty,
        RawKernel=raw_kernel,
        ndarray=lambda shape, dtype, pointer: pointer.view(Array),
        cuda=SimpleNamespace(
            Stream=Stream,
            runtime=_RUNTIME,
            compiler=_COMPILER,
            UnownedMemory=lambda address, size, owner, device: owner,
            MemoryPointer=lambda memory, offset: memory,
        ),
    ),
    "cupyx": SimpleNamespace(empty_pinned=np.empty),
}

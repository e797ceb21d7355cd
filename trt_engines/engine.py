"""Running an engine that has one input and one output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from trt_engines import library
from trt_engines.device import Device, DeviceArray
from trt_engines.library import EngineError


class Network(Protocol):
    def bind(self, source: DeviceArray, target: DeviceArray) -> Callable[[], None]:
        """A function that enqueues one run from `source` into `target`."""


@dataclass(frozen=True)
class _Binding:
    context: Any
    stream: Any
    buffers: tuple[DeviceArray, ...]  # The context has only their addresses.

    def __call__(self) -> None:
        if not self.context.execute_async_v3(self.stream.ptr):
            raise EngineError("TensorRT failed to run the engine; its log above says why")


class Engine:
    def __init__(self, plan: bytes, device: Device) -> None:
        trt = library.tensorrt()
        self._device = device
        self._runtime = trt.Runtime(library.logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise EngineError(f"{library.version()} cannot load the engine on {device.name}")
        names = [
            self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)
        ]
        self._output, self._input = sorted(
            names, key=lambda name: self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        )

    def bind(self, source: DeviceArray, target: DeviceArray) -> Callable[[], None]:
        # A captured graph freezes its context's shapes and addresses, so each binding has its own.
        # Left to itself, each would reserve memory for the largest shape that the engine takes.
        strategy = library.tensorrt().ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        if context is None:
            raise EngineError("the GPU has too little free memory")
        if not context.set_input_shape(self._input, source.shape):
            raise EngineError(f"the engine was not built for an input of {source.shape}")
        if tuple(context.get_tensor_shape(self._output)) != target.shape:
            raise EngineError(f"the engine's output is not of shape {target.shape}")
        context.set_tensor_address(self._input, source.data.ptr)
        context.set_tensor_address(self._output, target.data.ptr)
        scratch = self._device.scratch(context.update_device_memory_size_for_shapes())
        context.set_device_memory(scratch.data.ptr, scratch.size)
        return _Binding(context, self._device.stream, (source, target, scratch))

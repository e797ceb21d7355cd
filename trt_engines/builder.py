"""Builds a serialised TensorRT engine from an ONNX model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from trt_engines import library
from trt_engines.library import EngineError

Shape = tuple[int, ...]
Progress = Callable[[int, int], None]  # Steps done, and their total.

WORKSPACE_BYTES = 1 << 30  # A Jetson's GPU shares its memory with everything else.


class Profile(NamedTuple):
    """The shapes that the network's one input may take."""

    smallest: Shape
    usual: Shape
    largest: Shape


@dataclass(frozen=True)
class EngineSpec:
    name: str
    model: bytes
    precision: str  # Only a label: the model's own types decide, as TensorRT 11 demands.
    profile: Profile


def _monitor(progress: Progress) -> Any:
    class Monitor(library.tensorrt().IProgressMonitor):  # type: ignore[misc]
        """Reports the outermost phase."""

        phase, steps = "", 0

        def phase_start(self, name: str, parent: str | None, steps: int) -> None:
            if parent is None:
                self.phase, self.steps = name, steps

        def step_complete(self, name: str, step: int) -> bool:
            if name == self.phase:
                progress(step + 1, self.steps)
            return True

        def phase_finish(self, name: str) -> None:
            if name == self.phase:
                progress(self.steps, self.steps)

    return Monitor()


def build(spec: EngineSpec, timings: bytes, progress: Progress) -> tuple[bytes, bytes]:
    """The engine, and the timing cache with what this build measured."""
    trt = library.tensorrt()
    try:
        builder = trt.Builder(library.logger())
    except TypeError as error:  # How the bindings report that there is no CUDA device.
        raise EngineError(f"{library.version()} cannot start; it needs a GPU to build") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, library.logger())
    if not parser.parse(spec.model):
        cause = " ".join(str(parser.get_error(0)).split())
        raise EngineError(f"TensorRT cannot parse the {spec.name}: {cause}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    profile = builder.create_optimization_profile()
    profile.set_shape(network.get_input(0).name, *spec.profile)
    config.add_optimization_profile(profile)
    config.progress_monitor = monitor = _monitor(progress)
    # TensorRT-RTX times nothing until an engine is loaded.
    timing_cache = None if library.is_rtx() else config.create_timing_cache(timings)
    if timing_cache is not None:
        config.set_timing_cache(timing_cache, False)
    engine = builder.build_serialized_network(network, config)
    del monitor  # Held until here, since the configuration does not keep it alive.
    if engine is None:
        raise EngineError(f"TensorRT could not build the {spec.name}; its log above says why")
    return bytes(engine), b"" if timing_cache is None else bytes(timing_cache.serialize())

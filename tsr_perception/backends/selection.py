"""Chooses and opens the back end for a `device` setting, and says why."""

import logging
from collections.abc import Callable
from typing import TypeVar

from trt_engines import library
from trt_engines.device import Device
from trt_engines.library import EngineError, NoDriverError
from tsr_perception.backends.base import Backend, Inspector
from tsr_perception.backends.cpu import CpuBackend, CpuInspector
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.errors import InputError
from tsr_perception.settings import Settings

log = logging.getLogger(__name__)

OnCpu = TypeVar("OnCpu", bound=Inspector)


def _open(
    bundle: Bundle, settings: Settings, on_cpu: Callable[[Bundle, int, str, str], OnCpu]
) -> tuple[Backend | OnCpu, str]:
    reason = "the CPU was asked for"
    if settings.device != "cpu":
        try:
            library.load_driver()
            from tsr_perception.backends.engines import open_gpu

            device = Device()
            with device.reporting_errors():
                return open_gpu(bundle, settings, device), "its engines agree with ONNX Runtime"
        except (EngineError, OSError) as error:  # The latter is the engine cache's.
            reason = str(error)
            if settings.device == "cuda":
                raise InputError(
                    f"cannot use the GPU: {error}; fix that, or use the CPU"
                ) from error
            if not isinstance(error, NoDriverError):
                log.warning("running on the CPU, since %s", reason)
    return on_cpu(bundle, settings.threads, settings.precision, settings.defence), reason


def open_backend(bundle: Bundle, settings: Settings) -> tuple[Backend, str]:
    return _open(bundle, settings, CpuBackend)


def open_inspector(bundle: Bundle, settings: Settings) -> Inspector:
    """For the edge. A GPU loads every engine all the same, since they are checked together."""
    return _open(bundle, settings, CpuInspector)[0]

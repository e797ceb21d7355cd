"""Loads the CUDA driver and TensorRT or TensorRT-RTX, and owns TensorRT's logger."""

import ctypes
import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# TensorRT-RTX is a sibling with the same interface, which can build engines without a GPU.
MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
OLDEST = (10, 3)


class EngineError(Exception):
    """The GPU cannot be used. The message says why."""


class NoDriverError(EngineError):
    """This machine has no NVIDIA GPU to use."""


def load_driver() -> None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise NoDriverError("there is no NVIDIA driver") from error


@cache
def tensorrt() -> Any:
    name = next(filter(find_spec, MODULES), None)
    if name is None:
        raise EngineError("TensorRT is not installed")
    try:
        module = import_module(name)
    except (ImportError, OSError) as error:
        raise EngineError(f"{name} does not load: {error}") from error
    if name == "tensorrt" and tuple(map(int, module.__version__.split(".")[:2])) < OLDEST:
        raise EngineError(f"TensorRT {module.__version__} is too old; 10.3 or later is needed")
    return module


def is_rtx() -> bool:
    return "rtx" in tensorrt().__name__


def version() -> str:
    return f"TensorRT{'-RTX' if is_rtx() else ''} {tensorrt().__version__}"


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, so that one must live on."""
    trt = tensorrt()

    class Errors(trt.ILogger):  # type: ignore[misc, name-defined]
        """TensorRT-RTX's own logger writes to stdout, where the results go."""

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                logging.getLogger(__name__).error("TensorRT: %s", message)

    return Errors()

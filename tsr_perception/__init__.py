"""Traffic-sign perception that is right, or says that it cannot be trusted."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsr_perception.common.errors import InputError
    from tsr_perception.inputs.encodings import RawFrame
    from tsr_perception.inputs.footage import open_footage
    from tsr_perception.inputs.measurements import Fix, Speed
    from tsr_perception.pipeline import Pipeline
    from tsr_perception.results import CropResult, FrameResult, Sign
    from tsr_perception.settings import Settings

# ONNX Runtime reads this once, as it loads. Without it, it keeps a device id and reports its use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.5.0"
__all__ = [
    "CropResult",
    "Fix",
    "FrameResult",
    "InputError",
    "Pipeline",
    "RawFrame",
    "Settings",
    "Sign",
    "Speed",
    "open_footage",
]

_MODULES = (
    "common.errors",
    "settings",
    "results",
    "inputs.encodings",
    "inputs.measurements",
    "pipeline",
    "inputs.footage",
)


def __getattr__(name: str) -> Any:
    """Loads on first use, so that `--help` and the launch file need no NumPy or OpenCV."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

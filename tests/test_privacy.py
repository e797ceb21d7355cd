"""Nothing leaves the machine unasked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# Stops short of the import, so that even a failing test reports nothing to anybody.
TRIPWIRE = """
import os, sys
def check(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            os._exit(3)
sys.addaudithook(check)
"""


@pytest.mark.parametrize(
    "program",
    [
        "import tsr_perception; tsr_perception.Pipeline(device='cpu')",
        # Any module of either package, and so any command or node, starts with one of these.
        "import tsr_perception, onnxruntime",
        "import offline_training, onnxruntime",
    ],
)
def test_onnx_runtime_keeps_no_device_id_and_no_events(tmp_path, program):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))
    }
    subprocess.run(
        [sys.executable, "-c", TRIPWIRE + program],
        env={**environment, "HOME": str(tmp_path)},
        cwd=Path(__file__).parents[1],
        check=True,
    )
    assert not list(tmp_path.rglob("*onnxruntime*"))

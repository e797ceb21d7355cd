import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("release", ["10.3", "11"])
def test_our_calls_fit_the_real_bindings(release):
    folder = Path(sys.prefix, "tensorrt", release)
    if not folder.is_dir():
        pytest.skip("`make test` installs TensorRT 11's bindings, and `make install-test` 10.3's")
    command = [sys.executable, "-m", "tests.support.binding_check", folder]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    version, *calls = done.stdout.splitlines()
    assert version.startswith(f"TensorRT {release}.")
    assert {
        "Builder.build_serialized_network",
        "IBuilderConfig.set_timing_cache",
        "IExecutionContext.execute_async_v3",
        "IExecutionContext.set_device_memory",
    } <= set(calls)

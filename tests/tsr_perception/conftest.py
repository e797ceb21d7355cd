import re
import subprocess
import sys

import pytest

from tsr_perception.edge.tls.certificates import issue


@pytest.fixture
def start():
    """`sign-guard edge serve`, in a process of its own."""
    processes = []

    def start_one(*options, listen="127.0.0.1:0"):
        command = [sys.executable, "-m", "tsr_perception", "edge", "serve", "--listen", listen]
        command += ["--device", "cpu", *map(str, options)]
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        process.said = ""
        while "listening on" not in process.said:
            line = process.stderr.readline()
            assert line, process.said
            process.said += line
        process.address = re.search(r"listening on (\S+)", process.said)[1]
        return process

    yield start_one
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for fleet in ("ours", "theirs"):
        issue(folder / fleet, ["localhost"], ["car"], days=2)
    return folder

"""Edge servers for the benchmarks, on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsr_perception.edge.server.local import NICENESS


@contextmanager
def edge_server(
    *options: str, listen: str = "127.0.0.1:0", is_nice: bool = False
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    command = [
        *["nice", f"-n{NICENESS}"] * is_nice,
        sys.executable,
        "-m",
        "tsr_perception",
        "edge",
        "serve",
    ]
    with subprocess.Popen(
        [*command, "--listen", listen, *options], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stderr
            yield re.findall(r"listening on (\S+)", server.stderr.readline())[0], server
        finally:
            server.kill()


def memory_mb(pid: int, field: str = "VmRSS") -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1000

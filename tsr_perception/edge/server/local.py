"""Runs an edge on this machine, in a subprocess so that it never holds a frame up."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

from tsr_perception.common.errors import InputError
from tsr_perception.edge.addresses import Address

# With our own import path, and not the working directory's.
PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"
# Against one busy thread this gets a quarter of a core, which is enough, and yields to the frames.
NICENESS = 5


class LocalEdge:
    def __init__(self, bundle: Path) -> None:
        command = [sys.executable, "-c", PROGRAM, str(bundle), *sys.path]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self._parent = os.getpid()

    def address(self) -> Address:
        """Waits until it listens."""
        assert self._process.stdout
        outcome, _, detail = self._process.stdout.readline().strip().partition(" ")
        if outcome != "listening":
            raise InputError(detail or "the local edge did not start; run `sign-guard doctor`")
        return Address.parse(detail)

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        if os.getpid() == self._parent:  # A forked child leaves its parent's edge alone.
            self._process.kill()
            self._process.communicate()


async def _serve(folder: str) -> None:
    from tsr_perception.bundle.storage import load_bundle
    from tsr_perception.edge.server.inference import EdgeModel
    from tsr_perception.edge.server.service import Service
    from tsr_perception.edge.server.settings import ServiceSettings
    from tsr_perception.settings import Settings

    bundle, stop = load_bundle(folder), asyncio.Event()
    edge_model = EdgeModel(bundle, Settings(device="cpu", threads=1))
    service = Service(
        bundle.manifest, [edge_model], ServiceSettings(listen="127.0.0.1:0", rate=10_000)
    )
    os.nice(NICENESS)
    # The input ends when the parent does, however that comes about.
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 0)
    await service.serve(lambda address: print("listening", address, flush=True), stop)


def main(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    try:
        asyncio.run(_serve(folder))
    except InputError as error:
        print("failed", error)

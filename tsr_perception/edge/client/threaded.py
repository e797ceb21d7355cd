"""The edge client, on a background thread so that no frame waits for it."""

import asyncio
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.common.forking import never_free_in_a_child
from tsr_perception.edge import protocol
from tsr_perception.edge.client.link_quality import LinkQuality
from tsr_perception.edge.client.rpc import Route, RpcClient, calling
from tsr_perception.guard.second_opinion import Opinion

Answer = Future[list[Opinion] | None]


@cache
def _first_process() -> int:
    """The one that started gRPC, which does not survive a fork."""
    return os.getpid()


def _refuse_a_forked_child() -> None:
    if os.getpid() != _first_process():
        raise InputError(
            "a process that was forked after the edge was used cannot use it; start it with "
            "multiprocessing's `spawn`, or fork before the first pipeline is made"
        )


class Client:
    def __init__(self, route: Route, manifest: Manifest, deadline_s: float) -> None:
        _refuse_a_forked_child()
        never_free_in_a_child(self)
        self._crop_px, self._stop = manifest.preprocessing.crop_px, asyncio.Event()
        self._open: list[tuple[int, Answer]] = []
        started: Future[tuple[asyncio.AbstractEventLoop, RpcClient]] = Future()

        async def call() -> None:
            async with calling(route, manifest, deadline_s) as caller:
                started.set_result((asyncio.get_running_loop(), caller))
                await self._stop.wait()

        def run() -> None:
            try:
                asyncio.run(call())
            except BaseException as error:
                if started.done():
                    raise
                started.set_exception(error)

        self._thread = threading.Thread(target=run, name="edge", daemon=True)
        self._thread.start()
        self._loop, self._rpc = started.result()

    @property
    def quality(self) -> LinkQuality:
        _refuse_a_forked_child()
        return self._rpc.quality

    @property
    def capacity(self) -> int:
        on_their_way = sum(count for count, answer in self._open if not answer.done())
        return max(0, self.quality.window(time.monotonic()) - on_their_way)

    @property
    def round_trip_s(self) -> float:
        return self.quality.round_trip_s

    @property
    def trouble(self) -> str:
        return self.quality.trouble(time.monotonic())

    @property
    def facts(self) -> dict[str, str]:
        return {
            "round trip (ms)": f"{1000 * self.round_trip_s:.0f}",
            "crops answered": str(self.quality.answered),
            "crops missed": str(self.quality.missed),
            "last failure": self.quality.last_failure,
            "bytes sent": str(self._rpc.bytes_sent),
        }

    def ask(self, crops: Sequence[Image]) -> Answer:
        """The answer never raises. It is None if no fitting reply came before the end."""
        _refuse_a_forked_child()
        packed, answer = [protocol.Crop.of(crop, self._crop_px) for crop in crops], Answer()

        def settle(call: Answer) -> None:
            answer.set_result(None if call.cancelled() or call.exception() else call.result())

        if not self._thread.is_alive():
            answer.set_result(None)
            return answer
        call = asyncio.run_coroutine_threadsafe(self._rpc.ask(packed), self._loop)
        call.add_done_callback(settle)
        self._open = [item for item in self._open if not item[1].done()] + [(len(crops), answer)]
        return answer

    def close(self) -> None:
        if self._thread.is_alive():  # It is not in a forked child, whose parent needs the link.
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

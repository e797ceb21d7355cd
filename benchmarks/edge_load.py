"""Many vehicles on one server; more than it can take; and two replicas, of which one is killed."""

import argparse
import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack

import numpy as np
from servers import edge_server, memory_mb

from tsr_perception.bundle.storage import load_bundle
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import parse_replicas
from tsr_perception.edge.client.rpc import Route, RpcClient, calling
from tsr_perception.settings import Settings

CROP = protocol.Crop.of(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8), 48)


async def _fleet(
    address: str, vehicles: int, rate: float, seconds: float, halfway: Callable[[], object]
) -> str:
    """Unlike real vehicles, these never slow down."""
    times: dict[bool, list[float]] = {True: [], False: []}

    async def ask(caller: RpcClient, after_s: float) -> None:
        await asyncio.sleep(after_s)
        started = time.monotonic()
        is_answered = await caller.ask([CROP]) is not None
        times[is_answered].append(1000 * (time.monotonic() - started))

    manifest, route = load_bundle().manifest, Route(parse_replicas(address))
    async with AsyncExitStack() as stack:
        callers = [
            await stack.enter_async_context(calling(route, manifest, Settings().edge_deadline_s))
            for _ in range(vehicles)
        ]
        await asyncio.sleep(1)
        asyncio.get_running_loop().call_later(seconds / 2, halfway)
        open_calls: set[asyncio.Task[None]] = set()
        for _ in range(round(seconds)):
            for caller in callers * round(rate):
                open_calls.add(call := asyncio.create_task(ask(caller, random.random())))
                call.add_done_callback(open_calls.discard)
            await asyncio.sleep(1)
        await asyncio.gather(*open_calls)
    return "; ".join(
        f"{len(found)} {name} (median, p95 ms: {np.percentile(found or 0, (50, 95)).round()})"
        for name, found in (("answered", times[True]), ("not", times[False]))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vehicles", type=int, default=50)
    parser.add_argument(
        "--rates", type=int, nargs="+", default=[2, 3, 10], help="crops a second, each"
    )
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    random.seed(0)
    with edge_server() as (address, server):
        for rate in arguments.rates:
            memory: list[int] = []

            def measure(memory: list[int] = memory) -> None:
                memory.append(memory_mb(server.pid))

            found = asyncio.run(
                _fleet(address, arguments.vehicles, rate, arguments.seconds, measure)
            )
            measure()
            print(f"{rate} crops a second each: {found}; MB halfway and after: {memory}")
    with edge_server() as (first, doomed), edge_server() as (second, _):
        load = (arguments.vehicles, arguments.rates[0], arguments.seconds)
        print("one of two killed:", asyncio.run(_fleet(f"{first},{second}", *load, doomed.kill)))


if __name__ == "__main__":
    main()

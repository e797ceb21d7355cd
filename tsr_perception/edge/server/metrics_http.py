"""The HTTP endpoint for Prometheus, whose own server spends a thread on each connection."""

import asyncio
from collections import deque
from contextlib import suppress

from prometheus_client import CollectorRegistry, generate_latest

from tsr_perception.common.errors import InputError
from tsr_perception.edge.addresses import Address

MOST_CONNECTIONS = 32  # A newer one drops the oldest, so that idle ones keep nobody out.
PATIENCE_S = 10.0
HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\r\n"


async def serve_metrics(address: Address, registry: CollectorRegistry) -> asyncio.Server:
    connections: deque[asyncio.StreamWriter] = deque()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.append(writer)
        if len(connections) > MOST_CONNECTIONS:
            connections.popleft().transport.abort()
        ended = (OSError, EOFError, asyncio.CancelledError)
        with suppress(*ended, asyncio.TimeoutError, asyncio.LimitOverrunError):
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), PATIENCE_S)
            writer.write(HEAD + generate_latest(registry))
        with suppress(ValueError):
            connections.remove(writer)
        writer.close()

    try:
        return await asyncio.start_server(answer, *address)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {address}: {error}") from error

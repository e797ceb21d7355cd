"""A TCP relay on loopback that holds each byte back for as long as the link says."""

import asyncio
from contextlib import closing, suppress

from tsr_perception.edge.link_sim.conditions import Direction, Link

CHUNK_BYTES = 16_384
CHUNKS_IN_FLIGHT = 1024  # A connection that has more waiting is dropped.
LINGER_S = 1.0  # For the bytes that are still on their way when one side closes.
LONGEST_HOLD_S = 3600


class Relay:
    def __init__(self, link: Link) -> None:
        self._link, self._loop = link, asyncio.get_running_loop()
        self._began = self._loop.time()
        self._servers: list[asyncio.Server] = []

    async def lead_to(self, host: str, port: int) -> int:
        """The local port that now leads there."""

        async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError, asyncio.CancelledError):
                far_reader, far_writer = await asyncio.open_connection(host, port)
                with closing(far_writer):
                    ways = (
                        self._carry("up", reader, far_writer),
                        self._carry("down", far_reader, writer),
                    )
                    await asyncio.gather(*ways)

        self._servers.append(await asyncio.start_server(join, "127.0.0.1", 0))
        return int(self._servers[-1].sockets[0].getsockname()[1])

    async def _carry(
        self, direction: Direction, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(CHUNKS_IN_FLIGHT)

        async def deliver() -> None:
            while True:
                due, chunk = await flight.get()
                await asyncio.sleep(min(due - self._loop.time(), LONGEST_HOLD_S))
                with suppress(OSError):  # The other direction sees the same failure, and ends.
                    if not writer.is_closing():
                        writer.write(chunk)
                        await writer.drain()
                flight.task_done()

        delivery = asyncio.create_task(deliver())
        try:
            with suppress(OSError, asyncio.TimeoutError, asyncio.QueueFull):
                while chunk := await reader.read(CHUNK_BYTES):
                    now = self._loop.time() - self._began
                    due = self._began + self._link.arrival(direction, now, len(chunk))
                    flight.put_nowait((due, chunk))
                await asyncio.wait_for(flight.join(), LINGER_S)
        finally:
            delivery.cancel()
            writer.close()

    def close(self) -> None:
        for server in self._servers:
            server.close()

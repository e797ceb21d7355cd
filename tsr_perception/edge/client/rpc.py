"""The asyncio gRPC client: channels, deadlines, retries and health probes."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import grpc
import msgspec
from grpc import StatusCode

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import Address, target
from tsr_perception.edge.client.link_quality import PROBE_EVERY_S, LinkQuality
from tsr_perception.edge.client.rpc_errors import cause_of
from tsr_perception.edge.link_sim.conditions import Link
from tsr_perception.edge.link_sim.relay import Relay
from tsr_perception.edge.tls.credentials import Credentials
from tsr_perception.guard.second_opinion import Opinion

log = logging.getLogger(__name__)

# gRPC's own retries would send the same nonce again, which a replica that had it refuses.
RETRY_PAUSES_S = (0.005, 0.01)
MOST_OPEN_PROBES = 16  # With the crops' requests, fewer than a server takes at once.
SHORTEST_PATIENCE_S = 0.5
OPTIONS: dict[str, int | str] = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_http_proxy": 0,  # Calls to loopback have no TLS, and must stay there.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.max_receive_message_length": protocol.ENVELOPE_BYTES,
    # gRPC's own defaults take minutes to give up on a dead link, and to try a new one.
    "grpc.keepalive_time_ms": 1000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
}


@dataclass(frozen=True)
class Route:
    replicas: list[Address]
    identity: Credentials | None = None
    link: Link | None = None


def _timeouts(deadline_s: float) -> dict[str, int]:
    """A link whose round trip meets the deadline must not be taken for a dead one."""
    round_trip_ms = round(1000 * max(deadline_s, SHORTEST_PATIENCE_S))
    return {
        "grpc.keepalive_timeout_ms": 2 * round_trip_ms,
        "grpc.http2.ping_timeout_ms": 2 * round_trip_ms,
        # In truth, how long one attempt may take: a round trip each for TCP, TLS and HTTP/2.
        "grpc.min_reconnect_backoff_ms": 3 * round_trip_ms,
    }


class RpcClient:
    def __init__(
        self,
        channel: grpc.aio.Channel,
        identity: Credentials | None,
        manifest: Manifest,
        deadline_s: float,
    ) -> None:
        self._identity = identity
        self.quality = LinkQuality(deadline_s, time.monotonic())
        self.bytes_sent = 0
        self._call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            f"/{protocol.SERVICE}/{protocol.METHOD}"
        )
        self._dialect, self._labels = protocol.model_signature(manifest), len(manifest.labels)
        self._deadline_s, self._called_at = deadline_s, 0.0

    def _miss(self, crops: int, cause: str) -> None:
        if not self.quality.last_failure:  # Stills and crops have no mode to show it in.
            log.warning("the edge gave no answer (%s); where it gives none, we go on alone", cause)
        self.quality.miss(crops, cause)

    async def _send(
        self, crops: Sequence[protocol.Crop], due: float
    ) -> tuple[protocol.Request, bytes]:
        """Sends it again if its replica dies, or its connection breaks."""
        pauses_s = list(RETRY_PAUSES_S)
        while True:
            request = protocol.Request(
                self._dialect, secrets.token_bytes(protocol.NONCE_BYTES), list(crops)
            )
            content = msgspec.msgpack.encode(request)
            self.bytes_sent += len(content)
            try:
                return request, await self._call(content, timeout=due - time.monotonic())
            except grpc.aio.AioRpcError as error:
                if error.code() != StatusCode.UNAVAILABLE or not pauses_s:
                    raise
            await asyncio.sleep(pauses_s.pop(0))

    async def ask(self, crops: Sequence[protocol.Crop]) -> list[Opinion] | None:
        """None if the reply is missing, late, or not this request's."""
        started = self._called_at = time.monotonic()
        try:
            request, reply = await self._send(crops, started + self._deadline_s)
        except grpc.aio.AioRpcError as error:
            self._miss(len(crops), cause_of(error, self._identity))
            return None
        now, opinions = time.monotonic(), protocol.opinions_in(reply, request, self._labels)
        if opinions is None or now - started > self._deadline_s:
            self._miss(len(crops), "its reply was late, or did not match the request")
            return None
        self.quality.answer(len(crops), now - started, now)
        return opinions

    async def keep_probing(self) -> None:
        probes: set[asyncio.Task[object]] = set()
        while True:
            wait_s = self._called_at + PROBE_EVERY_S - time.monotonic()
            if wait_s <= 0 and len(probes) < MOST_OPEN_PROBES:
                probes.add(probe := asyncio.create_task(self.ask([])))
                probe.add_done_callback(probes.discard)
            await asyncio.sleep(wait_s if wait_s > 0 else PROBE_EVERY_S)


@asynccontextmanager
async def calling(route: Route, manifest: Manifest, deadline_s: float) -> AsyncIterator[RpcClient]:
    async with AsyncExitStack() as stack:
        ends = route.replicas
        if route.link:
            relay = Relay(route.link)
            stack.callback(relay.close)
            ends = [Address("127.0.0.1", await relay.lead_to(*end)) for end in ends]
        # The certificate must name the edge, and not the relay.
        options = [("grpc.default_authority", str(route.replicas[0])), *OPTIONS.items()]
        options += _timeouts(deadline_s).items()
        if route.identity:
            credentials = grpc.ssl_channel_credentials(*route.identity)
            options.append(("grpc.ssl_target_name_override", route.replicas[0].host))
            channel = grpc.aio.secure_channel(target(ends), credentials, options)
        else:
            channel = grpc.aio.insecure_channel(target(ends), options)
        await stack.enter_async_context(channel)
        caller = RpcClient(channel, route.identity, manifest, deadline_s)
        stack.callback(asyncio.create_task(caller.keep_probing()).cancel)
        yield caller

"""The gRPC service. It is stateless, so any replica can answer."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import grpc
import msgspec
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.collect.store import CropStore
from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import Address
from tsr_perception.edge.server.admission import Admission
from tsr_perception.edge.server.batching import Batcher, Infer
from tsr_perception.edge.server.metrics import Metrics
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.edge.tls.credentials import EDGE_ROLE, read_credentials
from tsr_perception.guard.second_opinion import Opinion

log = logging.getLogger(__name__)

GRACE_S = 2.0
CHECK_DATES_EVERY_S = 60.0
MOST_OPEN_CALLS = 2048
OPTIONS = {
    "grpc.so_reuseport": 0,  # Or another process could take over half of the port's connections.
    "grpc.max_concurrent_streams": 32,
    "grpc.server_handshake_timeout_ms": 30_000,  # It takes up to two round trips.
    # Vehicles ping often, to notice a dead link. We ping too, to forget those that are gone.
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.min_ping_interval_without_data_ms": 200,
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 60_000,  # The longest deadline that a vehicle can have.
    "grpc.http2.ping_timeout_ms": 60_000,
}

Context = grpc.aio.ServicerContext[bytes, bytes]


class Service:
    def __init__(
        self,
        manifest: Manifest,
        edge_models: Sequence[Infer],
        settings: ServiceSettings,
        store: CropStore | None = None,
    ) -> None:
        """`store` keeps each crop that is answered, but not who sent it."""
        self._store, self._labels = store, manifest.labels
        self._settings, self._address = settings, Address.parse(settings.listen)
        self._identity = read_credentials(settings.certificates, [self._address], EDGE_ROLE)
        self._dialect, self._crop_px = (
            protocol.model_signature(manifest),
            manifest.preprocessing.crop_px,
        )
        self._admission, self.metrics = Admission(settings.rate), Metrics()
        self._edge_models, self._batcher = edge_models, Batcher()
        self.metrics.waiting_crops.set_function(lambda: self._batcher.waiting_crops)

    def _measured(self, infer: Infer, crops: Sequence[Image]) -> list[Opinion]:
        self.metrics.batch_crops.observe(len(crops))
        return infer(crops)

    def _refusal(self, vehicle: str, request: protocol.Request) -> tuple[StatusCode, str] | None:
        if not self._admission.can_afford(vehicle, 1 + len(request.crops), time.monotonic()):
            return StatusCode.RESOURCE_EXHAUSTED, "this vehicle asks too often"
        if request.dialect != self._dialect:
            return StatusCode.FAILED_PRECONDITION, "it has other labels, or another format"
        if any(max(crop.width, crop.height) > self._crop_px for crop in request.crops):
            return StatusCode.INVALID_ARGUMENT, f"a crop is over {self._crop_px} px"
        if self._batcher.waiting_crops + len(request.crops) > self._settings.queue:
            return StatusCode.RESOURCE_EXHAUSTED, "it is overloaded"
        if not self._admission.is_new(request.nonce):
            return StatusCode.ALREADY_EXISTS, "this request came before"
        return None

    async def _refuse(self, context: Context, status: StatusCode, cause: str) -> NoReturn:
        self.metrics.requests.labels(status.name).inc()
        await context.abort(status, cause)

    async def _answer(self, content: bytes, context: Context) -> bytes:
        started = time.monotonic()
        try:
            request = msgspec.msgpack.decode(content, type=protocol.Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            await self._refuse(context, StatusCode.INVALID_ARGUMENT, "the request is malformed")
        vehicle = str(context.peer_identities() or context.peer())
        if refusal := self._refusal(vehicle, request):
            await self._refuse(context, *refusal)
        opinions = await self._batcher.opinions(crops := [crop.image() for crop in request.crops])
        if opinions is None:
            await self._refuse(context, StatusCode.INTERNAL, "the model failed on these crops")
        if self._store:
            for crop, opinion in zip(crops, opinions, strict=True):
                label = self._labels[opinion.class_id].name
                self._store.save(label, [crop], msgspec.structs.asdict(opinion))
        self.metrics.requests.labels(StatusCode.OK.name).inc()
        if opinions:
            self.metrics.answer_seconds.observe(time.monotonic() - started)
        return msgspec.msgpack.encode(protocol.Reply(self._dialect, request.nonce, opinions))

    def _bind(self, server: grpc.aio.Server) -> Address:
        try:
            if identity := self._identity:
                pair = (identity.key, identity.certificate)
                credentials = grpc.ssl_server_credentials([pair], identity.authority, True)
                port = server.add_secure_port(str(self._address), credentials)
            else:
                port = server.add_insecure_port(str(self._address))
        except RuntimeError as error:
            raise InputError(f"cannot listen on {self._address}; is that port in use?") from error
        return self._address._replace(port=port)

    async def _watch_dates(self) -> None:
        """Vehicles refuse a certificate that has run out, and TLS does not tell us."""
        while True:
            await asyncio.sleep(CHECK_DATES_EVERY_S)
            if self._identity and (fault := self._identity.out_of_date()):
                log.error("no vehicle can connect, since %s", fault)

    async def serve(self, listening: Callable[[Address], Any], stop: asyncio.Event) -> None:
        """Once `stop` is set, it takes no more requests and answers those that it has."""
        largest = {"grpc.max_receive_message_length": protocol.largest_request(self._crop_px)}
        call: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_unary_rpc_method_handler(
            self._answer
        )
        server = grpc.aio.server(
            handlers=[
                grpc.method_handlers_generic_handler(protocol.SERVICE, {protocol.METHOD: call})
            ],
            options=list((OPTIONS | largest).items()),
            maximum_concurrent_rpcs=MOST_OPEN_CALLS,
        )
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await checks.set(protocol.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        address = self._bind(server)
        await server.start()
        workers = (self._batcher.work(partial(self._measured, x)) for x in self._edge_models)
        tasks = [asyncio.ensure_future(job) for job in (*workers, self._watch_dates(), stop.wait())]
        listening(address)
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await checks.enter_graceful_shutdown()
        await server.stop(GRACE_S)
        for task in tasks:
            task.cancel()
        for task in done:
            task.result()  # If a model failed, it is better to exit and be started again.

"""Our own servers, on loopback, over real gRPC."""

import asyncio
import json
import re
import resource
import shutil
import signal
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import grpc
import msgspec
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.edge import (
    BUNDLE,
    FRAME,
    NO_PROXY,
    PATIENCE_S,
    STOP,
    STOP_ID,
    client,
    infer,
    request,
    serving,
    status,
    until,
    widths,
)
from tests.support.pictures import save
from tsr_perception import Pipeline, Settings
from tsr_perception.bundle.storage import DEFAULT_BUNDLE
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import Address
from tsr_perception.edge.model import DEFAULT_MODEL
from tsr_perception.edge.server.batching import Batcher
from tsr_perception.edge.server.inference import EdgeModel


def test_the_service_names_crops_reports_itself_and_stops_cleanly(start, cli, refusal, tmp_path):
    server = start("--metrics", "127.0.0.1:0")
    image = save(tmp_path / "stop.png", FRAME)
    out = cli("run", image, "--edge", server.address, "--edge-deadline-s", PATIENCE_S)[1]
    assert [(s["verdict"], s["edge"]) for s in json.loads(out)["signs"]] == [("trusted", "stop")]
    with closing(HTTPConnection(re.search(r"metrics on (\S+)", server.said)[1])) as scraper:
        scraper.request("GET", "/metrics")
        assert "sign_guard_edge_batch_crops_sum 1.0" in scraper.getresponse().read().decode()
    assert "port in use" in refusal("edge", "serve", "--listen", server.address)
    with grpc.insecure_channel(server.address, NO_PROXY) as channel:
        checks = health_pb2_grpc.HealthStub(channel)
        states = checks.Watch(health_pb2.HealthCheckRequest(service=protocol.SERVICE))
        assert next(states).status == health_pb2.HealthCheckResponse.SERVING
        server.terminate()
        assert next(states).status == health_pb2.HealthCheckResponse.NOT_SERVING
    assert (server.wait(PATIENCE_S), server.stderr.read()) == (0, "")


def test_bad_messages_are_refused_and_the_next_good_one_is_answered():
    with serving() as (address, _), grpc.insecure_channel(address, NO_PROXY) as channel:
        good = request(48, 20)
        assert status(channel, good) == StatusCode.OK
        assert status(channel, good) == StatusCode.ALREADY_EXISTS
        assert status(channel, request(20, dialect="1:other")) == StatusCode.FAILED_PRECONDITION
        for how in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
            assert status(channel, request(900), compression=how) == StatusCode.RESOURCE_EXHAUSTED
        for malformed in (
            b"",
            good[:-9],
            b"\x91" * 50_000,
            request(49),
            request(0),
            request(*[4] * 9),
            request(nonce=b"short"),
            request(crops=[{"width": 9, "height": 9, "bgr": b"few"}]),
        ):
            assert status(channel, malformed) == StatusCode.INVALID_ARGUMENT
        assert status(channel, request(30)) == StatusCode.OK


def test_a_vehicle_that_asks_too_often_is_refused():
    with serving(rate=10) as (address, _), grpc.insecure_channel(address, NO_PROXY) as channel:
        assert status(channel, request(*[4] * 8)) == StatusCode.OK
        until(lambda: status(channel, request(*[4] * 8)) == StatusCode.RESOURCE_EXHAUSTED)


def test_waiting_vehicles_share_a_batch_overload_is_refused_and_shutdown_loses_nothing():
    batches, go_on = [], threading.Event()

    def held(crops):
        batches.append(len(crops))
        go_on.wait(PATIENCE_S)
        return widths(crops)

    with serving(held, queue=8) as (address, service):
        own = [*NO_PROXY, ("grpc.use_local_subchannel_pool", 1)]
        first, *others = channels = [grpc.insecure_channel(address, own) for _ in range(5)]
        calls = [infer(first).future(request(1, 1))]
        until(lambda: batches)
        calls += [infer(x).future(request(n, n)) for n, x in enumerate(others, 2)]
        until(
            lambda: service.metrics.registry.get_sample_value("sign_guard_edge_waiting_crops") == 8
        )
        assert status(first, request(9)) == StatusCode.RESOURCE_EXHAUSTED
        threading.Timer(0.1, go_on.set).start()
    replies = [msgspec.msgpack.decode(call.result(), type=protocol.Reply) for call in calls]
    assert [[x.class_id for x in reply.opinions] for reply in replies] == [
        [n, n] for n in range(1, 6)
    ]
    assert batches == [2, 8]
    for channel in channels:
        channel.close()


def test_with_two_replicas_killing_one_loses_no_verdict(start):
    servers = [start("--rate", 10_000) for _ in range(2)]
    with client(",".join(server.address for server in servers)) as vehicle:
        before = [vehicle.ask([STOP]).result() for _ in range(10)]
        servers[0].send_signal(signal.SIGSTOP)  # So that it dies with requests in hand.
        during = [vehicle.ask([STOP]) for _ in range(10)]
        until(lambda: sum(answer.done() for answer in during) >= 4)
        servers[0].kill()
        answers = [*before, *(answer.result() for answer in during), vehicle.ask([STOP]).result()]
    assert [found and found[0].class_id for found in answers] == [STOP_ID] * 21


def test_a_hung_or_killed_server_degrades_the_mode_until_it_is_back(start):
    server = start()
    with Pipeline(edge=server.address, threads=1, dead_picture_s=0) as pipeline:

        def reaches(mode):
            until(lambda: pipeline.process(FRAME).mode == mode)
            assert pipeline.process(FRAME).signs[0].verdict == "trusted"

        until(lambda: pipeline.process(FRAME).signs[0].edge == "stop")
        server.send_signal(signal.SIGSTOP)
        reaches("degraded")
        server.send_signal(signal.SIGCONT)
        reaches("nominal")
        server.kill()
        reaches("degraded")
        start(listen=server.address)
        answered = pipeline.edge.quality.answered
        until(lambda: pipeline.process(FRAME) and pipeline.edge.quality.answered > answered)


def test_a_local_edge_behind_a_tunnel_is_lost_and_found_again(tmp_path):
    (tmp_path / "tunnel.csv").write_text("seconds,network\n0,none\n2,5g\n")
    with Pipeline(
        edge="local", link=tmp_path / "tunnel.csv", threads=1, dead_picture_s=0
    ) as pipeline:
        until(lambda: "the edge is lost" in pipeline.process(FRAME).mode_reason)
        until(lambda: pipeline.process(FRAME).signs[0].edge == "stop")


def test_a_bundle_gets_only_its_own_edge_model(tmp_path, caplog, refusal):
    folder = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["networks"]["classifier"]["fp32"] = manifest["networks"]["classifier"]["fp16"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert Pipeline(bundle=folder, edge="local").edge is None
    assert "running alone" in caplog.text
    assert "no edge model" in refusal("edge", "serve", "--bundle", folder)
    shutil.copytree(DEFAULT_MODEL, folder / "edge")
    assert "another bundle" in refusal("edge", "serve", "--bundle", folder)


def test_the_real_model_answers_for_crops_of_any_shape():
    sides = (1, 2, 48)
    crops = [np.full((height, width, 3), 200, np.uint8) for height in sides for width in sides]
    with (
        serving(EdgeModel(BUNDLE, Settings(device="cpu", threads=1))) as (address, _),
        client(address) as vehicle,
    ):
        assert [len(vehicle.ask([one]).result()) for one in crops] == [1] * 9


def test_a_crop_that_the_model_fails_on_costs_only_its_own_request():
    def fragile(crops):
        if any(len(image) == 1 for image in crops):
            raise ValueError("too small")
        return widths(crops)

    async def one_batch(infer):
        batcher = Batcher()
        asked = asyncio.gather(*(batcher.opinions([STOP[:n, :n]]) for n in (5, 1, 7)))
        worker = asyncio.create_task(batcher.work(infer))
        done, _ = await asyncio.wait([asked, worker], return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()

    assert [found and found[0].class_id for found in asyncio.run(one_batch(fragile))] == [
        5,
        None,
        7,
    ]
    with pytest.raises(ZeroDivisionError):  # A server whose model is broken should exit.
        asyncio.run(one_batch(lambda _: 1 / 0))
    with serving(fragile) as (address, _), grpc.insecure_channel(address, NO_PROXY) as channel:
        assert status(channel, request(1)) == StatusCode.INTERNAL
        assert status(channel, request(2)) == StatusCode.OK


def test_idle_connections_to_the_metrics_keep_out_neither_vehicles_nor_prometheus(start):
    server = start("--metrics", "127.0.0.1:0", "--threads", 1)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (256, 256))
    metrics = Address.parse(re.search(r"metrics on (\S+)", server.said)[1])
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(metrics)) for _ in range(300)]
        idle[0].settimeout(PATIENCE_S)
        assert idle[0].recv(1) == b""
        scraper = stack.enter_context(closing(HTTPConnection(*metrics, timeout=PATIENCE_S)))
        scraper.request("GET", "/metrics")
        assert b"sign_guard_edge_waiting_crops" in scraper.getresponse().read()
        assert stack.enter_context(client(server.address)).ask([STOP]).result()

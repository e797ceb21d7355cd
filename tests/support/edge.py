"""Our own edge servers and clients, on loopback."""

import asyncio
import os
import threading
import time
from contextlib import closing, contextmanager
from queue import SimpleQueue

import msgspec

from tests.support.pictures import crop, scene
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import parse_replicas
from tsr_perception.edge.client.rpc import Route
from tsr_perception.edge.client.threaded import Client
from tsr_perception.edge.server.service import Service
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.edge.tls.credentials import read_credentials
from tsr_perception.guard.second_opinion import Opinion

PATIENCE_S = 60  # Only ever reached by a failing test.
BUNDLE = load_bundle()
STOP, STOP_ID = crop("stop"), BUNDLE.labels.index("stop")
FRAME = scene(("stop", 300, 80, 50))
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def widths(crops):
    """In place of a model, so that each answer shows which crop it is for."""
    return [Opinion(image.shape[1], 0, False, False) for image in crops]


@contextmanager
def serving(infer=widths, **settings):
    """In this process."""
    service = Service(BUNDLE.manifest, [infer], ServiceSettings(listen="127.0.0.1:0", **settings))
    ready, stop, loop = SimpleQueue(), asyncio.Event(), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_until_complete, args=[service.serve(ready.put, stop)])
    thread.start()
    try:
        yield str(ready.get(timeout=PATIENCE_S)), service
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def request(*sides, **changes):
    crops = [{"width": side, "height": side, "bgr": bytes(3 * side * side)} for side in sides]
    fields = {
        "dialect": protocol.model_signature(BUNDLE.manifest),
        "nonce": os.urandom(16),
        "crops": crops,
    }
    return msgspec.msgpack.encode(fields | changes)


def infer(channel):
    return channel.unary_unary(f"/{protocol.SERVICE}/{protocol.METHOD}")


def status(channel, content, **how):
    return infer(channel).future(content, timeout=PATIENCE_S, **how).code()


def client(address, folder=""):
    route = Route(parse_replicas(address), read_credentials(str(folder), []))
    return closing(Client(route, BUNDLE.manifest, PATIENCE_S))

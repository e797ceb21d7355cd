"""`sign-guard edge serve` and `edge certificates`: runs the service, and issues its keys."""

import asyncio
import os
import resource
import signal
import sys
from argparse import Namespace
from pathlib import Path

from tsr_perception.cli.program import given
from tsr_perception.edge.addresses import Address
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.settings import Settings, checked

OPEN_FILES = 65_536  # Each connection takes one, and the usual limit is 1024.


async def _serve(settings: Settings, serving: ServiceSettings) -> None:
    from tsr_perception.bundle.storage import load_bundle
    from tsr_perception.collect.store import CropStore
    from tsr_perception.edge.server.inference import open_edge_models
    from tsr_perception.edge.server.metrics_http import serve_metrics
    from tsr_perception.edge.server.service import Service

    bundle, stop = load_bundle(settings.bundle), asyncio.Event()
    edge_models = open_edge_models(bundle, settings)
    store = (
        CropStore(Path(settings.save_crops), settings.save_crops_mb)
        if settings.save_crops
        else None
    )
    service = Service(bundle.manifest, edge_models, serving, store)
    if serving.metrics:
        address = Address.parse(serving.metrics)
        scraped = await serve_metrics(address, service.metrics.registry)
        port = scraped.sockets[0].getsockname()[1]
        print(f"metrics on {address._replace(port=port)}", file=sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    def announce(address: Address) -> None:
        security = "with mutual TLS" if serving.certificates else "without TLS"
        workers = f"{len(edge_models)} of {edge_models[0].backend.description}"
        print(f"listening on {address} {security}; {workers}", file=sys.stderr)

    await service.serve(announce, stop)


def serve(arguments: Namespace) -> None:
    serving = checked(ServiceSettings, given(ServiceSettings, arguments))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    if serving.certificates and os.environ.get("GRPC_VERBOSITY") == "NONE":
        os.environ["GRPC_VERBOSITY"] = "INFO"  # Only gRPC's log says why a handshake failed.
    asyncio.run(_serve(checked(Settings, given(Settings, arguments)), serving))


def certificates(arguments: Namespace) -> None:
    from tsr_perception.edge.tls.certificates import issue

    print(*issue(arguments.folder, arguments.hosts, arguments.vehicles, arguments.days), sep="\n")

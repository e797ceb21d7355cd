"""Starts the edge client, and any local edge, that a pipeline's settings ask for."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, closing

from tsr_perception.bundle.storage import Bundle
from tsr_perception.edge.addresses import parse_replicas
from tsr_perception.edge.client.requests import Edge
from tsr_perception.edge.link_sim.conditions import Link
from tsr_perception.edge.model import find_edge_model
from tsr_perception.settings import Settings

log = logging.getLogger(__name__)

LOCAL_LINK = "5g"


def start_edge(bundle: Bundle, settings: Settings, stack: ExitStack) -> Callable[[], Edge] | None:
    """Gives what connects to it, so that a local edge can load while the vehicle's models do."""
    if settings.edge.lower() in ("off", ""):
        if settings.link:
            log.warning("link has no effect, since edge is off")
        return None
    from tsr_perception.edge.link_sim.traces import read_schedule
    from tsr_perception.edge.server.local import LocalEdge
    from tsr_perception.edge.tls.credentials import read_credentials

    is_local = settings.edge.lower() == "local"
    name = settings.link or (LOCAL_LINK if is_local else "")
    link = (read_schedule(name), settings.link_seed) if name else None
    if is_local and find_edge_model(bundle) is None:
        log.warning("running alone, since %s has no edge model; train it again", bundle.folder)
        return None
    remote = [] if is_local else parse_replicas(settings.edge)
    identity = None if is_local else read_credentials(settings.certificates, remote)
    local = stack.enter_context(closing(LocalEdge(bundle.folder))) if is_local else None

    def connect() -> Edge:
        # Otherwise gRPC's threads make any child that this program forks liable to abort.
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        from tsr_perception.edge.client.local import LocalClient
        from tsr_perception.edge.client.rpc import Route
        from tsr_perception.edge.client.threaded import Client

        terms = (bundle.manifest, settings.edge_deadline_s)
        if local and link:
            return stack.enter_context(closing(LocalClient(local, link, *terms)))
        route = Route(remote, identity, Link(*link) if link else None)
        return stack.enter_context(closing(Client(route, *terms)))

    return connect

"""The client of a local edge, which tells a failing link from a lack of CPU time."""

import time

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.edge.client.link_quality import LinkModel
from tsr_perception.edge.client.rpc import Route
from tsr_perception.edge.client.threaded import Client
from tsr_perception.edge.link_sim.conditions import Link, Schedule
from tsr_perception.edge.server.local import LocalEdge


class LocalClient(Client):
    """A busy machine is no reason to slow the vehicle down: it then only runs alone."""

    def __init__(
        self, edge: LocalEdge, link: tuple[Schedule, int], manifest: Manifest, deadline_s: float
    ) -> None:
        super().__init__(Route([edge.address()], None, Link(*link)), manifest, deadline_s)
        self._edge, self._model = edge, LinkModel(Link(*link), deadline_s, time.monotonic())

    @property
    def trouble(self) -> str:
        seen = super().trouble
        if seen and self._edge.has_exited:
            return "the edge is lost: its process has ended"
        return seen if seen and self._model.is_failing(time.monotonic()) else ""

    @property
    def facts(self) -> dict[str, str]:
        is_starved = super().trouble and not self.trouble
        return super().facts | {"short of CPU time": "yes" if is_starved else "no"}

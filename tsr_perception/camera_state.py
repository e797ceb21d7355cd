"""Per-camera state: its search, its tracker, its pending edge requests and its suspect signs."""

from collections.abc import Iterator

from tsr_perception.advise.suspects import SuspectMonitor
from tsr_perception.edge.client.requests import EdgeRequests
from tsr_perception.guard.verdicts import Judge
from tsr_perception.settings import Settings
from tsr_perception.stages.search import SearchSchedule
from tsr_perception.track.tracker import Tracker


class CameraState:
    def __init__(self, identities: Iterator[int], judge: Judge, settings: Settings) -> None:
        self.tracker = Tracker(identities, judge, settings)
        self.edge_requests = EdgeRequests(self.tracker, judge)
        self.search, self.suspects = SearchSchedule(), SuspectMonitor()
        self.frame_count = 0

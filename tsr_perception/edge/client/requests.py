"""Schedules edge requests for the tracks, and routes each reply to its track."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

from tsr_perception.common.arrays import Boxes, Image
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.guard.verdicts import TRUSTED, Judge
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.stages import cropping
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.track import EdgeAnswer, Track
from tsr_perception.track.tracker import Tracker

# Between requests for one track. Both are well within the second that a promotion lasts.
DOUBTFUL_EVERY_S, TRUSTED_EVERY_S = 0.2, 0.6
ROUND_TRIPS_BETWEEN = 3  # So a slow link is asked less often.
LEAST_SIGHTINGS = 2  # Most false finds last one frame.


class Edge(Protocol):
    @property
    def capacity(self) -> int:
        """How many more crops it takes now."""

    @property
    def round_trip_s(self) -> float: ...

    @property
    def trouble(self) -> str:
        """Empty while it answers in time."""

    @property
    def facts(self) -> dict[str, str]: ...

    def ask(self, crops: Sequence[Image]) -> Future[list[Opinion] | None]:
        """Always done by the deadline, with None if no fitting reply came."""


class PendingCrop(NamedTuple):
    track: Track
    latest: Prediction
    pooled: Prediction


class EdgeRequests:
    """For one camera. A track has at most one request open, so no answer overtakes another."""

    def __init__(self, tracker: Tracker, judge: Judge) -> None:
        self._tracker, self._judge = tracker, judge
        self._open: list[tuple[list[PendingCrop], Future[list[Opinion] | None]]] = []
        self._asked_at: WeakKeyDictionary[Track, float] = WeakKeyDictionary()

    def collect(self) -> None:
        now = self._tracker.clock.now
        for request in [request for request in self._open if request[1].done()]:
            self._open.remove(request)
            questions, reply = request
            for asked, opinion in zip(questions, reply.result() or (), strict=False):
                self._tracker.hear(
                    asked.track, EdgeAnswer(opinion, now, asked.latest, asked.pooled)
                )

    def send(self, edge: Edge, tracks: Sequence[Track], boxes: Boxes, frame: RawFrame) -> None:
        """`boxes`: each track's crop in this frame."""
        waiting = {asked.track for questions, _ in self._open for asked in questions}
        now, pause_s = self._tracker.clock.now, ROUND_TRIPS_BETWEEN * edge.round_trip_s
        urgencies: dict[int, tuple[bool, bool, bool, float]] = {}
        for index, track in enumerate(tracks):
            waited_s = now - self._asked_at.get(track, -math.inf)
            is_ready = track.sightings >= LEAST_SIGHTINGS and track.judgement.verdict != "unknown"
            if not is_ready or track in waiting or waited_s < max(pause_s, DOUBTFUL_EVERY_S):
                continue
            # Without the edge's promotion, which runs out unless it is asked again.
            own = self._judge.merged(track.pooled, track.opinion, is_fresh=False)
            if own.verdict == "suspect" or (own == TRUSTED and waited_s >= TRUSTED_EVERY_S):
                is_critical = any(self._judge.labels[x].safety_critical for x in track.class_ids())
                is_new = track not in self._asked_at
                urgencies[index] = own != TRUSTED, is_critical, is_new, track.size_px
        if due := sorted(urgencies, key=urgencies.__getitem__, reverse=True)[: edge.capacity]:
            chosen = [tracks[index] for index in due]
            questions = [PendingCrop(track, track.latest, track.pooled) for track in chosen]
            self._open.append((questions, edge.ask(cropping.cut(frame.bgr, boxes[due]))))
            self._asked_at.update((track, now) for track in chosen)


def query_blocking(edge: Edge, crops: Sequence[Image]) -> list[Opinion | None]:
    """For stills, which have no later frame to carry an answer. It stops at the first miss."""
    opinions: list[Opinion | None] = []
    while batch := crops[len(opinions) : len(opinions) + edge.capacity]:
        if (found := edge.ask(batch).result()) is None:
            break
        opinions += found
    return opinions + [None] * (len(crops) - len(opinions))


def opinions_on_stills(
    edge: Edge, judge: Judge, predictions: Sequence[Prediction], crops: Sequence[Image]
) -> dict[int, Opinion | None]:
    """Return the edge's opinion of each known sign, by index."""
    asked = [
        index
        for index, prediction in enumerate(predictions)
        if judge.without_edge(prediction).verdict != "unknown"
    ]
    return dict(zip(asked, query_blocking(edge, [crops[index] for index in asked]), strict=True))

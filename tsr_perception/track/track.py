"""`Track`: the state of one sign across frames. Only the tracker writes to it."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from tsr_perception.bundle.labels import Label
from tsr_perception.ego.estimates import Odometry
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.guard.verdicts import Judgement
from tsr_perception.stages.classification import Prediction
from tsr_perception.track.clock import Clock
from tsr_perception.track.events import Lost, Seen
from tsr_perception.track.motion import MOST_POINTS, Motion, Passing, Point

MEMORY_S = 0.116  # Of the pooled evidence: a quarter is renewed in each frame at 30 a second.
LEAST_MEMORY = 0.55  # The share that outlasts a frame: a slow camera's frames are no less noisy.
HIDDEN_S = 0.25  # Missed for this long, a sign must be read afresh: it may have been changed.
FULL_WEIGHT_PX = 48  # Up to this size, a larger sign counts for more.
CLEAR_PX = 32  # Below this size, one numeral is easily read as another.
# A lost sign is judged by this much of its end, since the very last views are often blurred or cut.
DECIDING_S, DECIDING_SIGHTINGS = 0.3, 3


class EdgeAnswer(NamedTuple):
    """The edge's opinion, when it came, and what the vehicle had read when it asked."""

    opinion: Opinion
    time: float
    latest: Prediction
    pooled: Prediction


def _get_trusted_majority(views: Sequence[Seen]) -> Label | None:
    trusted = [seen.labels[0] for seen in views if seen.verdict == "trusted"]
    return trusted[0] if trusted and 2 * trusted.count(trusted[0]) > len(views) else None


class Track:
    def __init__(
        self, identity: int, motion: Motion, size_px: float, prediction: Prediction
    ) -> None:
        self.identity, self.size_px = identity, size_px
        self.latest = self.pooled = prediction
        self.motion = motion
        self.last_seen = self.inspected_at = motion.first_seen
        self.missed_s = 0.0  # From its last sighting to the last frame that lacked it.
        self.sightings = 1
        self.confirmations: Counter[int] = Counter()  # Sightings as a known sign, by label.
        self.known_since = math.inf
        self.trusted_as: int | None = None
        self.trusted_px = 0.0  # Its largest size while it was trusted so.
        self.answer: EdgeAnswer | None = None
        self.judgement = Judgement("unknown", "")
        self.history: deque[tuple[float, Seen]] = deque(maxlen=MOST_POINTS)
        self.plates: dict[Track, float] = {}  # For how many seconds each hung under it.
        self.lost: Lost | None = None
        self.passing: Passing | None = None  # Set with `lost`.
        self.is_closed = False  # No later sighting can join it.
        self._weight = min(size_px, FULL_WEIGHT_PX)

    @property
    def is_hidden(self) -> bool:
        return self.missed_s >= HIDDEN_S

    @property
    def opinion(self) -> Opinion | None:
        return self.answer.opinion if self.answer else None

    def class_ids(self) -> list[int]:
        """The label that is reported, and then each other one that anything has read."""
        earlier = [self.trusted_as, self.opinion.class_id if self.opinion else None]
        return [*self.pooled.class_ids, *(item for item in earlier if item is not None)]

    def absorb(
        self, point: Point, size_px: float, prediction: Prediction, clock: Clock, odometry: Odometry
    ) -> None:
        if not clock.doubt_s:  # A point at a wrong time would spoil the pace.
            self.motion.add(point, clock.now, odometry)
        kept = max(math.exp((self.last_seen - clock.now) / MEMORY_S), LEAST_MEMORY)
        weight = min(size_px, FULL_WEIGHT_PX)
        self._weight = (0 if self.is_hidden else kept) * self._weight + weight
        self.pooled = self.pooled.blended(prediction, weight / self._weight)
        if prediction.evidence is None or prediction.evidence is not self.latest.evidence:
            self.inspected_at = clock.now
        self.latest, self.size_px, self.last_seen = prediction, size_px, clock.now
        self.missed_s, self.lost, self.passing = 0.0, None, None
        self.sightings += 1

    def confirm(self) -> None:
        """The latest reading names a known sign."""
        label = self.latest.class_id
        if self.size_px < CLEAR_PX and self.trusted_as is None:  # Then they must be in a row.
            self.confirmations = Counter({label: self.confirmations[label]})
        self.confirmations[label] += 1
        self.known_since = min(self.known_since, self.last_seen)

    def settle(self, judgement: Judgement) -> None:
        self.judgement = judgement
        if judgement.verdict == "trusted":
            self.trusted_as = self.pooled.class_id
            self.trusted_px = max(self.trusted_px, self.size_px)

    def deciding_views(self) -> list[Seen]:
        return [
            seen
            for age, (time, seen) in enumerate(reversed(self.history))
            if age < DECIDING_SIGHTINGS or self.last_seen - time < DECIDING_S
            if seen.verdict != "pending"
        ]

    def trusted_label(self) -> Label | None:
        """Return what most of its last verdicts trusted it as.

        If those are suspect, but untampered and read as one label, most of its near views decide.
        """
        last = self.deciding_views()
        if label := _get_trusted_majority(last):
            return label
        near = [x for _, x in self.history if x.nearness >= 1 and x.verdict != "pending"]
        label = _get_trusted_majority(near)
        is_unopposed = all(
            set(x.labels) == {label} and not (x.is_tampered or x.is_contradicted) for x in last
        )
        return label if is_unopposed else None

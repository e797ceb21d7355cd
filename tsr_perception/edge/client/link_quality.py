"""Estimates the link's quality and congestion window from the vehicle's own requests."""

from collections import deque

from tsr_perception.edge.link_sim.conditions import Link
from tsr_perception.edge.protocol import MOST_CROPS

PROBE_EVERY_S = 0.2  # With the default deadline, a lost link then shows within a second.
PROBE_BYTES = 100
RECENT_REQUESTS, TOLERATED_MISSES = 8, 2  # A handover between cells may cost two in a row.
SMOOTHING = 0.25  # The newest round trip's share in the estimate.
# As shares of the deadline: a faster reply allows one more crop, and a slower one halves them.
FAST, SLOW = 0.3, 0.6


class LinkQuality:
    def __init__(self, deadline_s: float, now: float) -> None:
        self.round_trip_s = 0.0
        self.answered = self.missed = 0
        self._deadline_s, self._heard_at = deadline_s, now
        self._window, self._recent_misses, self.last_failure = 2, 0, ""
        self._outcomes: deque[bool] = deque(maxlen=RECENT_REQUESTS)

    def _record(self, is_missed: bool) -> None:
        self._outcomes.append(is_missed)
        self._recent_misses = sum(self._outcomes)  # Another thread must not walk the deque.

    def answer(self, crops: int, round_trip_s: float, now: float) -> None:
        self._heard_at, self.answered = now, self.answered + crops
        self._record(False)
        self.round_trip_s += (SMOOTHING if self.round_trip_s else 1) * (
            round_trip_s - self.round_trip_s
        )
        if round_trip_s > SLOW * self._deadline_s:
            self._window = max(1, self._window // 2)
        elif crops and round_trip_s < FAST * self._deadline_s:
            self._window = min(MOST_CROPS, self._window + 1)

    def miss(self, crops: int, cause: str) -> None:
        self.last_failure, self.missed = cause, self.missed + crops
        self._record(True)
        self._window = max(1, self._window // 2)

    def is_lost(self, now: float) -> bool:
        return now - self._heard_at > self._deadline_s + 1.5 * PROBE_EVERY_S

    def window(self, now: float) -> int:
        """How many crops may be on their way."""
        return 0 if self.is_lost(now) else self._window

    def trouble(self, now: float) -> str:
        cause = f": {self.last_failure}" if self.last_failure else ""
        if self.is_lost(now):
            return f"the edge is lost{cause}"
        return f"the edge misses its deadlines{cause}" * (self._recent_misses > TOLERATED_MISSES)


class LinkModel:
    """What a simulated link alone would do to the probes, if both ends took no time."""

    def __init__(self, link: Link, deadline_s: float, began: float) -> None:
        self._link, self._deadline_s, self._began = link, deadline_s, began
        self._quality, self._sent = LinkQuality(deadline_s, 0.0), 0.0
        self._back: float | None = None  # When the reply to the probe at `_sent` arrives.

    def is_failing(self, now: float) -> bool:
        now, link, deadline_s = now - self._began, self._link, self._deadline_s
        # Older probes no longer count.
        if (oldest := now - deadline_s - (RECENT_REQUESTS + 1) * PROBE_EVERY_S) > self._sent:
            self._sent, self._back = oldest, None
        while True:
            if self._back is None:
                there = link.arrival("up", self._sent, PROBE_BYTES)
                self._back = link.arrival("down", there, PROBE_BYTES)
            if min(self._back, self._sent + deadline_s) > now:
                return bool(self._quality.trouble(now))
            if self._back - self._sent > deadline_s:
                self._quality.miss(0, "no reply in time")
            else:
                self._quality.answer(0, self._back - self._sent, self._back)
            self._sent, self._back = self._sent + PROBE_EVERY_S, None

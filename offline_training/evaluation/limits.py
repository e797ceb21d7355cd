"""Scores the speed limit and the driving mode over a drive, against the ground truth."""

import math
from collections import Counter
from typing import Any, Literal

from tsr_perception.results import FrameResult

GRACE_S = 2.0  # EU 2021/1958 gives a system this long after a sign.
EARLY_S = 0.7
OUTCOMES = ("right", "late", "unknown", "wrong")
# None: the signs that were passed do not tell.
Limit = int | Literal["unlimited"] | None


def reported_limit(result: FrameResult) -> Limit:
    return "unlimited" if result.limit_state == "unlimited" else result.speed_limit_kph


class LimitScore:
    """Give it each frame in turn. Each counts for the time since the frame before."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(OUTCOMES, 0.0)
        self._modes: Counter[str] = Counter()
        self._in_time: dict[float, bool] = {}
        self._unasked: list[tuple[float, float, Limit]] = []
        self._limit: Limit = None
        self._former: Limit = None
        self._stamp, self._changed_at = 0.0, -math.inf

    def _outcome(self, answer: Limit, is_fresh: bool) -> str:
        """`late` is the old limit, in the grace after a sign."""
        if answer == self._limit:
            return "right"
        if answer is None:
            return "unknown"
        return "late" if answer == self._former and is_fresh else "wrong"

    def add(self, stamp: float, limit: Limit, result: FrameResult) -> None:
        span_s, self._stamp = stamp - self._stamp, stamp
        if limit != self._limit:
            # A drive's first limit replaces none, so it may come as its sign leaves the picture.
            self.seconds["wrong"] -= sum(
                span for then, span, x in self._unasked if x == limit and stamp - then <= EARLY_S
            )
            self._unasked.clear()
            self._former, self._limit, self._changed_at = self._limit, limit, stamp
        self._modes[result.mode] += round(1000 * span_s)
        is_fresh = stamp - self._changed_at <= GRACE_S
        outcome = self._outcome(reported_limit(result), is_fresh)
        if self._changed_at > -math.inf:
            self.seconds[outcome] += span_s
        elif outcome == "wrong":  # Before any sign, only that counts.
            self.seconds[outcome] += span_s
            self._unasked.append((stamp, span_s, reported_limit(result)))
        if is_fresh:
            self._in_time[self._changed_at] = outcome == "right"

    def summary(self) -> dict[str, Any]:
        total_s = sum(self.seconds.values())
        return {
            "seconds": round(total_s),
            **{name: round(value / (total_s or 1), 4) for name, value in self.seconds.items()},
            "changes": len(self._in_time),
            "right_within_2_s": sum(self._in_time.values()),
            "modes": {mode: round(ms / self._modes.total(), 4) for mode, ms in self._modes.items()},
        }

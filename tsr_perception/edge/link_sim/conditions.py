"""The simulated link's model: latency, loss and bandwidth over time."""

import math
import random
from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

Direction = Literal["up", "down"]

PACKET_BYTES = 1400
RETRANSMISSION_S = 0.2  # Linux waits this long beyond the round trip before it sends again.
DOWNLINK_GAIN = 5  # Assumed: replies are too small for it to matter.
P95_SIGMAS = 1.645


class Condition(NamedTuple):
    median_s: float  # Of a round trip.
    p95_s: float
    loss: float  # Of round trips.
    uplink_bps: float  # 0 in an outage.


# The traces behind these did not measure the uplink of 5G, so 20 Mbit/s is assumed.
PROFILES = {
    "5g": Condition(0.016, 0.022, 0.0, 20e6),
    "public-5g": Condition(0.075, 0.094, 0.011, 20e6),
    "4g": Condition(0.084, 0.106, 0.012, 1.3e6),
    "3g": Condition(0.123, 0.359, 0.044, 0.9e6),
    "none": Condition(1.0, 1.0, 1.0, 0.0),
}


class Schedule(NamedTuple):
    starts_s: Sequence[float]  # Rising, from 0.
    conditions: Sequence[Condition]
    period_s: float  # After this long it starts again.


def steady(condition: Condition) -> Schedule:
    return Schedule([0.0], [condition], math.inf)


class Link:
    """Times are seconds since the link began. Its users share its bandwidth."""

    def __init__(self, schedule: Schedule, seed: int) -> None:
        self._schedule, self._random = schedule, random.Random(seed)
        self._free_at = {"up": 0.0, "down": 0.0}
        self._working = [i for i, item in enumerate(schedule.conditions) if item.uplink_bps]

    def _next_working(self, now: float) -> tuple[float, Condition]:
        starts, conditions, period = self._schedule
        if not self._working or now == math.inf:
            return math.inf, conditions[0]
        phase = now % period
        later = bisect_right(self._working, bisect_right(starts, phase) - 2)
        laps, place = divmod(later, len(self._working))
        index = self._working[place]
        return now + max(0.0, starts[index] + (period if laps else 0) - phase), conditions[index]

    def arrival(self, direction: Direction, now: float, size: int) -> float:
        """When `size` bytes that are sent now get there. As on TCP, a loss shows as delay."""
        start, (median_s, p95_s, loss, bps) = self._next_working(max(now, self._free_at[direction]))
        if start == math.inf:
            return start
        sent = start + 8 * size / (bps if direction == "up" else bps * DOWNLINK_GAIN)
        self._free_at[direction] = sent
        if self._random.random() > (1 - loss / 2) ** math.ceil(size / PACKET_BYTES):
            sent += RETRANSMISSION_S + median_s
        if direction == "down":  # Only round trips were measured, so the way up has all of one.
            return sent
        spread = math.log(p95_s / median_s) / P95_SIGMAS
        return sent + median_s * self._random.lognormvariate(0, spread)

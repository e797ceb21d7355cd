"""Replays footage in real time, by its stamps."""

import math
import time
from collections.abc import Iterable, Iterator

from tsr_perception.inputs.frames import Frame

LONGEST_PAUSE_S = 5.0  # A longer gap is a cut, and not worth sitting through.


class Pacer:
    """Late items are not hurried after, which would make a link seem slower than it is."""

    def __init__(self, rate: float = 1.0, longest_pause_s: float = math.inf) -> None:
        self._rate, self._longest_pause_s = rate, longest_pause_s
        self._due, self._stamp = -math.inf, math.nan

    def wait_s(self, stamp: float, now: float) -> float:
        """Until the next item is due. `now` is on a steady clock."""
        gap_s, self._stamp = stamp - self._stamp, stamp
        pause_s = gap_s / self._rate if 0 < gap_s < self._longest_pause_s else 0
        self._due = max(self._due + pause_s, now)
        return self._due - now


def in_real_time(frames: Iterable[Frame]) -> Iterator[Frame]:
    pacer = Pacer(longest_pause_s=LONGEST_PAUSE_S)
    for frame in frames:
        time.sleep(pacer.wait_s(frame.stamp, time.monotonic()))
        yield frame

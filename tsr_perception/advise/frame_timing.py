"""A camera's recent latency and frame age, and the frames that were dropped."""

from collections import deque
from statistics import median

RECENT_FRAMES = 100
SAME_CLOCK_S = 60.0  # Stamps that were never this near to now are another clock's, as a bag's are.
LONGEST_GAP_S = 5.0  # After a longer one, the camera or the bag had stopped.
FEWEST_GAPS = 5


class FrameTiming:
    def __init__(self) -> None:
        self.dropped = 0
        self._latencies_ms: deque[float] = deque(maxlen=RECENT_FRAMES)
        self._ages_ms: deque[float] = deque(maxlen=RECENT_FRAMES)
        self.restart()

    def restart(self) -> None:
        self._gaps_s: deque[float] = deque(maxlen=RECENT_FRAMES)
        self._stamp: float | None = None

    def add(self, stamp: float, age_s: float | None, latency_ms: float) -> None:
        """`age_s`: when the frame was taken up; None if its stamp says nothing."""
        self._latencies_ms.append(latency_ms)
        if age_s is not None and abs(age_s) < SAME_CLOCK_S:
            self._ages_ms.append(1000 * age_s + latency_ms)
        last, self._stamp = self._stamp, None if age_s is None else stamp
        if last is not None and self._stamp is not None and 0 < stamp - last < LONGEST_GAP_S:
            # DDS does not tell what it overwrote, so the stamps must. Short gaps are one period.
            self._gaps_s.append(stamp - last)
            if len(self._gaps_s) >= FEWEST_GAPS:
                period_s = sorted(self._gaps_s)[len(self._gaps_s) // FEWEST_GAPS]
                self.dropped += max(round((stamp - last) / period_s) - 1, 0)

    @property
    def median_latency_ms(self) -> float:
        return median(self._latencies_ms or [0.0])

    @property
    def median_age_ms(self) -> float | None:
        """From a frame's stamp to its result."""
        return median(self._ages_ms) if self._ages_ms else None

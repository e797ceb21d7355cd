"""Detects changes of the map's limit that neither a sign nor a turn accompanies."""

import math

from tsr_perception.limit.observations import TOLERANCE_M, LimitObservations
from tsr_perception.limit.state import LimitFinding


class UnsignedChangeDetector:
    def __init__(self) -> None:
        self._kph: float | None = None
        self._pending: LimitFinding | None = None
        self._watched_since_m = math.inf
        self._explained_m = -math.inf  # The odometer at the last sign or turn.

    def update(self, observations: LimitObservations) -> LimitFinding | None:
        """Return a change once the vehicle is `TOLERANCE_M` beyond it."""
        distance_m, road = observations.odometry.distance_m, observations.road
        if observations.signs or (road and road.turn_m is not None):
            self._explained_m = distance_m
        if not (road and road.limit) or observations.is_blind:
            self._kph, self._pending, self._watched_since_m = None, None, math.inf
            return None
        self._watched_since_m = min(self._watched_since_m, distance_m)
        is_watched = distance_m - self._watched_since_m >= TOLERANCE_M
        if is_watched and road.limit.kph != self._kph:
            self._pending = LimitFinding("unsigned", distance_m, None, road.limit.kph)
        self._kph, finding = road.limit.kph, self._pending
        if not finding or distance_m - finding.distance_m < TOLERANCE_M:
            return None
        self._pending = None
        return finding if self._explained_m < finding.distance_m - TOLERANCE_M else None

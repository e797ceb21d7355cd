"""`SpeedSource`: one stream of speeds, and its plausibility against the fixes."""

import logging
import math
from collections import deque

from tsr_perception.inputs.measurements import Speed

log = logging.getLogger(__name__)

SPEED_TIMEOUT_S = 1.5  # A track file has one speed a second.
# A source is rejected if its distance differs from the fixes' by the factor on that many
# consecutive legs. A wrong unit is 1.6 or more; worn tyres are under 1.05.
GROSS_FACTOR, GROSS_LEG_COUNT = 1.5, 3
SCALE_FACTOR, SCALE_LEG_COUNT = 1.2, 8
MIN_MOVING_M_S = 1.0
# A speed that steps by more than noise and any brakes allow is not used until legs can judge it.
MAX_NOISE_M_S, MAX_CHANGE_M_S2, SUSPENSION_S = 3.0, 15.0, 3.5


class SpeedSource:
    """A leg is a stretch over which the fixes moved far enough to measure a speed."""

    def __init__(self, speed: Speed) -> None:
        self.latest = speed
        self.warning = ""  # Why the source is rejected; empty if it is not.
        self._is_stuck = False  # Whether the camera saw motion while the source gave none.
        self._step_stamp = -math.inf  # Of the last impossible step in the speed.
        self._distance_m = 0.0  # The integral of the absolute speed, up to `latest`.
        self._marks: dict[str, float] = {}  # `_distance_m` at earlier instants, by name.
        self._ratios: deque[float] = deque(maxlen=SCALE_LEG_COUNT)

    def is_fresh(self, stamp: float) -> bool:
        return abs(stamp - self.latest.stamp) <= SPEED_TIMEOUT_S

    def is_usable(self, stamp: float) -> bool:
        """A source that has contradicted every leg so far is not used while it awaits a verdict."""
        is_doubted = 0 < len(self._ratios) < GROSS_LEG_COUNT and self._differs(GROSS_FACTOR)
        is_suspended = 0 <= self.latest.stamp - self._step_stamp < SUSPENSION_S
        return not (self.warning or is_doubted or is_suspended) and self.is_fresh(stamp)

    def add_speed(self, speed: Speed) -> None:
        if self.is_fresh(speed.stamp):
            mean_m_s = (abs(self.latest.m_s) + abs(speed.m_s)) / 2
            step_s, last_m_s = speed.stamp - self.latest.stamp, self.latest.m_s
            self._distance_m += mean_m_s * step_s
            is_step = abs(speed.m_s - last_m_s) > MAX_NOISE_M_S + MAX_CHANGE_M_S2 * abs(step_s)
            if is_step and abs(last_m_s) > MAX_NOISE_M_S and speed.m_s * last_m_s >= 0:
                self._step_stamp = speed.stamp
        else:
            self._marks.clear()
        self.latest = speed
        if self._is_stuck and abs(speed.m_s) >= MIN_MOVING_M_S:
            self.warning, self._is_stuck = "", False

    def _get_distance_m(self, stamp: float) -> float:
        return self._distance_m + abs(self.latest.m_s) * (stamp - self.latest.stamp)

    def set_mark(self, name: str, stamp: float) -> None:
        if self.is_fresh(stamp):
            self._marks[name] = self._get_distance_m(stamp)

    def measure_from_mark(self, name: str, stamp: float) -> float | None:
        """Return the metres since the mark, or None if the source has had a gap since."""
        if name not in self._marks or not self.is_fresh(stamp):
            return None
        return self._get_distance_m(stamp) - self._marks[name]

    def _differs(self, factor: float, leg_count: int = GROSS_LEG_COUNT) -> bool:
        ratios = list(self._ratios)[-leg_count:]
        return min(ratios) > factor or max(ratios) < 1 / factor

    def compare_leg(self, measured_m: float, leg_m: float, duration_s: float) -> None:
        """Reject or accept the source. It gave `measured_m` where the fixes moved `leg_m`."""
        self._ratios.append(measured_m / leg_m)
        if len(self._ratios) < GROSS_LEG_COUNT:
            return
        is_full = len(self._ratios) == SCALE_LEG_COUNT
        mean_ratio = math.fsum(list(self._ratios)[-GROSS_LEG_COUNT:]) / GROSS_LEG_COUNT
        if self._differs(GROSS_FACTOR) or (
            is_full and self._differs(SCALE_FACTOR, SCALE_LEG_COUNT)
        ):
            self._is_stuck = False
            self._reject(
                f"gives {measured_m / duration_s:.1f} m/s "
                f"where the fixes give {leg_m / duration_s:.1f} m/s"
            )
        elif abs(mean_ratio - 1) < (SCALE_FACTOR - 1) / 2:
            self.warning = ""

    def reject_as_stuck(self) -> None:
        self._is_stuck = True
        self._reject(f"gives {self.latest.m_s:.1f} m/s while signs are passed")

    def _reject(self, cause: str) -> None:
        if not self.warning:
            name = f" from {self.latest.source}" if self.latest.source else ""
            self.warning = f"the speed{name} {cause}, so it is not used"
            log.warning(self.warning)

"""Deceleration towards the map's lower limits ahead."""

import math
from dataclasses import dataclass

from tsr_perception.relay.report import KPH_PER_M_S

LEAD_TIME_S = 0.5  # A limit is reached this long before its position, to cover message latency.
# The matched distance over which the map must omit a limit ahead before it is released. It covers
# a flickering match, and the gap between the map's boundary and the sign that lowers the cap.
RELEASE_DISTANCE_M = 50.0


@dataclass
class _Approach:
    distance_m: float
    speed_kph: float = math.inf
    omitted_m: float = 0.0


class ApproachPlanner:
    """Holds a non-increasing speed for each limit ahead for which deceleration has begun.

    Losing the map releases nothing: the remaining distance is then dead-reckoned.
    """

    def __init__(self, deceleration_m_s2: float) -> None:
        self._deceleration_m_s2 = deceleration_m_s2
        self._approaches: dict[int, _Approach] = {}  # By the limit in km/h.

    def release_passed_limits(self) -> None:
        self._approaches = {kph: x for kph, x in self._approaches.items() if x.distance_m > 0}

    def advance(self, distance_m: float, is_map_matched: bool) -> None:
        """Account for `distance_m` driven."""
        for approach in self._approaches.values():
            approach.distance_m -= distance_m
            approach.omitted_m += distance_m if is_map_matched else 0.0

    def set_limit_ahead(self, limit_kph: int, distance_m: float) -> None:
        approach = self._approaches.setdefault(limit_kph, _Approach(distance_m))
        approach.distance_m, approach.omitted_m = distance_m, 0.0

    def compute_speeds(self, cap_kph: float, vehicle_kph: float) -> dict[int, float]:
        """Return the speed in km/h that each limit ahead allows now, if it is below `cap_kph`.

        The speed is proportional to the time to arrival, so it reaches the limit in time even if
        the vehicle lags behind it.
        """
        for limit_kph, approach in self._approaches.items():
            time_s = approach.distance_m * KPH_PER_M_S / max(vehicle_kph, limit_kph) - LEAD_TIME_S
            margin_kph = self._deceleration_m_s2 * max(time_s, 0.0) * KPH_PER_M_S
            approach.speed_kph = min(approach.speed_kph, limit_kph + margin_kph)
        self._approaches = {
            limit_kph: approach
            for limit_kph, approach in self._approaches.items()
            if approach.speed_kph < cap_kph and approach.omitted_m < RELEASE_DISTANCE_M
        }
        return {limit_kph: x.speed_kph for limit_kph, x in self._approaches.items()}

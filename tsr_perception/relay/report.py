"""The relay's input, which is also the content of `~/speed_cap`."""

import math
from typing import NamedTuple

from tsr_perception.limit.cap import SpeedCap
from tsr_perception.results import FrameResult, LimitAhead, Position
from tsr_perception.status import Status

KPH_PER_M_S = 3.6


class CapReport(NamedTuple):
    """The fields are strings, not literals, since another release may have published them."""

    state: str  # "limited", "unlimited", or "unknown" if no limit has ever been known.
    cap_kph: int | None = None  # In the state "unknown", an optional upper bound.
    reason: str = ""
    rise: str | None = None  # The evidence for the latest rise.
    mode: str = "nominal"
    speed_kph: float | None = None  # The vehicle's measured speed, unsigned.
    is_map_matched: bool = False
    ahead_kph: int | None = None
    ahead_distance_m: float = math.nan
    instance_id: int = 0  # Changes when the node's pipeline is replaced.

    @classmethod
    def from_status(cls, status: Status, instance_id: int = 0) -> "CapReport":
        motion = status.speed_m_s, status.position, status.ahead
        return _build_report(status.cap, status.advice.mode, *motion, instance_id)

    @classmethod
    def from_result(cls, result: FrameResult, instance_id: int = 0) -> "CapReport":
        cap = SpeedCap(
            result.speed_cap_kph,
            result.speed_cap_state,
            result.speed_cap_reason,
            result.speed_cap_rise,
        )
        motion = result.speed_m_s, result.position, result.limit_ahead
        return _build_report(cap, result.mode, *motion, instance_id)


def _build_report(
    cap: SpeedCap,
    mode: str,
    speed_m_s: float | None,
    position: Position | None,
    ahead: LimitAhead | None,
    instance_id: int,
) -> CapReport:
    return CapReport(
        state=cap.state,
        cap_kph=cap.kph,
        reason=cap.reason,
        rise=cap.rise,
        mode=mode,
        speed_kph=None if speed_m_s is None else abs(speed_m_s) * KPH_PER_M_S,
        is_map_matched=position is not None and position.way is not None,
        ahead_kph=ahead.speed_limit_kph if ahead else None,
        ahead_distance_m=ahead.distance_m if ahead and ahead.speed_limit_kph else math.nan,
        instance_id=instance_id,
    )

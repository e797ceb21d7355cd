"""Converts between `CapReport` and `tsr_msgs/SpeedCap`, and derives it for older bags."""

import math
from typing import Any

from tsr_perception.inputs.messages import Fields
from tsr_perception.relay.report import KPH_PER_M_S, CapReport
from tsr_perception.topics.contents import NO_NUMBER


def build_cap_fields(header: Any, report: CapReport) -> Fields:
    return {
        "header": header,
        "state": report.state,
        "speed_cap_kph": report.cap_kph or NO_NUMBER,
        "speed_cap_reason": report.reason,
        "rise": report.rise or "",
        "mode": report.mode,
        "speed_m_s": math.nan if report.speed_kph is None else report.speed_kph / KPH_PER_M_S,
        "map_matched": report.is_map_matched,
        "ahead_speed_limit_kph": report.ahead_kph or NO_NUMBER,
        "ahead_distance_m": float(report.ahead_distance_m),
        "instance_id": report.instance_id,
    }


def _parse_kph(value: int) -> int | None:
    return value if value > 0 else None


def _parse_limit_ahead(message: Any) -> dict[str, Any]:
    if not math.isfinite(message.ahead_distance_m):
        return {}
    ahead_kph = _parse_kph(message.ahead_speed_limit_kph)
    return {"ahead_kph": ahead_kph, "ahead_distance_m": message.ahead_distance_m}


def parse_cap_message(message: Any) -> CapReport:
    speed_kph = abs(message.speed_m_s) * KPH_PER_M_S
    return CapReport(
        state=message.state,
        cap_kph=_parse_kph(message.speed_cap_kph),
        reason=message.speed_cap_reason,
        rise=message.rise or None,
        mode=message.mode,
        speed_kph=speed_kph if math.isfinite(speed_kph) else None,
        is_map_matched=message.map_matched,
        instance_id=message.instance_id,
        **_parse_limit_ahead(message),
    )


class CapMigration:
    """Derives the cap from the `~/speed_limit` and `~/state` of a bag that predates `~/speed_cap`.

    Those limits could rise without evidence, so the cap follows only the rises that have some.
    """

    def __init__(self) -> None:
        self._report = CapReport("unknown", reason="derived from the recorded limit")
        self._is_following_map = True

    def add_limit(self, limit: Any) -> None:
        """Apply a `tsr_msgs/SpeedLimit`."""
        report, limit_kph = self._report, _parse_kph(limit.speed_limit_kph)
        is_known = limit.state != "unknown"
        is_lower = (limit_kph or math.inf) <= (report.cap_kph or math.inf)
        if is_known and limit.condition:
            report = report._replace(cap_kph=limit_kph) if is_lower else report
            report = report._replace(state="limited") if report.state == "unlimited" else report
        elif is_known and (is_lower or limit.source != "map" or self._is_following_map):
            report = report._replace(state=limit.state, cap_kph=limit_kph)
        self._is_following_map = report.state == "unknown" or (
            "map" in limit.source and report.cap_kph == limit_kph
        )
        self._report = report

    def get_report(self, mode: str) -> CapReport:
        return self._report._replace(mode=mode)

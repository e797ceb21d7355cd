"""Computes the one speed that the relay sends."""

import math
from typing import NamedTuple

from tsr_perception.relay.approach import ApproachPlanner
from tsr_perception.relay.report import KPH_PER_M_S, CapReport
from tsr_perception.relay.settings import RelaySettings

# A ramp starts at most this far above the measured speed. From the previous cap, it could take
# many seconds to reach a slower vehicle.
RAMP_MARGIN_KPH = 5.0
MIN_VALID_SPEED_KPH = 2.0  # A lower reading may come from an odometry source that is stuck at 0.
# Not the map's rises: a node that has lost its cap follows the map, also inside road works.
RISES_VALID_AFTER_RESTART = ("sign", "turn", "condition_ended", "expiry", "reset")


class SpeedCommand(NamedTuple):
    kph: float
    reason: str
    is_decelerating: bool = False  # Whether `max_deceleration_m_s2` shapes this value.


class SpeedGovernor:
    """`now` is in seconds on a monotonic clock."""

    def __init__(self, settings: RelaySettings) -> None:
        self._settings = settings
        self._planner = ApproachPlanner(settings.max_deceleration_m_s2)
        self._report: CapReport | None = None
        self._report_time = -math.inf
        self._restart_cap_kph = math.inf  # The cap of the node's previous process.
        self._speed_kph = 0.0
        self._vehicle_time: float | None = None

    def update(self, report: CapReport, now: float) -> None:
        """Store the node's latest report."""
        previous, self._report, self._report_time = self._report or report, report, now
        previous_kph, cap_kph = previous.cap_kph or math.inf, report.cap_kph or math.inf
        if previous.instance_id != report.instance_id:
            self._restart_cap_kph = min(self._restart_cap_kph, previous_kph)
        elif report.rise and (cap_kph > previous_kph or report.rise != previous.rise):
            self._planner.release_passed_limits()
        is_restored = report.state == "limited" and cap_kph <= self._restart_cap_kph
        if is_restored or report.rise in RISES_VALID_AFTER_RESTART:
            self._restart_cap_kph = math.inf

    def compute_command(self, now: float, vehicle_time: float | None = None) -> SpeedCommand:
        """Return the speed to send. Call it at 10 Hz or more.

        `vehicle_time` paces the deceleration where the vehicle runs on a simulated clock.
        """
        settings, report = self._settings, self._report
        elapsed_s = self._advance_clock(now if vehicle_time is None else vehicle_time)
        if report is None:
            return self._stop(settings.unknown_kph, f"no speed cap has come from {settings.node}")
        is_silent = now - self._report_time > settings.timeout_s
        target = self._compute_target(report, elapsed_s, is_silent)
        if is_silent:
            return self._stop(target.kph, f"{settings.node} is silent")
        if report.mode not in ("nominal", "degraded"):
            return self._stop(target.kph, f"the mode is {report.mode}")
        previous_kph = self._speed_kph
        ramp_kph = previous_kph - settings.max_deceleration_m_s2 * elapsed_s * KPH_PER_M_S
        if report.speed_kph is not None and report.speed_kph >= MIN_VALID_SPEED_KPH:
            ramp_kph = min(ramp_kph, report.speed_kph + RAMP_MARGIN_KPH)
        self._speed_kph = max(target.kph, ramp_kph)
        is_decelerating = target.is_decelerating or target.kph < previous_kph
        return SpeedCommand(self._speed_kph, target.reason, is_decelerating)

    def _advance_clock(self, vehicle_time: float) -> float:
        """Return the seconds since the previous call; 0 if the clock went backwards."""
        previous, self._vehicle_time = self._vehicle_time, vehicle_time
        return 0.0 if previous is None else max(vehicle_time - previous, 0.0)

    def _stop(self, cap_kph: float, reason: str) -> SpeedCommand:
        """Return `minimal_risk_kph` without a ramp. It never exceeds `cap_kph`."""
        settings = self._settings
        self._speed_kph = min(settings.minimal_risk_kph, settings.max_speed_kph, cap_kph)
        return SpeedCommand(self._speed_kph, reason)

    def _compute_target(self, report: CapReport, elapsed_s: float, is_silent: bool) -> SpeedCommand:
        """Return the lowest of all bounds, before the ramp."""
        settings = self._settings
        bounds = [
            SpeedCommand(settings.max_speed_kph, "the top speed"),
            SpeedCommand(report.cap_kph or math.inf, report.reason or "the speed cap"),
            SpeedCommand(self._restart_cap_kph, f"the cap before {settings.node} restarted"),
        ]
        cap_kph = min(bound.kph for bound in bounds)
        if report.state != "unlimited" and not (report.state == "limited" and report.cap_kph):
            bounds.append(SpeedCommand(settings.unknown_kph, "no limit is known yet"))
        if report.mode == "degraded":
            bounds.append(SpeedCommand(settings.degraded_kph, "the mode is degraded"))

        vehicle_kph = self._speed_kph if is_silent or report.speed_kph is None else report.speed_kph
        is_map_matched = report.is_map_matched and not is_silent
        self._planner.advance(vehicle_kph / KPH_PER_M_S * elapsed_s, is_map_matched)
        if report.ahead_kph and not is_silent:
            self._planner.set_limit_ahead(report.ahead_kph, report.ahead_distance_m)
        for limit_kph, speed_kph in self._planner.compute_speeds(cap_kph, vehicle_kph).items():
            reason = f"a limit of {limit_kph} km/h is ahead"
            bounds.append(SpeedCommand(speed_kph, reason, speed_kph > limit_kph))
        return min(bounds, key=lambda bound: bound.kph)

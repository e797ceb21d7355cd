"""Checks that the limit, the cap and the relay's speed rise only for a documented reason.

It imports nothing from the pipeline and ignores the reason that the pipeline reports. It derives
from the ground truth the evidence that existed at each frame, and compares each rise with it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offline_training.simulation.scenario import FIX_FAULTS, SPEED_FAULTS, Sign
from offline_training.simulation.trace import Output, format_kph
from offline_training.simulation.true_limit import (
    CONDITIONAL_PLATES,
    IMPLICIT_KPH,
    IRRELEVANT_PLATES,
    affects_limit,
    get_label_kph,
)
from offline_training.simulation.world import World
from tsr_perception.common.arrays import Array

SIGN_EARLY_M = 2  # A sign justifies a rise from this far before it.
SIGN_LATE_M = 25  # A lower sign cancels earlier evidence from this far beyond it.
FIX_TOLERANCE_M = 20  # A map's change justifies a rise from this far before it.
CONTRADICTION_RADIUS_M = 60  # The 40 m allowed between a sign and the map's change, plus the above.
MAP_RECOVERY_S = 15  # The map may be unavailable for this long after a fault of position or speed.
MAP_STARTUP_S = 3
ODOMETER_TOLERANCE = 0.1
TOWN_KPH = IMPLICIT_KPH["town_entry"]


class RiseRules(NamedTuple):
    """The settings that the rule for rising depends on."""

    unknown_kph: float
    limit_expiry_m: float
    confirm_frames: int


class Violation(NamedTuple):
    frame: int
    message: str


class RiseReport(NamedTuple):
    violations: list[Violation]
    rise_count: int  # Of the cap.
    # Rises of the cap back to a value that it already had on evidence which still holds.
    recovery_count: int


@dataclass
class _Evidence:
    """Permits values up to `kph`, until a lower sign beyond `position_m` or the map lowers it."""

    kph: float
    position_m: float
    is_conditional: bool = False  # It permits a rise of the limit, but not of the cap.
    is_used: bool = False


class _Event(NamedTuple):
    """Takes effect once the vehicle reaches `trigger_m`."""

    trigger_m: float
    evidence: _Evidence
    is_upper_bound: bool = False  # It lowers earlier evidence, and permits nothing.
    required_kph: float = 0  # It applies only if the cap in force is at least this.


def _compute_map_maximum(world: World, radius_m: int, ignore_gaps: bool) -> Array:
    """Return for each metre the map's highest limit within `radius_m`.

    A way without a limit counts as 0 if `ignore_gaps`, else as unlimited.
    """
    limits = np.array([stretch.map_kph for stretch in world.route.stretches], float)
    limits[np.isnan(limits)] = 0 if ignore_gaps else math.inf
    indices = world.route.find_indices(np.arange(-radius_m, world.route.length_m + radius_m + 1))
    return np.asarray(sliding_window_view(limits[indices], 2 * radius_m + 1).max(1))


def _find_reliable_map_frames(world: World) -> Array:
    """Return for each frame whether the vehicle has had sound fixes for long enough."""
    has_fault = world.get_mask(*FIX_FAULTS, *SPEED_FAULTS, "restart")
    last_fault_s = np.maximum.accumulate(np.where(has_fault, world.times_s, -math.inf))
    has_recovered = world.times_s - last_fault_s > MAP_RECOVERY_S
    return np.asarray(
        has_recovered & (world.times_s > MAP_STARTUP_S) & world.scenario.sensors.fixes
    )


class _RiseChecker:
    def __init__(self, world: World, rules: RiseRules) -> None:
        self._world, self._rules = world, rules
        self._nearby_kph = _compute_map_maximum(world, FIX_TOLERANCE_M, ignore_gaps=True)
        self._nearby_kph[:] = self._nearby_kph if world.scenario.sensors.fixes else 0
        self._contradiction_kph = _compute_map_maximum(world, CONTRADICTION_RADIUS_M, False)
        self._is_map_reliable = _find_reliable_map_frames(world)
        self._visible_signs = [
            (sign, frames)
            for sign in sorted(world.scenario.signs, key=lambda sign: sign.at_m)
            if affects_limit(sign.shown_label) and sign.plate not in IRRELEVANT_PLATES
            if len(frames := world.find_visible_frames(sign))
        ]

    def _get_end_kph(self, sign: Sign, area_kph: float) -> float:
        """Return the highest limit that the end of a limit can give, by the law or by the map."""
        number = sign.shown_label.removeprefix("end_speed_limit_")
        ended_kph = int(number) if number.isdigit() else 0
        map_kph = self._nearby_kph[max(int(sign.at_m) - 20, 0) : int(sign.at_m) + 21].max()
        return float(max(area_kph, TOWN_KPH, ended_kph, map_kph))

    def _list_sign_events(self) -> Iterator[_Event]:
        """Reason 1: a trusted sign that applies to us is passed, and the map does not object."""
        world, area_kph = self._world, 0.0
        for sign, frames in self._visible_signs:
            label = sign.shown_label
            is_trusted = sign.appearance == "clear" and len(frames) >= self._rules.confirm_frames
            if label in ("town_entry", "town_exit", "motorway", "end_motorway"):
                is_repeat = sign.appearance == "glimpsed" and IMPLICIT_KPH.get(label) == area_kph
                area_kph = IMPLICIT_KPH.get(label, 0) if is_trusted or is_repeat else 0
            kph = get_label_kph(label) or self._get_end_kph(sign, area_kph)
            yield _Event(sign.at_m + SIGN_LATE_M, _Evidence(kph, sign.at_m), is_upper_bound=True)
            passing_frame = np.searchsorted(world.progress_m, sign.at_m)
            is_contradicted = (
                label.startswith(("speed_limit", "zone"))
                and kph > self._contradiction_kph[int(sign.at_m)]
                and self._is_map_reliable[frames[0] : passing_frame + 1].all()
            )
            if is_trusted and not is_contradicted:
                evidence = _Evidence(kph, sign.at_m, sign.plate in CONDITIONAL_PLATES)
                yield _Event(sign.at_m - SIGN_EARLY_M, evidence)

    def _list_map_events(self) -> Iterator[_Event]:
        """Reason 2: the map rises while the cap agrees with it. Reason 3: a turn."""
        previous_kph = math.inf
        for stretch in self._world.route.stretches if self._world.scenario.sensors.fixes else ():
            if math.isnan(stretch.map_kph):
                continue
            if stretch.is_turn or stretch.map_kph > previous_kph:
                evidence = _Evidence(stretch.map_kph, stretch.start_m + FIX_TOLERANCE_M)
                required_kph = 0 if stretch.is_turn else previous_kph
                yield _Event(stretch.start_m - FIX_TOLERANCE_M, evidence, False, required_kph)
            previous_kph = stretch.map_kph

    def _find_expired_frames(self) -> Array:
        """Reason 5: `limit_expiry_m` were driven with a working camera, and past no sign."""
        world = self._world
        working_m = np.cumsum(np.diff(world.odometer_m, prepend=0) * ~world.is_blind)
        last_sign_m = np.zeros_like(working_m)
        for sign, _ in self._visible_signs:
            if (frame := np.searchsorted(world.progress_m, sign.at_m)) < len(working_m):
                last_sign_m[world.progress_m >= sign.at_m + SIGN_LATE_M] = working_m[frame]
        expiry_m = (1 - ODOMETER_TOLERANCE) * self._rules.limit_expiry_m
        return np.asarray(working_m - last_sign_m >= expiry_m)

    def check_outputs(self, outputs: Sequence[Output]) -> RiseReport:
        world, unknown_kph = self._world, self._rules.unknown_kph
        events = [*self._list_sign_events(), *self._list_map_events()]
        events.sort(key=lambda event: -event.trigger_m)
        metres = world.positions_m.astype(int)
        columns = (
            world.progress_m,
            self._nearby_kph[metres],
            np.where(self._is_map_reliable, self._contradiction_kph[metres], math.inf),
            self._find_expired_frames(),
            world.get_mask("reset_limit"),
        )
        evidence, pending = [_Evidence(unknown_kph, -1)], list[_Event]()
        previous, known_limit_kph = Output(None, unknown_kph, 0), None
        violations, rise_count, recovery_count = [], 0, 0
        rows = zip(outputs, *(column.tolist() for column in columns), strict=True)
        for frame, (output, at_m, map_kph, max_kph, has_expired, is_reset) in enumerate(rows):
            if is_reset:  # Reason 6. A sign that was just passed can still take effect.
                evidence = [item for item in evidence if item.position_m > at_m - SIGN_LATE_M]
                evidence, known_limit_kph = [*evidence, _Evidence(unknown_kph, at_m)], None
            while events and events[-1].trigger_m <= at_m:
                pending.append(events.pop())
            if pending:
                pending = _apply_events(pending, evidence, previous.cap_kph, at_m)
            for item in evidence:
                item.kph = min(item.kph, max_kph)
            # The map may also give a drive's first limit, and the limit after an expiry.
            free_kph = map_kph if known_limit_kph is None or has_expired else 0
            if output[:3] != previous[:3]:
                if free_kph:
                    evidence.append(_Evidence(free_kph, at_m))
                messages = _compare_outputs(previous, output, known_limit_kph, evidence)
                violations += [Violation(frame, message) for message in messages]
                if output.cap_kph > previous.cap_kph:
                    uses = [x.is_used for x in evidence if x.kph >= output.cap_kph]
                    rise_count += 1
                    recovery_count += bool(uses) and all(uses)
                if free_kph and output.limit_kph is None:
                    evidence.pop()
            for item in evidence:
                item.is_used = item.is_used or output.cap_kph >= item.kph
            previous, known_limit_kph = output, output.limit_kph or known_limit_kph
        return RiseReport(violations, rise_count, recovery_count)


def _get_max_cap(evidence: Sequence[_Evidence]) -> float:
    return max((item.kph for item in evidence if not item.is_conditional), default=0)


def _apply_events(
    events: Sequence[_Event], evidence: list[_Evidence], cap_kph: float, position_m: float
) -> list[_Event]:
    """Update `evidence` in place. Return the events whose `required_kph` may still be met."""
    pending = []
    for event in events:
        if event.is_upper_bound:
            for item in evidence:
                if item.position_m < event.evidence.position_m:
                    item.kph = min(item.kph, event.evidence.kph)
        elif max(cap_kph, _get_max_cap(evidence)) >= event.required_kph:
            evidence.append(event.evidence)
        elif position_m <= event.evidence.position_m:
            pending.append(event)
    return pending


def _compare_outputs(
    previous: Output, output: Output, known_limit_kph: float | None, evidence: Sequence[_Evidence]
) -> Iterator[str]:
    """Yield a message for each violation. `known_limit_kph` is the latest limit that was known."""
    max_cap_kph, limit_kph = _get_max_cap(evidence), output.limit_kph
    if output.cap_kph > max(previous.cap_kph, max_cap_kph):
        yield (
            f"the cap rose from {format_kph(previous.cap_kph)} to {format_kph(output.cap_kph)}, "
            f"but the evidence permits {format_kph(max_cap_kph)}"
        )
    elif limit_kph is not None:
        max_limit_kph = max(item.kph for item in evidence)
        if limit_kph > max(known_limit_kph or 0, previous.cap_kph, max_limit_kph):
            yield (
                f"the limit rose from {format_kph(known_limit_kph)} to {format_kph(limit_kph)}, "
                f"but the evidence permits {format_kph(max_limit_kph)}"
            )
    if output.relay_kph > max(previous.relay_kph, output.cap_kph):
        yield (
            f"the relay rose from {format_kph(previous.relay_kph)} to "
            f"{format_kph(output.relay_kph)}, above the cap of {format_kph(output.cap_kph)}"
        )


def check_rises(world: World, outputs: Sequence[Output], rules: RiseRules) -> RiseReport:
    """`outputs` has one element per frame of `world`.

    Reason 4, the end of a plate's condition, never applies: a scenario's plates have no extent.
    """
    return _RiseChecker(world, rules).check_outputs(outputs)

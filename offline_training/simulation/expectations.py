"""Checks a drive's outputs against its scenario's `expect` entries."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from offline_training.simulation.rise_checker import Violation
from offline_training.simulation.scenario import Expectation
from offline_training.simulation.trace import Output, format_kph
from offline_training.simulation.world import World
from tsr_perception.common.errors import InputError

RELAY_TOLERANCE_KPH, DECELERATION_TOLERANCE_M_S2 = 0.5, 0.01


def _check_condition(
    name: str, expected: Any, output: Output, deceleration_m_s2: float
) -> tuple[bool, object]:
    """Return whether the condition holds, and the actual value."""
    cap, relay_kph = format_kph(output.cap_kph), output.relay_kph
    match name:
        case "limit":
            return format_kph(output.limit_kph) == str(expected), format_kph(output.limit_kph)
        case "cap":
            cap = cap if output.is_cap_known else "unknown"
            return cap == str(expected), cap
        case "max_cap":
            return output.cap_kph <= expected, cap
        case "relay":
            return abs(relay_kph - expected) <= RELAY_TOLERANCE_KPH, format_kph(relay_kph)
        case "min_relay":
            return relay_kph >= expected - RELAY_TOLERANCE_KPH, format_kph(relay_kph)
        case "max_relay":
            return relay_kph <= expected + RELAY_TOLERANCE_KPH, format_kph(relay_kph)
        case "max_relay_deceleration_m_s2":
            is_met = deceleration_m_s2 <= expected + DECELERATION_TOLERANCE_M_S2
            return is_met, round(deceleration_m_s2, 2)
        case "map_reason" | "speed_warning":
            return bool(re.search(expected, getattr(output, name))), repr(getattr(output, name))
    return getattr(output, name) == expected, getattr(output, name)


def select_frames(world: World, expectation: Expectation, index: int) -> list[int]:
    """Return the frames in the interval. An empty interval is an error, not a pass."""
    is_selected = np.ones(len(world.times_s), bool)
    for values, start, end in (
        (world.positions_m, expectation.from_m, expectation.to_m),
        (world.times_s, expectation.from_s, expectation.to_s),
    ):
        is_selected &= (values >= (start or 0)) & (values <= (math.inf if end is None else end))
    if not is_selected.any():
        raise InputError(
            f"expect[{index}] covers no frame; the drive reaches {world.progress_m[-1]:.0f} m, "
            f"takes {world.times_s[-1]:.1f} s, and has {world.scenario.sensors.fps} frames a second"
        )
    return list(np.flatnonzero(is_selected).tolist())


def check_expectations(world: World, outputs: Sequence[Output]) -> Iterator[Violation]:
    """Yield the first failing frame of each condition."""
    fps = world.scenario.sensors.fps
    for index, expectation in enumerate(world.scenario.expect):
        frames = select_frames(world, expectation, index)
        for name, expected in expectation.get_conditions().items():
            for frame in frames:
                drop_kph = outputs[max(frame - 1, 0)].relay_kph - outputs[frame].relay_kph
                is_met, actual = _check_condition(
                    name, expected, outputs[frame], drop_kph / 3.6 * fps
                )
                if not is_met:
                    shown = f"{expected:g}" if isinstance(expected, float) else expected
                    yield Violation(frame, f"expect[{index}]: {name}={shown}, but got {actual}")
                    break

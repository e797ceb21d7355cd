"""Formats a drive as a table of its events, its outputs' changes and its failures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from offline_training.simulation.rise_checker import Violation
from offline_training.simulation.scenario import Sign
from offline_training.simulation.trace import Output, format_kph
from offline_training.simulation.world import World

ROW = "{:>7} {:>7}  {:>9} {:>9} {:>9} {:>6}  {:<12} {}"


def _describe_sign(sign: Sign) -> str:
    details = [
        f"shown as {sign.shown_as}" if sign.shown_as else "",
        f"plate {sign.plate}" if sign.plate else "",
        "" if sign.appearance == "clear" else sign.appearance,
    ]
    return ", ".join(filter(None, [f"sign {sign.label}", *details]))


def _list_events(world: World) -> Iterator[tuple[int, str]]:
    def find_frame(position_m: float) -> int:
        return int(np.searchsorted(world.progress_m, position_m))

    for sign in world.scenario.signs:
        yield find_frame(sign.at_m), _describe_sign(sign)
    previous_map = format_kph(None)
    for stretch in world.route.stretches:
        if stretch.is_turn:
            yield find_frame(stretch.start_m), "turn"
        map_limit = format_kph(None if np.isnan(stretch.map_kph) else stretch.map_kph)
        if map_limit != previous_map:
            yield find_frame(stretch.start_m), f"map {map_limit}"
        previous_map = map_limit
    for fault, mask in world.fault_masks:
        frames = np.flatnonzero(mask).tolist()
        name = f"{fault.type} of camera {fault.camera}" if fault.camera else fault.type
        yield frames[0], name
        if fault.type != "reset_limit":
            yield frames[-1] + 1, f"end of {name}"


def format_timeline(
    world: World, outputs: Sequence[Output], violations: Sequence[Violation]
) -> Iterator[str]:
    """Yield a header and one line per event. Of the relay's ramps, only the ends are shown."""
    notes = defaultdict(list)
    for frame, text in _list_events(world):
        notes[frame].append(text)
    for frame, (previous, output) in enumerate(pairwise(outputs), 1):
        if output.speed_warning and not previous.speed_warning:
            notes[frame].append(f"({output.speed_warning})")
        is_map_lost = output.map_reason and output.map_reason != previous.map_reason
        if is_map_lost and not world.is_blind[frame - 1 : frame + 1].any():
            notes[frame].append(f"(no map: {output.map_reason})")
    for frame, message in violations:
        notes[frame].append(f"FAILED: {message}")
    yield ROW.format("time_s", "at_m", "true", "limit", "cap", "relay", "mode", "event")
    previous_state, previous_relay_kph = None, None
    for frame, output in enumerate(outputs):
        cap = format_kph(output.cap_kph if output.is_cap_known else None)
        state = format_kph(world.true_kph[frame]), format_kph(output.limit_kph), cap, output.mode
        is_steady = output.relay_kph == outputs[min(frame + 1, len(outputs) - 1)].relay_kph
        has_relay_changed = is_steady and output.relay_kph != previous_relay_kph
        if state != previous_state or has_relay_changed or frame in notes:
            has_changed = previous_state is not None and cap != previous_state[2]
            is_explained = has_changed and output.cap_reason and output.cap_kph != output.limit_kph
            reasons = [f"({output.cap_reason})"] if is_explained else []
            yield ROW.format(
                f"{world.times_s[frame]:.1f}",
                f"{world.positions_m[frame]:.0f}",
                *state[:3],
                format_kph(output.relay_kph),
                output.mode,
                "; ".join([*notes.get(frame, ()), *reasons]),
            ).rstrip()
            previous_state, previous_relay_kph = state, output.relay_kph

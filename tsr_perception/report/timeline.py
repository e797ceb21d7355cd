"""Lays out the report's chart of the limit over time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tsr_perception.report.summary import Interval

MOST_TICKS = 10
TICKS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600)
LEVELS_KPH = (30, 50, 70, 100, 130)
LOWEST_TOP_KPH, HEADROOM = 60, 1.25


class Bar(NamedTuple):
    """In per cent of the chart."""

    interval: Interval
    left: float
    width: float
    height: float


def clock(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


def _kph(interval: Interval) -> int:
    number = interval.state.partition(" ")[0]
    return int(number) if number.isdecimal() else 0


def timeline(
    limits: Sequence[Interval], caps: Sequence[Interval], modes: Sequence[Interval], span_s: float
) -> dict[str, Any]:
    span_s, top = span_s or 1, HEADROOM * max(LOWEST_TOP_KPH, *map(_kph, [*limits, *caps]))

    def bar(item: Interval) -> Bar:
        shares = item.start_s / span_s, (item.end_s - item.start_s) / span_s, _kph(item) / top or 1
        return Bar(item, *(round(100 * share, 3) for share in shares))

    hours = 3600 * math.ceil(span_s / MOST_TICKS / 3600)
    step = next((tick for tick in TICKS_S if span_s / tick < MOST_TICKS), hours)
    ticks = (index * step for index in range(math.ceil(span_s / step)))
    return {
        "limits": list(map(bar, limits)),
        "caps": [bar(cap) for cap in caps if cap.state],
        "levels": [(round(100 * kph / top, 3), kph) for kph in LEVELS_KPH if kph < 0.9 * top],
        "modes": list(map(bar, modes)),
        "ticks": [(round(100 * tick / span_s, 3), clock(tick).replace(".0", "")) for tick in ticks],
    }

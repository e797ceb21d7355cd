"""`Output`: what the pipeline and the relay give at one frame time of a simulated drive."""

import math
from typing import NamedTuple


class Output(NamedTuple):
    """Speeds are in km/h, and `math.inf` is unlimited. A lost frame has an `Output` too."""

    limit_kph: float | None  # None: unknown.
    cap_kph: float  # While `is_cap_known` is false, what the relay uses instead.
    relay_kph: float
    is_cap_known: bool = True
    limit_source: str = "none"
    limit_condition: str | None = None
    mode: str = "nominal"
    cap_reason: str = ""
    map_reason: str = ""
    speed_warning: str = ""
    way: int | None = None


def format_kph(kph: float | None) -> str:
    return "unknown" if kph is None else "unlimited" if math.isinf(kph) else f"{round(kph, 1):g}"

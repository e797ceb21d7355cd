"""`Status`: the pipeline's output at one instant, which a live node also needs between frames."""

from typing import NamedTuple

from tsr_perception.advise.modes import Advice
from tsr_perception.limit.cap import NO_CAP, SpeedCap
from tsr_perception.limit.law import Limit
from tsr_perception.results import LimitAhead, Position

NO_MAP_LIMIT = "the map has no limit for this road"  # The one `map_reason` that is no fault.


class Status(NamedTuple):
    advice: Advice
    limit: Limit
    cap: SpeedCap = NO_CAP
    ahead: LimitAhead | None = None
    position: Position | None = None
    speed_m_s: float | None = None  # From a plausible source or the fixes. Negative in reverse.
    map_reason: str = ""  # Why the map gives no limit; empty if it does, or there is no map.
    speed_warning: str = ""  # Names each speed source that is rejected as implausible.

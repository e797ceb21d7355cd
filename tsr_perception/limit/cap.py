"""`SpeedCap`: the highest speed that the evidence allows."""

from typing import NamedTuple

from tsr_perception.results import CapRise, LimitState


class SpeedCap(NamedTuple):
    """While `state` is "unknown", no limit was ever known, and `kph` is at most an upper bound."""

    kph: int | None
    state: LimitState
    reason: str
    rise: CapRise | None = None  # The cause of the latest rise of the limit or the cap.


NO_CAP = SpeedCap(None, "unknown", "no limit has been known yet")

"""`Expectation`: what a map says of the signs that may be in view."""

from collections.abc import Sequence
from typing import NamedTuple

from tsr_perception.bundle.labels import Label
from tsr_perception.track.approach import NEAR_M

# A sign's range is only known to within this factor, and the map's limit may begin this far behind.
RANGE_ERROR, BEHIND_M = 1.5, 40.0


class Expectation(NamedTuple):
    numbers: frozenset[int]  # The limits of the roads ahead.
    names: frozenset[str]  # The labels of the signs that are remembered ahead.
    # From how many metres ahead each limit holds, and its km/h: infinite if it is not known.
    ceilings: Sequence[tuple[float, float]]

    def confirms(self, label: Label) -> bool:
        return label.limit_kph in self.numbers or label.name in self.names

    def contradicts(self, label: Label, nearness: float) -> bool:
        """Whether the sign shows more than any road that it can be for."""
        reach_m = RANGE_ERROR * NEAR_M / nearness + BEHIND_M
        ceilings = [kph for from_m, kph in self.ceilings if from_m <= reach_m]
        return bool(label.limit_kph and ceilings and label.limit_kph > max(ceilings))

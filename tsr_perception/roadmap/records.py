"""What a map holds: ways with their limits, and signs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tsr_perception.common.geodesy import Geo
from tsr_perception.results import LimitCondition


class MapLimit(NamedTuple):
    """The limit in one direction of a way."""

    kph: int | None  # None: there is no limit.
    condition: LimitCondition | None = None
    # Other values on its signs: the number in mph, other lanes' limits, or the unconditional limit.
    also_signed: tuple[int | None, ...] = ()
    is_variable: bool = False  # `kph` is the usual limit; gantries or road works can differ.

    @property
    def signed(self) -> tuple[int | None, ...]:
        return self.kph, *self.also_signed

    @property
    def highest_kph(self) -> float:
        """Return the highest value that a genuine sign can show here."""
        return math.inf if self.is_variable else max(kph or math.inf for kph in self.signed)


class Way(NamedTuple):
    """A road as a polyline. Ways are joined where they share a node."""

    id: int
    nodes: Sequence[int]
    points: Sequence[Geo]
    kind: str  # A vehicle tends to stay on a road of one kind.
    is_one_way: bool
    forward: MapLimit | None  # None: the map does not know.
    backward: MapLimit | None
    version: int = 0  # 0: not known.


class MapSign(NamedTuple):
    label: str
    point: Geo  # On the road, level with the sign.
    heading_deg: float  # Of the traffic that it faces.
    way: int | None = None
    id: int | None = None  # Its node's, for one from OpenStreetMap.
    source: int = 0  # Set by the map. A later source has a higher number.
    condition: LimitCondition | None = None  # From its supplementary plate.


def private_id(source: int, number: int) -> int:
    """For what has an id only within its own file, as lanelets and an editor's new objects do."""
    return -(source << 40) - abs(number) % (1 << 40)

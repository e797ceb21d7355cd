"""What the camera, the map and the sign memory report to the arbiter in one frame.

Speeds are in km/h, and infinite where there is no limit. Distances are the odometer's.
"""

import math
from typing import NamedTuple

from tsr_perception.ego.estimates import Odometry
from tsr_perception.limit.law import UNLIMITED, Limit
from tsr_perception.results import LimitCondition, LimitSource
from tsr_perception.track.events import Lost

TOLERANCE_M = 40.0  # A map's limit changes at a node, which may lie this far from the sign.


class SignObservation(NamedTuple):
    """The signs of one location. It is emitted again, with the same first sign, if one joins."""

    signs: tuple[Lost, ...]
    distance_m: float


class RoadLimit(NamedTuple):
    """The map's limit for one road."""

    kph: float
    condition: LimitCondition | None
    sign_values: frozenset[float]  # What a sign that agrees with it can show.
    is_variable: bool = False

    @property
    def max_sign_kph(self) -> float:
        return math.inf if self.is_variable else max(self.sign_values)

    def to_limit(self, source: LimitSource) -> Limit:
        if math.isinf(self.kph):
            return Limit(None, UNLIMITED.reason, source, self.condition)
        return Limit(int(self.kph), "", source, self.condition)


class MapObservation(NamedTuple):
    """The matched road. It is connected to the last frame's, unless that frame had none."""

    limit: RoadLimit | None
    next_limit: RoadLimit | None = None  # The next different one on the most probable path.
    next_distance_m: float = math.inf
    is_single_way: bool = False  # Whether `limit` holds only to the end of this way.
    is_tentative: bool = (
        False  # Whether the fixes have yet to confirm a branch, or rule out a lower road.
    )
    turn_m: float | None = None  # The junction of a turn that has just been confirmed.
    recent_labels: frozenset[str] = frozenset()  # Signs here from a source newer than the road's.
    is_new_match: bool = False  # Whether it rests on so few fixes that they may all have jumped.

    def returns_to(self, limit: RoadLimit) -> bool:
        """One way that differs from the road on both sides is often an error in the map."""
        return bool(self.is_single_way and self.next_limit and self.next_limit.kph == limit.kph)


class LimitObservations(NamedTuple):
    odometry: Odometry
    step_s: float = 0.0
    signs: tuple[SignObservation, ...] = ()
    is_sign_ahead: bool = False  # Whether a sign that may set the limit is seen but not passed.
    is_blind: bool = False  # Whether signs may have gone by unseen since the last frame.
    road: MapObservation | None = None
    remembered: Limit | None = None  # From a remembered sign that is now hidden or changed.
    is_reset: bool = False
    max_sign_kph: float = math.inf  # While `road` is None, by the lowest road that may be ours.

"""The arbiter's immutable state. Speeds are in km/h, and infinite where there is no limit."""

import math
from typing import NamedTuple

from msgspec import Struct

from tsr_perception.limit.cap import NO_CAP, SpeedCap
from tsr_perception.limit.law import Limit, Road
from tsr_perception.limit.observations import RoadLimit
from tsr_perception.limit.readings import SignReading
from tsr_perception.results import CapRise, DisagreementKind, LimitState
from tsr_perception.track.events import Lost

NOT_YET = Limit(None, "no limit sign has been passed")
RESTARTED = Limit(None, "no limit sign has been passed since a restart")


class LimitFinding(NamedTuple):
    """A disagreement between the camera and the map's limit."""

    kind: DisagreementKind
    distance_m: float
    sign: Lost | None
    map_kph: float


class SignClaim(Struct, frozen=True):
    """The last signs passed. It is settled against the map, `TOLERANCE_M` beyond them."""

    signs: tuple[Lost, ...]
    distance_m: float
    road_before: Road
    reading: SignReading
    is_below_map: bool = False  # The cap was below the map's limit, so that cannot stand in.
    overrides_map: bool = False  # The map's limit is variable, or a newer source has these signs.
    is_applied: bool = False  # It has been accepted as evidence.
    has_agreed: bool = False
    is_settled: bool = False

    def matches(self, road_limit: RoadLimit | None) -> bool:
        return bool(road_limit and self.reading.values & road_limit.sign_values)

    def get_bound_kph(self, road_limit: RoadLimit | None) -> float:
        """Return the cap that signs which are no evidence impose. The map can explain them away."""
        reading = self.reading
        may_be_higher = road_limit and reading.certain_kph >= road_limit.kph
        is_explained = self.matches(road_limit) or (may_be_higher and not self.is_below_map)
        return math.inf if is_explained or reading.is_evidence else reading.max_kph


class ArbiterState(Struct, frozen=True):
    # The outputs.
    limit: Limit = NOT_YET
    cap: SpeedCap = NO_CAP
    findings: tuple[LimitFinding, ...] = ()  # Of the last frame only.
    evidence: CapRise | None = None  # What allowed a rise in the last frame, if anything.

    # The camera's account.
    road: Road = Road(posted=NOT_YET)
    claim: SignClaim | None = None
    sign_m: float = -math.inf  # The odometer at the last sign.
    cap_before_kph: float = math.inf  # The cap before that sign.
    age: float = -math.inf  # Of `road`, as a fraction of its lifetime.
    # The cap by posted limits, and by other signs that the map has not confirmed.
    # No rise of the map exceeds it.
    ceiling_kph: float = math.inf
    # The same by the last clear sign, if the map contradicted it. The map may be wrong instead.
    contradicted_kph: float = math.inf
    clear_m: float = 0.0  # Driven with a working camera since the last sign.
    distance_m: float = 0.0

    # The map's account.
    road_limit: RoadLimit | None = None  # Lags the matched road's while a rise is deferred.
    deferred_m: float | None = None  # The odometer where that rise began.
    loss_m: float = -math.inf  # The odometer where the map last ceased to give a limit.
    turn_m: float | None = None  # The last turn that was applied.

    @property
    def cap_kph(self) -> float:
        return self.cap.kph or math.inf


def restore_state(state: ArbiterState, kph: int | None, cap_state: LimitState) -> ArbiterState:
    """Return the state after a restart, with the lower of its own cap and the given one."""
    kph = min(filter(None, (kph, state.cap.kph)), default=None)
    is_known = cap_state != "unknown" or state.cap.state != "unknown"
    if not (is_known or kph):
        return ArbiterState(distance_m=state.distance_m)
    cap_state = "unknown" if not is_known else "limited" if kph else "unlimited"
    return ArbiterState(
        RESTARTED,
        SpeedCap(kph, cap_state, RESTARTED.reason),
        road=Road(posted=RESTARTED),
        ceiling_kph=kph or math.inf,  # The cap may have come from a sign.
        distance_m=state.distance_m,
    )

"""The one owner of the limit and the cap. docs/speed-limit.md and docs/map.md give the rules.

Each `_ingest_*` step updates the state from one source, and sets `evidence` if that source
justifies a rise. `_propose_limit` then says what the state implies, and `_apply_proposal` is the
only code that changes the outputs: without `evidence`, it raises neither.
"""

import math

from msgspec.structs import replace

from tsr_perception.limit.cap import NO_CAP, SpeedCap
from tsr_perception.limit.claims import get_open_claim, review_claim, settle_claim
from tsr_perception.limit.law import Limit, Road, get_sign_kph, get_town_kph
from tsr_perception.limit.observations import (
    TOLERANCE_M,
    LimitObservations,
    MapObservation,
    RoadLimit,
    SignObservation,
)
from tsr_perception.limit.readings import read_signs
from tsr_perception.limit.state import NOT_YET, ArbiterState, SignClaim
from tsr_perception.settings import Settings

# A rise on a single way that is shorter than this needs a sign. The second holds after a sign.
BRIEF_RISE_M, SIGNED_BRIEF_RISE_M = 300.0, 1000.0
TURN_TOLERANCE_M = 10.0  # A sign this far before a junction may stand on the new road.
REVERSE_TOLERANCE_M = 1.0  # A sign counts as passed about this far beyond it.

EXPIRED = Limit(None, "the last limit sign is too long ago")
BLIND = Limit(None, "the camera's frames broke off, so a sign may have been missed")
REVERSED = Limit(None, "the vehicle has reversed past the last sign")
OUTDATED = Limit(None, "the map's limit has changed since the last sign")
UNSUPPORTED = Limit(None, "the limit may have risen, but there is no evidence of it")
CONDITION_UNKNOWN = "the limit has a condition that cannot be evaluated"


def arbitrate_limit(
    state: ArbiterState, observations: LimitObservations, settings: Settings
) -> ArbiterState:
    """Return the state after one frame's observations, with its `limit`, `cap` and `findings`."""
    if observations.is_reset:
        state = ArbiterState(cap=NO_CAP._replace(rise="reset"), distance_m=state.distance_m)
    state = _ingest_odometry(state, observations, settings)
    for signs in observations.signs:
        state = _ingest_signs(state, signs, settings.country)
    if observations.is_blind:
        state = _ingest_blindness(state)
    state = _ingest_map(state, observations, settings)
    if state.claim and not state.claim.is_settled:
        state = review_claim(state, state.claim, observations.road, observations.max_sign_kph)
    if observations.remembered:
        state = _ingest_memory(state, observations.remembered)
    limit, cap_kph = _propose_limit(state, observations.road, settings.country)
    if observations.is_blind:
        state, limit = replace(state, evidence=None), state.road.get_limit(settings.country)
    elif state.evidence == "first_map" and state.cap.rise == "reset":
        state = replace(state, evidence="reset")
    return _apply_proposal(state, limit, cap_kph, settings.country)


def _ingest_odometry(
    state: ArbiterState, observations: LimitObservations, settings: Settings
) -> ArbiterState:
    odometry = observations.odometry
    if odometry.basis == "assumed":
        step_m, age = 0.0, state.age + observations.step_s / settings.limit_expiry_s
    else:
        step_m = odometry.distance_m - state.distance_m
        age = state.age + step_m / settings.limit_expiry_m
    state = replace(
        state,
        findings=(),
        evidence=None,
        age=age,
        clear_m=state.clear_m + step_m,
        distance_m=odometry.distance_m,
    )
    is_behind = step_m < 0 and odometry.distance_m < state.sign_m - REVERSE_TOLERANCE_M
    if is_behind and state.cap_before_kph < state.cap_kph:
        return replace(_forget_signs(state, REVERSED), ceiling_kph=state.cap_before_kph)
    return _forget_signs(state, EXPIRED) if age >= 1 else state


def _forget_signs(state: ArbiterState, reason: Limit) -> ArbiterState:
    """Make the camera's limit unknown. The ceiling keeps what the signs demanded."""
    state = settle_claim(state)
    road = state.road if state.road.posted == NOT_YET else Road(posted=reason)
    return replace(state, road=road, claim=None, age=-math.inf)


def _lift_ceilings(state: ArbiterState) -> ArbiterState:
    return replace(state, claim=None, ceiling_kph=math.inf, contradicted_kph=math.inf)


def _ingest_blindness(state: ArbiterState) -> ArbiterState:
    return replace(_forget_signs(state, BLIND), limit=BLIND, clear_m=0.0)


def _ingest_signs(state: ArbiterState, observation: SignObservation, country: str) -> ArbiterState:
    claim = state.claim
    is_revision = bool(claim and claim.signs[0].track == observation.signs[0].track)
    max_kph = state.cap_kph
    if state.cap.state == "unknown":
        max_kph = min(max_kph, get_town_kph(country))
    # An unread plate may be for other vehicles, so its sign must not raise even the limit.
    signs = tuple(
        x._replace(is_trusted=False)
        if x.has_unread_plate and get_sign_kph(x.label, country) > max_kph
        else x
        for x in observation.signs
    )
    before = claim.road_before if claim and is_revision else state.road
    road, reading = read_signs(before, signs, country)
    if reading:
        if not is_revision:
            state = replace(settle_claim(state), cap_before_kph=state.cap_kph)
        is_below_map = bool(state.road_limit and state.cap_kph < state.road_limit.kph)
        claim = SignClaim(signs, observation.distance_m, before, reading, is_below_map)
        state = replace(state, claim=claim, sign_m=observation.distance_m)
        if any(sign.is_clear and not sign.plates for sign in signs):  # Until it is applied.
            state = replace(state, contradicted_kph=reading.max_kph)
    return replace(state, road=road, age=0.0, clear_m=0.0)


def _ingest_map(
    state: ArbiterState, observations: LimitObservations, settings: Settings
) -> ArbiterState:
    road, last = observations.road, state.road_limit
    if not (road and road.limit):
        return _ingest_map_loss(state, last, road, settings.country) if last else state
    if road.turn_m not in (None, state.turn_m) and not observations.is_blind:
        return _ingest_turn(state, road, settings.country)
    if (
        last
        and road.limit.kph > last.kph
        and _is_rise_deferred(state, last, road, observations.is_sign_ahead)
    ):
        return (
            state if state.deferred_m is not None else replace(state, deferred_m=state.distance_m)
        )
    if last and road.limit.kph != last.kph:
        state = _ingest_map_change(state, last, road.limit.kph, settings.country)
    state = replace(state, road_limit=road.limit, deferred_m=None)
    if state.clear_m >= settings.limit_expiry_m and not road.is_tentative:
        return replace(
            _lift_ceilings(_forget_signs(state, EXPIRED)), evidence="expiry", clear_m=0.0
        )
    return replace(state, evidence="first_map") if state.cap.state == "unknown" else state


def _ingest_map_change(
    state: ArbiterState, last: RoadLimit, kph: float, country: str
) -> ArbiterState:
    if state.claim and state.claim.is_settled:
        state = replace(state, claim=None)
    if not (state.limit.source and state.limit.max_kph == last.kph < kph):
        return state
    is_confirmed = not state.claim and math.isinf(state.ceiling_kph)
    if is_confirmed and state.road.get_limit(country).max_kph < kph:  # The next sign was missed.
        state = _forget_signs(state, OUTDATED)
    return replace(state, evidence="map")


def _is_rise_deferred(
    state: ArbiterState, last: RoadLimit, road: MapObservation, is_sign_ahead: bool
) -> bool:
    if claim := get_open_claim(state):
        limit = claim.reading.limit
        is_higher = claim.reading.is_evidence and limit.source and limit.max_kph > last.kph
        if claim.matches(road.limit) or is_higher:
            return False
    brief_m = BRIEF_RISE_M if state.limit.source in (None, "map") else SIGNED_BRIEF_RISE_M
    is_near = state.deferred_m is None or state.distance_m - state.deferred_m < TOLERANCE_M
    is_brief = road.returns_to(last) and road.next_distance_m <= brief_m
    return road.is_tentative or is_brief or (is_sign_ahead and is_near)


def _ingest_map_loss(
    state: ArbiterState, last: RoadLimit, road: MapObservation | None, country: str
) -> ArbiterState:
    """A sign's limit that the map had lowered must not return when the map falls silent."""
    limit, claim = state.road.get_limit(country), state.claim
    # A sign just before a way with no limit in the map is for that way.
    is_exempt = (road and get_open_claim(state)) or (claim and claim.overrides_map)
    if limit.source and limit.max_kph > last.kph and not is_exempt:
        state = _forget_signs(state, OUTDATED)
    return replace(state, road_limit=None, deferred_m=None, loss_m=state.distance_m)


def _ingest_turn(state: ArbiterState, road: MapObservation, country: str) -> ArbiterState:
    assert road.limit and road.turn_m is not None
    claim, is_zone = state.claim, state.road.zone and not (state.road.posted or state.road.street)
    if state.sign_m > road.turn_m - TURN_TOLERANCE_M:  # The last sign stands on the new road.
        if claim and not (claim.is_settled or claim.is_applied):
            state = replace(state, ceiling_kph=math.inf)
    elif not (is_zone and math.isfinite(state.ceiling_kph)):  # An unmapped zone spans its turns.
        limit = state.road.get_limit(country)
        if not (limit.source and limit.max_kph == road.limit.kph):
            state = _forget_signs(state, OUTDATED)
        state = _lift_ceilings(state)
    return replace(
        state, evidence="turn", road_limit=road.limit, deferred_m=None, turn_m=road.turn_m
    )


def _ingest_memory(state: ArbiterState, remembered: Limit) -> ArbiterState:
    if remembered.max_kph >= state.limit.max_kph:
        return state
    state = settle_claim(state)
    return replace(
        state,
        road=state.road._replace(posted=remembered),
        claim=None,
        age=0.0,
        clear_m=0.0,
        ceiling_kph=min(state.ceiling_kph, remembered.max_kph),
        evidence="first_map" if state.cap.state == "unknown" else state.evidence,
    )


def _propose_limit(
    state: ArbiterState, road: MapObservation | None, country: str
) -> tuple[Limit, float]:
    """Return the limit and the cap that the state implies, if a rise is allowed."""
    signed, claim, road_limit = state.road.get_limit(country), state.claim, state.road_limit
    ceiling_kph = min(state.ceiling_kph, state.contradicted_kph)
    if claim and not claim.is_settled:
        upcoming = road.next_limit if road and road.next_distance_m <= TOLERANCE_M else None
        is_lower = upcoming and road_limit and upcoming.kph < road_limit.kph
        if is_lower and claim.matches(upcoming):  # The sign precedes its node.
            road_limit = upcoming
        ceiling_kph = min(ceiling_kph, claim.get_bound_kph(road_limit))
    if not road_limit:
        if signed.source:
            return signed, min(signed.max_kph, ceiling_kph)
        return signed, min(max(state.cap_kph, get_town_kph(country)), ceiling_kph)
    if signed.source and signed.max_kph in road_limit.sign_values:
        limit = road_limit.to_limit("map" if signed.source == "map" else "sign+map")
        limit = limit._replace(condition=limit.condition or signed.condition)
    elif signed.source and claim and claim.overrides_map:
        limit = signed if road_limit.is_variable else signed._replace(source="sign+map")
    elif signed.source and signed.max_kph < road_limit.kph:
        limit = signed
    else:
        is_read = claim and claim.matches(road_limit)
        limit = road_limit.to_limit("sign+map" if is_read else "map")
    return limit, min(limit.max_kph, ceiling_kph)


def _apply_proposal(state: ArbiterState, limit: Limit, kph: float, country: str) -> ArbiterState:
    last, signed = state.cap, state.road.get_limit(country)
    if not state.evidence or (state.evidence != "sign" and not state.road_limit):
        kph = min(kph, state.cap_kph)
    # Only a sign whose condition cannot be evaluated gives a limit above the cap.
    is_conditional = bool(signed.condition and limit.condition and limit.kph == signed.kph)
    if limit.source and limit.max_kph > kph and not is_conditional:
        limit = UNSUPPORTED if signed.source or signed == NOT_YET else signed
    is_first = last.state == "unknown" and bool(limit.source and state.evidence)
    rise = state.evidence if is_first or kph > state.cap_kph else last.rise
    if limit.source and limit != state.limit and kph <= state.cap_kph and limit.max_kph > kph:
        rise = "sign"
    if last.state != "unknown" or is_first:
        reason = limit.reason or ("the limit" if limit.max_kph == kph else CONDITION_UNKNOWN)
        is_limited = math.isfinite(kph)
        cap = SpeedCap(
            int(kph) if is_limited else None, "limited" if is_limited else "unlimited", reason, rise
        )
    elif kph <= get_town_kph(country) or (math.isfinite(kph) and (limit.source or last.kph)):
        cap = SpeedCap(int(kph), "unknown", limit.reason or CONDITION_UNKNOWN, rise)
    else:  # Before any limit, a high number that is not trusted must not look like permission.
        cap = NO_CAP._replace(rise=rise)
    return state if (limit, cap) == (state.limit, last) else replace(state, limit=limit, cap=cap)

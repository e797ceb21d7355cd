"""The arbiter's comparison of the last signs with the map, over `TOLERANCE_M` beyond them."""

import math

from msgspec.structs import replace

from tsr_perception.limit.law import Limit
from tsr_perception.limit.observations import TOLERANCE_M, MapObservation, RoadLimit
from tsr_perception.limit.state import ArbiterState, LimitFinding, SignClaim

MIN_AGREEMENT_M = 15.0  # Nearer to a sign than this, the map may still give the limit before it.
CONTRADICTED = Limit(None, "the last sign gave a higher limit than the map")


def get_open_claim(state: ArbiterState) -> SignClaim | None:
    """Return the claim while the map may still change to match it."""
    claim = state.claim
    is_open = claim and not claim.is_settled and state.distance_m - claim.distance_m < TOLERANCE_M
    return claim if is_open else None


def review_claim(
    state: ArbiterState, claim: SignClaim, road: MapObservation | None, max_sign_kph: float
) -> ArbiterState:
    """Apply the claim as evidence once the map allows it, and settle it at the tolerance's end."""
    road_limit, beyond_m = state.road_limit, state.distance_m - claim.distance_m
    if beyond_m < TOLERANCE_M:
        matches = claim.matches(road_limit)
        is_recent = road and all(
            x.is_trusted and x.label.name in road.recent_labels for x in claim.signs
        )
        is_variable = road_limit and road_limit.is_variable and claim.reading.limit.source
        claim = replace(
            claim,
            overrides_map=claim.overrides_map or bool(is_recent or is_variable),
            has_agreed=claim.has_agreed or (matches and beyond_m >= MIN_AGREEMENT_M),
        )
        state = replace(state, claim=claim)
        # A sign below the map's limit binds, even if the map falls below it before it is settled.
        kph = claim.reading.limit.max_kph
        if road_limit and beyond_m >= MIN_AGREEMENT_M and kph < road_limit.kph and not matches:
            state = replace(state, ceiling_kph=min(state.ceiling_kph, kph))
    is_due = not claim.is_applied or (claim.matches(road_limit) and beyond_m < TOLERANCE_M)
    if not road_limit and claim.reading.max_kph > state.cap_kph:
        # The map may soon contradict this rise, after a gap at a junction or an unconfirmed match.
        is_in_gap = state.distance_m - state.loss_m < TOLERANCE_M / 2
        is_due = is_due and not is_in_gap and claim.reading.max_kph <= max_sign_kph
    if claim.reading.is_evidence and is_due and _is_supported(claim, road_limit, road, beyond_m):
        ceiling_kph = claim.reading.max_kph
        if road_limit and claim.matches(road_limit) and not claim.reading.limit.condition:
            ceiling_kph = max(ceiling_kph, road_limit.kph)  # They differ for a sign in miles.
        elif claim.reading.is_end and _is_left_to_map(claim, road_limit):
            ceiling_kph = math.inf
        claim = replace(claim, is_applied=True)
        state = replace(
            state, claim=claim, evidence="sign", ceiling_kph=ceiling_kph, contradicted_kph=math.inf
        )
    return settle_claim(state) if road_limit and beyond_m >= TOLERANCE_M else state


def _is_left_to_map(claim: SignClaim, road_limit: RoadLimit | None) -> bool:
    """Whether the map gives the limit after an end sign. It cannot prolong a motorway."""
    if not road_limit:
        return False
    if claim.reading.limit.source:
        return claim.reading.max_kph > road_limit.kph
    return math.isfinite(road_limit.kph)


def _is_supported(
    claim: SignClaim, road_limit: RoadLimit | None, road: MapObservation | None, beyond_m: float
) -> bool:
    """Whether the map allows the claim, here and up to `TOLERANCE_M` beyond its signs."""
    if not (road_limit and road) or claim.overrides_map:
        return True
    is_near = road.next_distance_m <= TOLERANCE_M - beyond_m
    upcoming = road.next_limit if is_near and road.next_limit else road_limit
    if claim.reading.is_end:
        return upcoming.kph >= road_limit.kph and not road.is_new_match
    return claim.reading.max_kph <= min(road_limit.max_sign_kph, upcoming.max_sign_kph)


def settle_claim(state: ArbiterState) -> ArbiterState:
    """Fold the claim into the ceiling, and report it if the map disagrees."""
    claim, road_limit = state.claim, state.road_limit
    if not claim or claim.is_settled:
        return state
    ceiling_kph = min(state.ceiling_kph, claim.get_bound_kph(road_limit))
    state = replace(state, claim=replace(claim, is_settled=True), ceiling_kph=ceiling_kph)
    # Further on, the map may give the sign's number by chance.
    if not road_limit or state.distance_m - claim.distance_m >= 2 * TOLERANCE_M:
        return state
    if claim.is_applied and claim.matches(road_limit) and not road_limit.is_variable:
        # A posted limit may be road works on a way that is wrongly mapped with the same number.
        return state if state.road.posted else replace(state, ceiling_kph=math.inf)
    if not (finding := _find_disagreement(claim, road_limit)):
        return state
    road = state.road._replace(posted=CONTRADICTED) if finding.kind == "higher" else state.road
    return replace(state, road=road, findings=(*state.findings, finding))


def _find_disagreement(claim: SignClaim, road_limit: RoadLimit) -> LimitFinding | None:
    if claim.overrides_map or claim.has_agreed or claim.matches(road_limit):
        return None
    reading, signs = claim.reading, claim.signs
    if reading.limit.source:
        is_lower = reading.limit.max_kph < road_limit.kph
        sign = next((x for x in signs if x.label.limit_kph == reading.limit.kph), signs[0])
    elif is_lower := reading.certain_kph < road_limit.kph and not reading.is_evidence:
        sign = min(signs, key=lambda sign: sign.label.limit_kph or math.inf)
    elif contradicted := [sign for sign in signs if sign.is_contradicted]:
        sign = contradicted[0]
    else:
        return None
    return LimitFinding("lower" if is_lower else "higher", claim.distance_m, sign, road_limit.kph)

"""Applies the law to the signs of one location, trusted or not."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tsr_perception.limit import law
from tsr_perception.limit.law import Limit, Road, RoadSign
from tsr_perception.track.events import Lost

BEYOND_FACTOR = 1.5  # A sign that seemed this many times as far away as another stands behind it.

DOUBTED = Limit(None, "a sign that may be a limit could not be trusted")
GLIMPSED = Limit(None, "a limit sign was only glimpsed, and may have been passed")
CREPT_PAST = Limit(None, "a sign went out of sight so slowly that it may not have been passed")


class SignReading(NamedTuple):
    """What the signs of one location say. Speeds are in km/h, and infinite for no limit."""

    limit: Limit
    max_kph: float  # The highest cap that they allow without a map.
    values: frozenset[float]  # The limits that they were reported as.
    is_evidence: bool = False  # Whether they are trusted and unconditional, so may raise the cap.
    is_end: bool = False  # Whether they only end a limit, so that the map gives the next.
    certain_kph: float = 0.0  # A close one of them shows at most this, by every network.


def _to_road_sign(sign: Lost) -> RoadSign:
    return RoadSign(sign.label, sign.condition)


def get_doubt(sign: Lost) -> Limit | None:
    """Return the unknown limit that an untrusted sign gives, or None if it is trusted."""
    is_unclear_end = sign.plates and sign.label.ends_limit and not sign.label.area
    if not sign.is_trusted or is_unclear_end:  # Its plate may mean lorries, or further on.
        return DOUBTED
    return {"glimpsed": GLIMPSED, "slow": CREPT_PAST}.get(sign.passage)


def supersedes(trusted: Lost, doubtful: Lost) -> bool:
    """Whether `doubtful` was lost before `trusted` appeared, and is that sign or an earlier one."""
    is_alike = doubtful.nearness < 1 or doubtful.label == trusted.label
    # The range of each when the doubtful one was lost.
    trusted_m = trusted.passes_at_m - doubtful.last_seen_m
    doubtful_m = (trusted.passes_at_m - trusted.last_seen_m) * trusted.nearness / doubtful.nearness
    is_earlier = doubtful.last_seen_m < trusted.first_seen_m
    return is_alike and is_earlier and doubtful_m <= BEYOND_FACTOR * trusted_m


def _read_doubtful(limit: Limit, signs: Sequence[Lost], country: str) -> SignReading:
    values = [[law.get_sign_kph(label, country) for label in sign.may_be] for sign in signs]
    close = [
        max(kph) for sign, kph in zip(signs, values, strict=True) if sign.passage != "glimpsed"
    ]
    reported = frozenset(law.get_sign_kph(sign.label, country) for sign in signs) - {math.inf}
    return SignReading(
        limit, min(map(min, values)), reported, certain_kph=min(close, default=math.inf)
    )


def _read_trusted(before: Road, road: Road, signs: Sequence[Lost], country: str) -> SignReading:
    limit = road.get_limit(country)
    is_end = all(sign.label.ends_limit and sign.label.area != "town" for sign in signs)
    plain = [_to_road_sign(sign) for sign in signs if not sign.condition]
    if limit.source:
        kph, values = limit.max_kph, frozenset([limit.max_kph])
        if len(plain) == len(signs):
            return SignReading(limit, kph, values, not limit.condition, is_end, kph)
        base = law.apply_signs(before, plain).get_limit(country)
        if plain and base.source and not base.condition:  # As with 100 above "80 when wet".
            return SignReading(limit, min(kph, base.max_kph), values, True)
        return SignReading(limit, kph, values, certain_kph=kph)
    if limit not in (law.ENDED, law.FOREIGN):
        return _read_doubtful(limit, signs, country)
    max_kph = min(law.get_sign_kph(sign.label, country) for sign in signs)
    if before.kind == "motorway" and road.kind is None:
        max_kph = min(max_kph, law.get_town_kph(country))
    return SignReading(limit, max_kph, frozenset(), len(plain) == len(signs), True, max_kph)


def read_signs(
    before: Road, signs: Sequence[Lost], country: str
) -> tuple[Road, SignReading | None]:
    """Return the road beyond `signs`, and their reading; None if they do not bear on the cap."""
    trusted = [sign for sign in signs if not get_doubt(sign)]
    road, doubtful = law.apply_signs(before, list(map(_to_road_sign, trusted))), []
    for sign in signs:
        doubt = get_doubt(sign)
        # Signs often stand on both sides of the road, and one good view is enough.
        if not doubt or any(x.label == sign.label or supersedes(x, sign) for x in trusted):
            continue
        if sign.is_trusted and law.apply_signs(road, [_to_road_sign(sign)]) == road:
            continue  # Passed or not, the limit is the same.
        road = law.apply_doubt(road, sign.may_be, doubt)
        doubtful.append(sign)
    if doubtful:
        return road, _read_doubtful(road.get_limit(country), [*trusted, *doubtful], country)
    leaves_motorway = before.kind == "motorway" and not before.posted
    if all(sign.label.area == "expressway" and not leaves_motorway for sign in trusted):
        return road, None  # An expressway has no limit of its own.
    return road, _read_trusted(before, road, trusted, country)

"""Traffic law: the speed limit that follows from the signs that a car has passed."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tsr_perception.bundle.labels import Label
from tsr_perception.results import LimitCondition, LimitSource, LimitState

Kind = Literal["town", "rural", "motorway"]
Street = Literal["living_street", "cycle_street"]
Defaults = dict[Kind | Street, int | None]
WALKING_KPH = 7  # The law names no number.
# By country, the limits that no sign shows. None is no limit.
DEFAULTS: dict[str, Defaults] = {
    "DE": {
        "town": 50,
        "rural": 100,
        "motorway": None,
        "cycle_street": 30,
        "living_street": WALKING_KPH,
    }
}


class Limit(NamedTuple):
    kph: int | None
    reason: str  # Why there is none.
    source: LimitSource | None = None  # None if the limit is unknown.
    condition: LimitCondition | None = None

    @property
    def state(self) -> LimitState:
        return "limited" if self.kph else "unlimited" if self.source else "unknown"

    @property
    def max_kph(self) -> float:
        """Return the number, or infinity if the limit is unlimited or unknown."""
        return self.kph or math.inf


UNLIMITED = Limit(None, "a motorway has no limit", "rule")
CAMERA_FAULT = Limit(None, "a camera fault")
ENDED = Limit(None, "a sign ended the limit, and the road's own is not known")
FOREIGN = Limit(None, "the limit follows from a law that is not known for this country")
CONFLICT = Limit(None, "signs at one place gave different limits")


class Road(NamedTuple):
    """Each field that is set overrules those before it."""

    kind: Kind | None = None
    zone: Limit | None = None
    street: Street | None = None
    posted: Limit | None = None  # Or the reason why the limit is unknown.

    def get_limit(self, country: str) -> Limit:
        if signed := self.posted or (None if self.street else self.zone):
            return signed
        defaults, area = DEFAULTS.get(country.upper(), {}), self.street or self.kind
        if area is None:
            return ENDED
        if area not in defaults:
            return FOREIGN
        return Limit(defaults[area], "", "rule") if defaults[area] else UNLIMITED


class RoadSign(NamedTuple):
    label: Label
    condition: LimitCondition | None = None

    @property
    def limit(self) -> Limit:
        return Limit(self.label.limit_kph, "", "sign", self.condition)


def _get_defaults(country: str) -> Defaults:
    """Germany's limits stand in for an unknown country's. They bound the cap, but give no limit."""
    return DEFAULTS.get(country.upper(), DEFAULTS["DE"])


def get_town_kph(country: str) -> float:
    return _get_defaults(country)["town"] or math.inf


def get_sign_kph(label: Label, country: str) -> float:
    """Return the limit that a sign shows or implies, or infinity if it only lifts one."""
    area: Kind | Street
    match label.area, label.ends_limit:
        case ("town", False) | ("motorway", True):
            area = "town"  # A motorway's exit may lead into one.
        case "town", True:
            area = "rural"
        case ("living_street" | "cycle_street") as street, False:
            area = street
        case _:
            return label.limit_kph or math.inf
    return _get_defaults(country)[area] or math.inf


def _apply_end(road: Road, label: Label) -> Road:
    match label.area:
        case None:
            return road._replace(posted=None)
        case "town":
            return Road("rural")
        case "motorway":  # Its exit may lead into a town.
            return Road()
        case "expressway":  # No law ends a posted limit here, but it was set for another road.
            return Road(_drop_motorway(road), posted=road.posted and ENDED)
        case "zone":
            return Road(_keep_town(road))
    return Road(_drop_motorway(road), road.zone)


def _apply_sign(road: Road, sign: RoadSign) -> Road:
    if sign.label.ends_limit:
        return _apply_end(road, sign.label)
    match area := sign.label.area:
        case "town" | "motorway":
            return Road(area)
        case "expressway":  # It has no limit of its own.
            return Road(_drop_motorway(road), posted=road.posted)
        case "zone":
            return Road(_keep_town(road), sign.limit)
        case "living_street":
            return Road(_keep_town(road), road.zone, area)
        case "cycle_street":
            return Road(_drop_motorway(road), road.zone, area)
    # No zone has a higher limit inside it, so its end was missed.
    is_inside = not (road.zone and road.zone.kph) or (sign.limit.kph or 0) <= road.zone.kph
    return road._replace(posted=sign.limit) if is_inside else Road(road.kind, posted=sign.limit)


def _keep_town(road: Road) -> Kind | None:
    """Zones and living streets lie in towns. Elsewhere, the town's sign was missed."""
    return road.kind if road.kind == "town" else None


def _drop_motorway(road: Road) -> Kind | None:
    return None if road.kind == "motorway" else road.kind


def _get_precedence(sign: RoadSign) -> tuple[bool, int, int]:
    """Sort ends first, wide areas before narrow ones, and the lowest number last."""
    label = sign.label
    narrowness = {"town": 0, "motorway": 1, "expressway": 1, "zone": 2, None: 4}.get(label.area, 3)
    return not label.ends_limit, narrowness, -(label.limit_kph or 0)


def apply_doubt(road: Road, may_be: Iterable[Label], doubt: Limit) -> Road:
    """Return the road beyond an untrusted sign that may be any of `may_be`."""
    areas = {label.area for label in may_be} - {None}
    if not areas:
        return road._replace(posted=doubt)
    # Zones and streets leave a town a town.
    is_local = areas <= {"zone", "living_street", "cycle_street"}
    return (
        Road("town", doubt, posted=doubt) if is_local and _keep_town(road) else Road(posted=doubt)
    )


def apply_signs(road: Road, signs: Sequence[RoadSign]) -> Road:
    """Return the road beyond `signs`, which stand at one location."""
    for sign in sorted(signs, key=_get_precedence):
        road = _apply_sign(road, sign)
    for area in (None, "zone"):
        numbers = {x.label.limit_kph for x in signs if x.label.area == area and not x.condition}
        if len(numbers - {None}) > 1:
            return Road(road.kind, None if area else road.zone, posted=CONFLICT)
    return road

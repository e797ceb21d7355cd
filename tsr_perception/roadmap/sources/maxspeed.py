"""Parses OpenStreetMap's speed tags into the limit for a car."""

import math
import re
from collections.abc import Mapping, Sequence

from tsr_perception.limit.law import DEFAULTS, WALKING_KPH, Kind, Street
from tsr_perception.results import LimitCondition
from tsr_perception.roadmap.records import MapLimit

Tags = Mapping[str, str]

KPH_PER_MPH = 1.609344
MIN_KPH, MAX_KPH = 5, 200  # Anything else is a typing error.
MAX_ZONE_KPH = 30
AREAS: dict[str, Kind | Street] = {
    "urban": "town",
    "rural": "rural",
    "motorway": "motorway",
    "bicycle_road": "cycle_street",
    "living_street": "living_street",
}
# On other roads, mappers use `none` for "there is no sign". GraphHopper has the same list.
UNLIMITED_HIGHWAYS = ("motorway", "motorway_link", "trunk", "trunk_link", "primary")
DIRECTIONS = ("forward", "backward")
VEHICLE_KEYS = ("maxspeed:motorcar", "maxspeed:motor_vehicle", "maxspeed")  # Most specific first.
SOURCE_KEYS = ("maxspeed:type", "source:maxspeed", "zone:maxspeed")
STREET_TAGS = {
    ("highway", "living_street"): "living_street",
    ("living_street", "yes"): "living_street",
    ("bicycle_road", "yes"): "bicycle_road",
    ("cyclestreet", "yes"): "bicycle_road",
}
# Every key that this module reads.
KEY_PATTERN = re.compile(
    r"(source:|zone:)?maxspeed.*|zone:traffic|highway|oneway|junction|lanes(:forward|:backward)?"
    r"|dual_carriageway|living_street|bicycle_road|cyclestreet"
)

_NUMBER = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(km/h|kmh|kph|mph|)")
_CODE = re.compile(r"([a-z]{2})(?:-[a-z0-9]{1,3})?:(.+)")  # An ISO 3166 region, and its rule.


def parse_value(text: str) -> MapLimit | None:
    """Parse one value, such as `50`, `30 mph`, `none` or `DE:urban`. None is an unknown limit."""
    text = text.strip().lower()
    if match := _NUMBER.fullmatch(text):
        number, is_mph = float(match[1]), match[2] == "mph"
        kph = round(number * KPH_PER_MPH if is_mph else number)
        return MapLimit(kph, None, (round(number),) * is_mph) if MIN_KPH <= kph <= MAX_KPH else None
    country, code = match.groups() if (match := _CODE.fullmatch(text)) else ("", text)
    if code in ("none", "walk"):
        return MapLimit(WALKING_KPH if code == "walk" else None)
    if country and (zone := re.fullmatch(r"(?:zone:?)?([0-9]+)", code)):
        return parse_value(zone[1] + " mph" * (country in ("gb", "uk", "us")))
    defaults, area = DEFAULTS.get(country.upper(), {}), AREAS.get(code)
    return MapLimit(defaults[area]) if area and area in defaults else None


def combine_limits(limits: Sequence[MapLimit]) -> MapLimit:
    """Return the lowest limit, with the others' values in `also_signed`. Ties keep input order."""
    lowest = min(limits, key=lambda limit: limit.kph or math.inf)
    values = dict.fromkeys(kph for limit in limits for kph in limit.signed if kph != lowest.kph)
    return lowest._replace(also_signed=tuple(values))


def get_one_way_direction(tags: Tags) -> int:
    """Return the only direction that a car may drive in, as 1 or -1, or 0 for both."""
    is_implied = tags.get("highway") == "motorway" or _is_roundabout(tags)
    value = tags.get("oneway", "yes" if is_implied else "no")
    return {"yes": 1, "true": 1, "1": 1, "-1": -1, "reverse": -1}.get(value, 0)


def _is_roundabout(tags: Tags) -> bool:
    return tags.get("junction") in ("roundabout", "circular")


def _get_directed_tag(tags: Tags, keys: Sequence[str], direction: str, suffix: str = "") -> str:
    """Return the value of the first of `keys` that is set, for `direction` or else for both."""
    names = (name + suffix for key in keys for name in (f"{key}:{direction}", key))
    return next(filter(None, map(tags.get, names)), "")


def _may_be_exempt_from_rural_limit(tags: Tags) -> bool:
    """StVO §3(3) exempts dual carriageways, and roads with two lanes in each direction."""
    is_one_way = bool(get_one_way_direction(tags))
    if _is_roundabout(tags):
        return False
    # Each half of a dual carriageway is mapped as a one-way road, and seldom tagged as more.
    if tags.get("dual_carriageway", "yes" if is_one_way else "no") == "yes":
        return True
    lane_counts = [tags.get(f"lanes:{name}", "") for name in DIRECTIONS]
    total = tags.get("lanes", "")
    if all(map(str.isdecimal, lane_counts)):
        return min(map(int, lane_counts)) >= 2
    return total.isdecimal() and int(total) >= (2 if is_one_way else 4)


def _find_implicit_limit(tags: Tags, value: str, direction: str, country: str) -> MapLimit | None:
    """Return the lowest limit that the law sets for the road's areas. `value` is its maxspeed."""
    sources = (_get_directed_tag(tags, [key], direction) for key in SOURCE_KEYS)
    codes = [code.strip().lower() for text in (value, *sources) for code in text.split(";")]
    # The traffic zone is only the default: not where a sign is noted, and not on a motorway.
    traffic_zone = tags.get("zone:traffic", "").lower()
    if not ("sign" in codes or "signals" in codes or traffic_zone.endswith(":motorway")):
        codes.append(traffic_zone)
    codes += [f"{country}:{x}".lower() for tag, x in STREET_TAGS.items() if tag in tags.items()]
    limits: list[MapLimit] = []
    max_kph = math.inf
    for region, rule in (match.groups() for match in map(_CODE.fullmatch, codes) if match):
        if rule == "zone":  # Its number is missing, so the town's limit would be too high.
            max_kph = MAX_ZONE_KPH
        is_exempt = rule == "rural" and _may_be_exempt_from_rural_limit(tags)
        if is_exempt or (rule == "urban" and tags.get("highway") == "motorway"):
            continue
        limits += filter(None, [parse_value(f"{region}:{rule}")])
    limits = [limit for limit in limits if limit.highest_kph <= max_kph]
    return min(limits, key=lambda limit: limit.highest_kph, default=None)


def _find_lane_limits(tags: Tags, direction: str, default: MapLimit | None) -> MapLimit | None:
    """Return the lowest lane's limit, or None if a lane's is unknown."""
    if not (text := _get_directed_tag(tags, ["maxspeed:lanes"], direction)):
        return default
    limits = [parse_value(value) if value.strip() else default for value in text.split("|")]
    known = list(filter(None, [*limits, default]))
    return combine_limits(known) if known and (default or None not in limits) else None


def _parse_condition(text: str) -> LimitCondition | None:
    """Return None if the condition selects other vehicles than cars."""
    if re.search(r"weight|axle|length|width|height|hgv|trailer|caravan|hazmat|bus|goods", text):
        return None
    if re.search(r"\b(wet|rain)", text):
        return "wet"
    return "times" if re.search(r"\d:\d|\b(mo|tu|we|th|fr|sa|su|ph|sh)\b|sunset", text) else "other"


def _parse_conditional_limits(text: str) -> list[MapLimit]:
    return [
        limit._replace(condition=condition)
        for value, when in re.findall(r"([^;@]+)@\s*(\([^)]*\)|[^;]*)", text.lower())
        if (limit := parse_value(value)) and (condition := _parse_condition(when))
    ]


def _is_variable(tags: Tags, direction: str) -> bool:
    if _get_directed_tag(tags, ["maxspeed:variable"], direction) not in ("", "no"):
        return True
    is_signalled = _get_directed_tag(tags, SOURCE_KEYS, direction) == "signals"
    return is_signalled or tags.get("highway") == "construction"


def find_limit(tags: Tags, direction: str, country: str) -> MapLimit | None:
    """Return a way's limit in one of `DIRECTIONS`, or None if it is unknown.

    `country` selects the law for a living street or a cycle street with no speed tag.
    """
    value = _get_directed_tag(tags, VEHICLE_KEYS, direction)
    if not value or _CODE.fullmatch(value.strip().lower()):
        limit = _find_implicit_limit(tags, value, direction, country)
    else:
        limit = parse_value(value)  # `signals` gives None, since only the camera can know.
    limit = _find_lane_limits(tags, direction, limit)
    # A conditional limit alone is not used, since a sign for the usual one would look forged.
    if limit is None or (limit.kph is None and tags.get("highway") not in UNLIMITED_HIGHWAYS):
        return None
    conditional = _get_directed_tag(tags, VEHICLE_KEYS, direction, ":conditional")
    limit = combine_limits([limit, *_parse_conditional_limits(conditional)])
    return limit._replace(is_variable=_is_variable(tags, direction))

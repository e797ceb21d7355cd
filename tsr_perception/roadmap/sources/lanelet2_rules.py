"""Lanelet2's traffic rules for a car: access, direction and the speed limit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tsr_perception.roadmap.records import MapLimit
from tsr_perception.roadmap.sources.maxspeed import (
    KPH_PER_MPH,
    MAX_KPH,
    Tags,
    combine_limits,
    parse_value,
)

ROAD_SUBTYPES = ("road", "highway", "play_street", "exit")
CAR_SUFFIXES = (":vehicle:car", ":vehicle", "")  # Of a tag's key, the most specific first.
ENGINE_SUFFIXES = (":vehicle:car:electric", ":vehicle:car:combustion")
TRUE_VALUES, FALSE_VALUES = ("yes", "true", "1"), ("no", "false", "0")
KPH_PER_UNIT = {
    **dict.fromkeys(("", "km/h", "kmh", "kph"), 1.0),
    **dict.fromkeys(("m/s", "mps"), 3.6),
    **dict.fromkeys(("m/h", "mph"), KPH_PER_MPH),
}
GERMAN_SIGNS = {"de274": 30, "de274_1": 30, "de310": 50}
# By subtype and location, the area whose law applies.
AREAS = {
    ("road", "urban"): "urban",
    ("road", "nonurban"): "rural",
    ("highway", "urban"): "motorway",
    ("highway", "nonurban"): "motorway",
    ("play_street", "urban"): "living_street",
    ("play_street", "nonurban"): "living_street",
    ("exit", "urban"): "urban",
}


class RegulatoryElement(NamedTuple):
    tags: Tags
    sign_codes: Sequence[str]  # The subtypes of the signs that it refers to.


class UnreadableLimitError(Exception):
    """Its argument is a value that is neither a speed nor a known sign."""


def _get_car_values(tags: Tags, key: str) -> list[str]:
    """Return the most specific value of `key` for each engine type, or an empty string."""
    general = next(filter(None, (tags.get(key + suffix) for suffix in CAR_SUFFIXES)), "")
    return [tags.get(key + suffix, general).strip().lower() for suffix in ENGINE_SUFFIXES]


def is_for_cars(tags: Tags) -> bool:
    if any(key.startswith("participant:") for key in tags):
        return any(value in TRUE_VALUES for value in _get_car_values(tags, "participant"))
    return (tags.get("subtype") or "road") in ROAD_SUBTYPES


def is_one_way(tags: Tags) -> bool:
    return not any(value in FALSE_VALUES for value in _get_car_values(tags, "one_way"))


def parse_speed(text: str) -> MapLimit:
    """Parse a speed such as `50`, `13.9 m/s` or `30 mph`, or a German sign such as `de274-60`."""
    code = text.strip().lower().replace("de274.1", "de274_1")
    if kph := GERMAN_SIGNS.get(code.replace("de274-1", "de274_1")):
        return MapLimit(kph)
    match = re.fullmatch(r"(?:de274(?:_1)?-)?([0-9]{1,3}(?:\.[0-9]*)?)\s*([a-z/]*)", code)
    if match and (scale := KPH_PER_UNIT.get(match[2])):
        number = float(match[1])
        if 0 < (kph := round(number * scale)) <= MAX_KPH:
            return MapLimit(kph, None, (round(number),) * (scale == KPH_PER_MPH))
    raise UnreadableLimitError(text)


def _find_element_limit(element: RegulatoryElement) -> MapLimit | None:
    """Return None if the element does not regulate the speed."""
    subtype, codes = element.tags.get("subtype"), list(filter(None, element.sign_codes))
    if subtype == "traffic_sign":
        codes = [code for code in codes if re.match(r"de274(-\d|_1)", code)]
        return parse_speed(codes[0]) if codes else None
    if subtype != "speed_limit":
        return None
    codes += filter(None, [element.tags.get("sign_type")])
    codes.sort(key="de274".__eq__)  # It has no number, and is only assumed to be a 30.
    for code in codes[:-1]:
        try:
            return parse_speed(code)
        except UnreadableLimitError:
            continue  # Another country's sign, whose number `sign_type` may give.
    return parse_speed(codes[-1] if codes else "")


def _find_tagged_limit(tags: Tags, country: str) -> MapLimit | None:
    """Return the lanelet's mandatory `speed_limit`, or else the law's limit."""
    region = (tags.get("region") or country).partition("-")[0]
    area = AREAS.get((tags.get("subtype") or "road", tags.get("location") or "urban"))
    default = parse_value(f"{region}:{area}") if area else None
    values, flags = (_get_car_values(tags, x) for x in ("speed_limit", "speed_limit_mandatory"))
    limits = [
        parse_speed(value) if value and flag not in FALSE_VALUES else default
        for value, flag in zip(values, flags, strict=True)
    ]
    return None if None in limits else combine_limits(list(filter(None, limits)))


def find_limit(tags: Tags, elements: Sequence[RegulatoryElement], country: str) -> MapLimit | None:
    """Return a lanelet's limit, or None if it is unknown. Raise `UnreadableLimitError`."""
    limits: dict[str, list[MapLimit]] = {"static": [], "fallback": [], "dynamic": []}
    for element in elements:
        if limit := _find_element_limit(element):
            flags = (x for x in ("dynamic", "fallback") if element.tags.get(x) in TRUE_VALUES)
            limits[next(flags, "static")].append(limit)
    usual = limits["static"] or limits["fallback"]
    if not (usual := usual or list(filter(None, [_find_tagged_limit(tags, country)]))):
        return None
    conditional = [limit._replace(condition="other") for limit in limits["dynamic"]]
    return combine_limits(usual + conditional)._replace(is_variable=bool(conditional))

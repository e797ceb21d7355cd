"""Parses the tags of an OpenStreetMap node into the signs that stand there."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tsr_perception.results import LimitCondition
from tsr_perception.roadmap.sources.maxspeed import DIRECTIONS, Tags, parse_value

SIGN_KEYS = ("traffic_sign", *(f"traffic_sign:{direction}" for direction in DIRECTIONS))
RIGHT_OF_WAY_LABELS = ("stop", "give_way")
COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
COMPASS_DEG = {name: 22.5 * index for index, name in enumerate(COMPASS_POINTS.split())}

# By number in the German catalogue, VzKat.
GERMAN_LABELS = {
    "205": "give_way",
    "206": "stop",
    "274": "speed_limit_{}",
    "274.1": "zone_{}",
    "274.2": "end_zone_{}",
    "278": "end_speed_limit_{}",
    "282": "end_all_restrictions",
    "310": "town_entry",
    "311": "town_exit",
}
# Variant numbers that are not the limit itself: those from before 2017, and double-sided zones.
LIMIT_VARIANTS = {str(50 + tens): str(10 * tens) for tens in (*range(1, 10), 11, 12, 13)}
ZONE_VARIANTS = {"": "30", "40": "30", "41": "20", "50": "30", "51": ""}
# Plates for other vehicles, and those that only announce a sign.
INAPPLICABLE_PLATES = re.compile(r"1004|1010-[5-7]\d|1048|1049|1052-3[015]|1053-3[37]")
PLATE_CONDITIONS: dict[str, LimitCondition] = {"1053-35|1052-36": "wet", "104[02]": "times"}

_ITEM = re.compile(r'(?:[^;,\["]|\[[^\]]*\]|"[^"]*")+')  # Brackets and quotes hold free text.
_GERMAN_CODE = re.compile(r"(\d{3}(?:\.\d)?)(?:[-:](\d+))?\s*(?:\[(\d*)[^\]]*\])?")


class TaggedSign(NamedTuple):
    label: str
    direction: str  # One of `DIRECTIONS`, `both`, the bearing that the sign faces, or empty.
    condition: LimitCondition | None = None

    @property
    def heading_deg(self) -> float | None:
        """The heading of the traffic that it faces, if `direction` is a bearing."""
        if re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", self.direction):
            return (float(self.direction) + 180) % 360
        bearing_deg = COMPASS_DEG.get(self.direction.upper())
        return None if bearing_deg is None else (bearing_deg + 180) % 360


def _format_label(template: str, number: str) -> str:
    if "{}" not in template:
        return template
    limit = parse_value(number) if number.isdecimal() else None
    return template.format(limit.kph) if limit else ""


def _parse_label(country: str, code: str, maxspeed: str) -> str:
    """Return the sign's label, or an empty string. `maxspeed` is the node's own tag."""
    if code in RIGHT_OF_WAY_LABELS:
        return code
    if code == "maxspeed":
        return _format_label("speed_limit_{}", maxspeed)
    if country != "DE" or not (match := _GERMAN_CODE.fullmatch(code)):
        return ""
    template, variant = GERMAN_LABELS.get(match[1], ""), match[2] or ""
    if "zone" in template:
        default = ZONE_VARIANTS.get(variant, variant)
        number = default if variant in ("20", "30") else maxspeed or default
    else:
        number = LIMIT_VARIANTS.get(variant, variant) or maxspeed
    return _format_label(template, match[3] or number)


def _parse_sign_list(text: str, direction: str, maxspeed: str) -> Iterator[TaggedSign]:
    """Parse a value such as `DE:274-120;274-100,1053-35`, in which a plate follows its sign."""
    country = ""
    groups: list[tuple[str, list[str]]] = []
    for item in map(str.strip, _ITEM.findall(text)):
        if match := re.match(r"([A-Za-z]{2}):\s*", item):
            country, item = match[1].upper(), item[match.end() :]
        if groups and re.match(r'10\d\d|"', item):
            groups[-1][1].append(item)
        else:
            groups.append((_parse_label(country, item, maxspeed), []))
    for label, plates in groups:
        if label and not any(map(INAPPLICABLE_PLATES.match, plates)):
            conditions: list[LimitCondition | None] = [
                condition
                for pattern, condition in PLATE_CONDITIONS.items()
                if any(re.match(pattern, plate) for plate in plates)
            ]
            conditions.append("other" if plates else None)
            is_limit = label.startswith("speed_limit")
            yield TaggedSign(label, direction, conditions[0] if is_limit else None)


def parse_signs(tags: Tags) -> list[TaggedSign]:
    """Return the node's limit, town and right-of-way signs, each once."""
    direction = tags.get("traffic_sign:direction") or tags.get("direction", "")
    maxspeed = tags.get("maxspeed", "")
    signs: list[TaggedSign] = []
    for name in DIRECTIONS:
        own_maxspeed = tags.get(f"maxspeed:{name}")
        text = tags.get(f"traffic_sign:{name}") or (own_maxspeed and tags.get("traffic_sign"))
        signs += _parse_sign_list(text or "", name, own_maxspeed or maxspeed)
    undirected = list(_parse_sign_list(tags.get("traffic_sign", ""), direction, maxspeed))
    if (highway := tags.get("highway", "")) in RIGHT_OF_WAY_LABELS:
        # A directed code that is not understood, such as another country's, is this sign's.
        sides = [name for name in DIRECTIONS if f"traffic_sign:{name}" in tags and not signs]
        undirected.append(TaggedSign(highway, direction or (sides[0] if len(sides) == 1 else "")))
    for sign in undirected:
        if all(sign.label != other.label for other in signs):
            signs.append(sign)
    return list(dict.fromkeys(signs))

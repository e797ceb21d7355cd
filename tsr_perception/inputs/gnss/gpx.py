"""Reads the track points of a GPX file."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.gnss.points import (
    NO_SPEED,
    Point,
    Points,
    collect_points,
    estimate_accuracy_m,
    validate_position,
)
from tsr_perception.inputs.gnss.times import Calendar

# These apps write Android's accuracy, in metres, into <hdop>.
HDOP_IN_METRES_CREATORS = re.compile("osmand|locus", re.IGNORECASE)
ACCURACY_ELEMENTS = ("accuracy", "accuracy_horizontal", "horizontalaccuracy", "horaccur", "hacc")


def _get_local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _parse_point(
    values: Mapping[str, str], calendar: Calendar, is_hdop_in_metres: bool, location: str
) -> Point:
    def parse_number(*names: str) -> float:
        text = next(filter(None, map(values.get, names)), "nan")
        return math.nan if text.lower() == "nan" else tables.parse_number(text, location)

    time_s = calendar.parse_time(values["time"], location) if values.get("time") else math.nan
    position = validate_position(parse_number("lat"), parse_number("lon"), location)
    accuracy_m = parse_number(*ACCURACY_ELEMENTS, *["hdop"] * is_hdop_in_metres)
    if values.get("fix", "").lower() == "none" or accuracy_m < 0:
        position = math.nan, math.nan
    accuracy_m, speed = estimate_accuracy_m(accuracy_m, parse_number("hdop")), parse_number("speed")
    return time_s, *position, accuracy_m, math.nan if speed == NO_SPEED else speed


def _parse_points(path: Path) -> Iterator[Point]:
    calendar, point_count = Calendar(), 0
    with path.open("rb") as file:
        events = ElementTree.iterparse(file, ("start", "end"))
        _, root = next(events)
        is_hdop_in_metres = bool(HDOP_IN_METRES_CREATORS.search(root.get("creator", "")))
        for event, element in events:
            if event == "end" and _get_local_name(element) == "trkpt":
                point_count += 1
                # Reversed, so that GPX's own elements override extensions of the same name.
                children = reversed(list(element.iter()))
                values = {_get_local_name(x): (x.text or "").strip() for x in children}
                location = f"{path}, point {point_count}"
                yield _parse_point(values | element.attrib, calendar, is_hdop_in_metres, location)
                element.clear()


def read_gpx(path: Path) -> Points:
    try:
        return collect_points(_parse_points(path))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not readable as GPX ({error}); export it again") from error

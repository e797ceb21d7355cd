"""Recognises the columns of a logger's table, and their units, by the header."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tsr_perception.inputs.gnss.points import M_S_PER_KNOT

# Each maps a pattern, over a name in lower case without punctuation, to the factor to SI.
TIME_UNITS = {
    "s|secs?|seconds?": 1.0,
    "ms|msec|millis|milliseconds?": 1e-3,
    "[uµμ]s|usec|micros|microseconds?": 1e-6,
    "ns|nsec|nanos|nanoseconds?": 1e-9,
    "min|minutes": 60.0,
}
SPEED_UNITS = {
    "ms|ms1|mps|msec|met(er|re)s?(per)?sec(ond)?": 1.0,
    "kmh|kmh1|kph|kmph|kmhr|kilomet(er|re)s?(per)?hour": 1 / 3.6,
    "mph|mih|miles(per)?hour": 0.44704,
    "kn|kts?|knots?": M_S_PER_KNOT,
    "cms": 0.01,
    "mms": 0.001,
    "fts|fps": 0.3048,
}
LENGTH_UNITS = {"m|met(er|re)s?": 1.0, "cm": 0.01, "mm": 0.001, "ft|feet": 0.3048}
DEGREE_UNITS = {"deg|degrees?|dd|decimal(degrees)?|wgs84|ns|ew|n|e": 1.0}

_RECEIVER = "(?:location|gps|gnss|geo|position|pos|fix|field)"
_TIME_SUFFIX = "(?:utc|gmt|local|unix|epoch|iso|iso8601|txt|since1970|[dhmsyz]{6,})*"
_TIME_NAMES = ("time", "timestamp", "stamp", "datetime", "t", "utc", "(?:seconds|time)elapsed")


class Column(NamedTuple):
    position: int  # In the row.
    scale: float | None  # To SI units. None if the header names no unit.


class TrackColumns(NamedTuple):
    latitude: Column
    longitude: Column
    time: Column | None
    date: Column | None
    speed: Column | None
    accuracy: Column | None
    hdop: Column | None
    status: Column | None
    north_south: Column | None
    east_west: Column | None


def normalise_name(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def find_scale(unit: str, units: Mapping[str, float]) -> float | None:
    """Return the factor to SI for a normalised `unit`, or None if it is not one of `units`."""
    return next((scale for pattern, scale in units.items() if re.fullmatch(pattern, unit)), None)


def _find_column(
    names: Sequence[str], patterns: Sequence[str], units: Mapping[str, float] | None = None
) -> Column | None:
    """Return the column that matches the earliest of `patterns`, optionally followed by a unit."""
    unit_pattern = "|".join(units or ())
    for pattern in patterns:
        expression = re.compile(f"{_RECEIVER}{{0,2}}(?:{pattern})(?:in)?(?P<unit>{unit_pattern})?")
        for position, name in enumerate(names):
            if match := expression.fullmatch(name):
                return Column(position, find_scale(match["unit"] or "", units or {}))
    return None


def parse_header(header: Sequence[str]) -> TrackColumns | None:
    """Return the columns, or None if `header` does not name a latitude and a longitude."""
    names = list(map(normalise_name, header))
    latitude = _find_column(names, ("latitude", "lat"), DEGREE_UNITS)
    longitude = _find_column(names, ("longitude", "lon", "lng", "long"), DEGREE_UNITS)
    if not (latitude and longitude):
        return None
    # The receiver's own time is preferred to the time at which the row was logged.
    time_patterns = [
        f"locationtime(?:stamp)?{_TIME_SUFFIX}",
        *(f"(?:utc|unix|epoch|header)?{name}{_TIME_SUFFIX}" for name in _TIME_NAMES),
        f"(?:local|logging|device|system|elapsed)time(?:stamp)?{_TIME_SUFFIX}",
        "seconds|secs?|epoch|unix|hhmmss",
    ]
    time = _find_column(names, time_patterns, TIME_UNITS)
    date = _find_column(names, (f"(?:utc|local)?date{_TIME_SUFFIX}",))
    speed_names = ("speed", "(?:ground|horizontal|vehicle)speed|speedoverground|sog|spd|velocity")
    accuracy_names = ("(?:horizontal|h|hor)acc(?:uracy)?|accuracyhorizontal|eph", "accuracy")
    return TrackColumns(
        latitude,
        longitude,
        time or date,
        date if time else None,
        speed=_find_column(names, speed_names, SPEED_UNITS),
        accuracy=_find_column(names, accuracy_names, LENGTH_UNITS),
        hdop=_find_column(names, ("hdop|horizontaldilutionofprecision",)),
        status=_find_column(names, ("valid", "fix(?:type|mode|quality)?")),
        north_south=_find_column(names, ("ns|lat(?:itude)?(?:dir|direction|ref|hemisphere)",)),
        east_west=_find_column(names, ("ew|lon(?:gitude)?(?:dir|direction|ref|hemisphere)",)),
    )

"""Reads an NMEA 0183 log, with pynmeagps. The sentences of one epoch form one point."""

import logging
import math
import re
from collections.abc import Iterator
from datetime import date, time
from pathlib import Path
from typing import Any

from pynmeagps import VALCKSUM, VALNONE, NMEAParseError, NMEAReader, NMEATypeError

from tsr_perception.inputs.gnss.points import (
    M_S_PER_KNOT,
    Point,
    Points,
    collect_points,
    estimate_accuracy_m,
)
from tsr_perception.inputs.gnss.times import UNIX_EPOCH_DAY, Calendar

log = logging.getLogger(__name__)

# A search, since loggers add prefixes, and receivers mix binary messages in.
SENTENCE = re.compile(
    rb"\$(?!P)[A-Z]{2}(?:RMC|GGA|GNS|GLL|VTG|GST),[\w.,+-]{0,200}(?P<checksum>\*[0-9A-Fa-f]{2})?"
)
# By field, the values that mark an epoch's position and speed as invalid.
INVALID_MARKS = {"status": "V", "quality": "0", "posMode": "N+"}
NUMBER_FIELDS = ("lat", "lon", "spd", "sogn", "HDOP", "stdLat", "stdLong")


def _parse_sentences(path: Path) -> Iterator[Any]:
    data, damaged_count = path.read_bytes(), 0
    # In a log with checksums, a sentence without one is truncated.
    has_checksums = any(match["checksum"] for match in SENTENCE.finditer(data))
    for match in SENTENCE.finditer(data):
        try:
            if has_checksums:
                message = NMEAReader.parse(match[0], validate=VALCKSUM)
            else:
                message = NMEAReader.parse(match[0] + b"*00", validate=VALNONE)
        except (NMEAParseError, NMEATypeError):
            message = None
        if message is None:
            damaged_count += 1
        else:
            yield message
    if damaged_count:
        log.warning("%s: skipped %d truncated or corrupt NMEA sentences", path, damaged_count)


def _group_epochs(messages: Iterator[Any]) -> Iterator[dict[str, Any]]:
    """Yield the merged fields of each run of sentences with one time. VTG has no time."""
    epoch: dict[str, Any] = {}
    for message in messages:
        fields = vars(message)
        if "time" in fields and fields["time"] != epoch.get("time"):
            yield epoch
            epoch = {"time": fields["time"]}
        if any(re.fullmatch(x, str(fields.get(name))) for name, x in INVALID_MARKS.items()):
            # An invalid VTG only lacks a speed.
            epoch["is_invalid"] = epoch.get("is_invalid") or "time" in fields
            continue
        for name in (*NUMBER_FIELDS, "date"):
            if isinstance(fields.get(name), float | int | date):
                epoch.setdefault(name, fields[name])
    yield epoch


def _parse_points(path: Path) -> Iterator[Point]:
    calendar = Calendar()
    for epoch in _group_epochs(_parse_sentences(path)):
        if not isinstance(clock := epoch.get("time"), time):
            continue  # The receiver has not yet found a satellite.
        clock_s = 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
        day_numbers = (epoch["date"].toordinal() - UNIX_EPOCH_DAY,) if "date" in epoch else ()
        latitude, longitude, rmc_knots, vtg_knots, hdop, north_m, east_m = (
            math.nan if epoch.get("is_invalid") else epoch.get(name, math.nan)
            for name in NUMBER_FIELDS
        )
        if not (abs(latitude) <= 90 and abs(longitude) <= 180) or latitude == longitude == 0:
            latitude = longitude = math.nan
        speed_m_s = M_S_PER_KNOT * (vtg_knots if math.isnan(rmc_knots) else rmc_knots)
        accuracy_m = estimate_accuracy_m(max(north_m, east_m), hdop)
        yield calendar.to_seconds(clock_s, day_numbers), latitude, longitude, accuracy_m, speed_m_s


def read_nmea(path: Path) -> Points:
    return collect_points(_parse_points(path))

"""Reads a track from a CSV table, as phone apps, data loggers and spreadsheets write it."""

import logging
import math
import re
from pathlib import Path

import numpy as np

from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.gnss import columns as headers
from tsr_perception.inputs.gnss.columns import Column, TrackColumns
from tsr_perception.inputs.gnss.points import (
    NO_SPEED,
    Point,
    Points,
    collect_points,
    estimate_accuracy_m,
    validate_position,
)
from tsr_perception.inputs.gnss.times import EXPECTED_TIME, Calendar, infer_seconds

log = logging.getLogger(__name__)

MISSING_VALUES = frozenset(("", "-", "--", "nan", "na", "n/a", "#n/a", "null", "none", "nil"))
NO_FIX_STATUSES = frozenset(("none", "no fix", "nofix", "no", "invalid", "false", "v", "0"))

_NUMBER = re.compile(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?")
_NUMBER_AND_UNIT = re.compile(r"([+-]?[\d.,]+)\s*([A-Za-z°][A-Za-z/ ]*)")


def _get_cell(cells: list[str], column: Column | None) -> str:
    """Return the cell's text, or an empty string for a missing value."""
    if column is None or column.position >= len(cells):
        return ""
    cell = cells[column.position]
    return "" if cell.lower() in MISSING_VALUES else cell


def _split_unit(cell: str) -> tuple[str, str]:
    """Return the number and the normalised unit of a cell such as `50.4 km/h` or `49.1N`."""
    if cell[-1].isdigit() or not (match := _NUMBER_AND_UNIT.fullmatch(cell)):
        return cell, ""
    return match[1], headers.normalise_name(match[2])


def _parse_quantity(
    cells: list[str], column: Column | None, units: dict[str, float], location: str
) -> float:
    """Return the cell's value in SI units. A value of -1 is a marker, and is not scaled."""
    if not (column and (cell := _get_cell(cells, column))):
        return math.nan
    text, unit = _split_unit(cell)
    scale = headers.find_scale(unit, units) if unit else column.scale or 1.0
    if scale is None:
        raise InputError(f"{location}: {cell!r} has an unknown unit")
    value = tables.parse_number(text, location)
    return value if value == NO_SPEED else value * scale


def _parse_degrees(
    cells: list[str], column: Column, hemisphere_column: Column | None, location: str
) -> float:
    if not (cell := _get_cell(cells, column)):
        return math.nan
    text, unit = _split_unit(cell)
    if unit not in ("", "n", "s", "e", "w"):
        raise InputError(f"{location}: {cell!r} is not a number; give decimal degrees")
    hemisphere = unit or _get_cell(cells, hemisphere_column)[:1].lower()
    degrees = tables.parse_number(text, location)
    return -abs(degrees) if hemisphere in ("s", "w") else degrees


class _RowParser:
    def __init__(self, columns: TrackColumns) -> None:
        self._columns, self._calendar = columns, Calendar()
        self.has_numeric_times: bool | None = None

    def _parse_time(self, cells: list[str], location: str) -> float:
        if not (text := _get_cell(cells, self._columns.time)):
            return math.nan
        date_text = _get_cell(cells, self._columns.date)
        if len(date_text) == len(text) == 6 and (date_text + text).isdigit():
            text = f"{text[:2]}:{text[2:4]}:{text[4:]}"
        is_numeric = bool(_NUMBER.fullmatch(text))
        if is_numeric:
            time_s = tables.parse_number(text, location)
        else:
            is_clock_only = ":" in text[:3]
            text = f"{date_text} {text}" if date_text and is_clock_only else text
            time_s = self._calendar.parse_time(text, location)
        if self.has_numeric_times not in (None, is_numeric):
            raise InputError(f"{location}: time {text!r} has another format than the rows above")
        self.has_numeric_times = is_numeric
        return time_s

    def parse_row(self, location: str, cells: list[str]) -> Point:
        columns = self._columns
        time_s = self._parse_time(cells, location)
        accuracy_m = _parse_quantity(cells, columns.accuracy, headers.LENGTH_UNITS, location)
        status = cells[columns.status.position :][:1] if columns.status else []
        if accuracy_m < 0 or not NO_FIX_STATUSES.isdisjoint(map(str.lower, status)):
            latitude = longitude = math.nan
        else:
            latitude, longitude = validate_position(
                _parse_degrees(cells, columns.latitude, columns.north_south, location),
                _parse_degrees(cells, columns.longitude, columns.east_west, location),
                location,
            )
        hdop = _parse_quantity(cells, columns.hdop, {}, location)
        speed = _parse_quantity(cells, columns.speed, headers.SPEED_UNITS, location)
        speed = math.nan if speed == NO_SPEED else speed
        return time_s, latitude, longitude, estimate_accuracy_m(accuracy_m, hdop), speed


def read_table(path: Path) -> Points:
    if not (table := tables.find_header(path, headers.parse_header)):
        raise InputError(
            f"{path} has no header with the columns latitude and longitude, or lat and lon; "
            "give a track as GPX, NMEA or CSV"
        )
    columns, header, body = table
    if not columns.time:
        raise InputError(f"{path} has no time column; name it `time`, and {EXPECTED_TIME}")
    unused = [name for name in header if re.search("speed(?!.*acc)", name, re.IGNORECASE)]
    if unused and not columns.speed:
        log.warning("%s: column %r is not used; name it speed or speed_kph", path, unused[0])
    if headers.normalise_name(header[0]) == "fix" and header[0].startswith("#"):
        body = (row for row in body if row[1][0] == "Fix")  # GnssLogger mixes record types.
    parser = _RowParser(columns)
    # Concatenated logs repeat the header.
    points = collect_points(parser.parse_row(*row) for row in body if row[1] != header)
    if parser.has_numeric_times:
        if columns.time.scale in (None, 1.0):  # Spreadsheets keep an `(s)` above day numbers.
            is_timed = ~np.isnan(points.time_s)
            points.time_s[is_timed] = infer_seconds(points.select(is_timed))
        else:
            points.time_s[:] *= columns.time.scale
    return points

"""Reads a GNSS track from GPX, NMEA or CSV, as fixes and speeds at about 1 Hz or more."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tsr_perception.common import geodesy, tables
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import head
from tsr_perception.inputs.gnss import nmea
from tsr_perception.inputs.gnss.gpx import read_gpx
from tsr_perception.inputs.gnss.points import Points
from tsr_perception.inputs.gnss.repair import MAX_STEP_S, repair_points
from tsr_perception.inputs.gnss.table import read_table
from tsr_perception.inputs.measurements import Fix, Measurement, Speed

log = logging.getLogger(__name__)

POOR_ACCURACY_M = 15.0
INTERPOLATION_STEP_S = 1.0
# An interval of more than this many typical ones is a loss of signal, and is not interpolated.
OUTAGE_FACTOR, TYPICAL_STEP_QUANTILE = 3.0, 0.9
# A logger with a distance filter writes nothing while the vehicle stands.
MAX_STANDSTILL_M, MAX_STANDSTILL_S = 30.0, 600.0


class Track:
    """Iterates over a track's measurements in order, with stamps in seconds from its first point.

    They are created on demand, since a list of them takes ten times the file's size.
    """

    def __init__(self, points: Points) -> None:
        self._points = points
        fix_times_s = points.time_s[points.has_position]
        self.first_fix_s, self.last_fix_s = float(fix_times_s[0]), float(fix_times_s[-1])
        steps_s = np.diff(points.time_s) if len(points.time_s) > 1 else np.zeros(1)
        typical_step_s = np.quantile(steps_s, TYPICAL_STEP_QUANTILE, method="lower")
        self._max_step_s = min(OUTAGE_FACTOR * typical_step_s, MAX_STEP_S)

    def _get_position(self, index: int) -> geodesy.Geo:
        return complex(self._points.longitude[index], self._points.latitude[index])

    def _estimate_velocity(self, index: int) -> complex:
        """Return the central difference at a point, which is one-sided next to an outage."""
        time_s, latitude = self._points.time_s, self._points.latitude
        first, last = (
            neighbour
            if 0 <= neighbour < len(time_s)
            and abs(time_s[neighbour] - time_s[index]) <= self._max_step_s
            and not math.isnan(latitude[neighbour])
            else index
            for neighbour in (index - 1, index + 1)
        )
        displacement = geodesy.offset(self._get_position(first), self._get_position(last))
        return displacement / float(time_s[last] - time_s[first])

    def _interpolate(self, index: int) -> Iterator[Measurement]:
        """Yield the measurements between two points, along a cubic Hermite spline."""
        (start_s, end_s), _, _, accuracies_m, speeds = (
            column[index : index + 2].tolist() for column in self._points
        )
        start, duration_s = self._get_position(index), end_s - start_s
        chord = geodesy.offset(start, self._get_position(index + 1))
        if duration_s <= self._max_step_s and math.isfinite(abs(chord)):
            bends = [self._estimate_velocity(index + end) * duration_s - chord for end in (0, 1)]
        elif duration_s <= MAX_STANDSTILL_S and abs(chord) <= MAX_STANDSTILL_M:
            bends, speeds = [0j, 0j], [math.nan, math.nan]
        else:
            return
        step_count = round(duration_s / INTERPOLATION_STEP_S)
        for step in range(1, step_count):
            fraction = step / step_count
            stamp = start_s + duration_s * step / step_count
            deviation = (
                fraction * (1 - fraction) * ((1 - fraction) * bends[0] - fraction * bends[1])
            )
            position = geodesy.moved(start, fraction * chord + deviation)
            if not math.isnan(speed := speeds[0] + fraction * (speeds[1] - speeds[0])):
                yield Speed(stamp, speed)
            # The more the path bends, the less is known of it.
            accuracy_m = math.hypot(max(accuracies_m), abs(deviation))
            yield Fix(stamp, min(max(position.imag, -90), 90), position.real, accuracy_m)

    def __iter__(self) -> Iterator[Measurement]:
        previous_stamp = math.inf
        for index, row in enumerate(zip(*self._points, strict=True)):
            stamp, latitude, longitude, accuracy_m, speed = map(float, row)
            if stamp - previous_stamp > 1.5 * INTERPOLATION_STEP_S:
                yield from self._interpolate(index - 1)
            previous_stamp = stamp
            if not math.isnan(speed):
                yield Speed(stamp, speed)
            if not math.isnan(latitude):
                yield Fix(stamp, latitude, longitude, accuracy_m)


def _read_points(path: Path) -> Points:
    suffix, prefix = path.suffix.lower(), head(path)[: tables.SAMPLE_CHARS]
    if suffix == ".gpx" or b"<gpx" in prefix:
        return read_gpx(path)
    if suffix in (".nmea", ".nma", ".ubx") or (suffix != ".csv" and nmea.SENTENCE.search(prefix)):
        return nmea.read_nmea(path)
    return read_table(path)


def read_track(path: Path) -> Track:
    if not path.is_file():
        raise InputError(f"{path} is not a file; give a track as GPX, NMEA or CSV")
    tables.check_size(path)
    with np.errstate(over="ignore", invalid="ignore"):  # Absurd times fail the later checks.
        points = repair_points(_read_points(path), path)
    if (accuracy_m := np.median(points.accuracy_m[points.has_position])) > POOR_ACCURACY_M:
        message = "%s: its median accuracy is %.0f m, too poor for a map; is its hdop in metres?"
        log.warning(message, path, accuracy_m)
    return Track(points)

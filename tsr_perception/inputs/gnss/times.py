"""Converts a logger's times to seconds. Only their differences matter, so the epoch is free."""

import re
from contextlib import suppress
from datetime import date, datetime, timezone
from functools import lru_cache

import msgspec
import numpy as np
from dateutil import parser as date_parser

from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.gnss.points import Points
from tsr_perception.inputs.measurements import FASTEST_M_S

DAY_S = 86_400
UNIX_EPOCH_DAY = date(1970, 1, 1).toordinal()
UNIX_TIME_RANGE_S = (6e8, 5e9)  # 1989 to 2128.
COMPACT_DATETIME_RANGE = (1.98e13, 2.1e13)  # yyyymmddhhmmss.
MAX_STEP_DAYS = 4e-4  # 35 s. As seconds, it would be 2,500 fixes per second.
MIN_STEP_S = 0.009  # Only an inertial system logs faster, and then moves under 1 m per step.
MAX_DAY_ROUNDING_S = 0.44  # Of a day number with five decimals.
MAX_TIME_CHARS = 100
EXPECTED_TIME = "give seconds, or a time like 2027-01-31T12:00:00Z"

_CLOCK = re.compile(
    r"T?(?<!\d)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d):(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?)"
    r"(?::(?P<millisecond>\d{3}))?(?![\d:])\s*(?:(?P<meridiem>[AP])M)?"
    r"\s*(?:Z|UTC|GMT|[A-Z]{1,3}T\b)?\s*"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=64)
def _parse_day_numbers(text: str) -> tuple[int, ...]:
    """Return the days since 1970 if `text` is day first, if month first, and if year first."""
    orders = [(True, False), (False, False), (False, True)]
    if re.match(r"\d{4}(\D|\d{4})", text):
        orders = orders[2:] * 3
    elif re.fullmatch(r"\d+\.\d+\.\d+", text):
        orders = orders[:1] * 3
    dates = (
        date_parser.parse(text, dayfirst=day, yearfirst=year, default=datetime(2000, 1, 1))
        for day, year in orders
    )
    return tuple(value.toordinal() - UNIX_EPOCH_DAY for value in dates)


class Calendar:
    """Counts days along a track's rows, from their dates or else from the clock's wrap-around."""

    def __init__(self) -> None:
        self._day = 0
        self._day_numbers: tuple[int, ...] = ()
        self._clock_s: float | None = None

    def to_seconds(self, clock_s: float, day_numbers: tuple[int, ...] = ()) -> float:
        """Return the time of the next row. `day_numbers` are the possible readings of its date.

        Raise ValueError if those disagree on the number of days since the previous date.
        """
        if day_numbers and self._day_numbers:
            steps = {new - old for new, old in zip(day_numbers, self._day_numbers, strict=True)}
            step = min(steps, key=abs)
            if len(steps) > 1 and abs(step) > 1:
                raise ValueError("the order of its day and month is ambiguous")
            self._day += step
        elif self._clock_s is not None:
            step = round((self._clock_s - clock_s) / DAY_S)
            self._day += step
            self._day_numbers = tuple(day + step for day in self._day_numbers)
        elif day_numbers:
            self._day = day_numbers[0]
        self._clock_s, self._day_numbers = clock_s, day_numbers or self._day_numbers
        return self._day * DAY_S + clock_s

    def parse_time(self, text: str, location: str) -> float:
        """Return the seconds of a time of day, with or without a date and a UTC offset."""
        with suppress(msgspec.ValidationError):
            value = msgspec.convert(text, datetime)
            return value.replace(tzinfo=value.tzinfo or timezone.utc).timestamp()
        if len(text) > MAX_TIME_CHARS or not (clock := _CLOCK.search(text)):
            cause = "has no hours:minutes:seconds" if ":" in text else "is not a time"
            raise InputError(f"{location}: {text[:MAX_TIME_CHARS]!r} {cause}; {EXPECTED_TIME}")
        hour = int(clock["hour"])
        if clock["meridiem"]:
            hour = hour % 12 + 12 * (clock["meridiem"] in "Pp")
        second = float(clock["second"].replace(",", ".")) + int(clock["millisecond"] or 0) / 1000
        zone_s = 3600 * int(clock["zone_hour"] or 0) + 60 * int(clock["zone_minute"] or 0)
        date_text = f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,_")
        try:
            day_numbers = _parse_day_numbers(date_text) if date_text else ()
            local_s = self.to_seconds(3600 * hour + 60 * int(clock["minute"]) + second, day_numbers)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{location}: time {text!r}: {error}; {EXPECTED_TIME}") from error
        return local_s + zone_s if clock["sign"] == "-" else local_s - zone_s


def _convert_hhmmss(values: Array) -> Array:
    seconds = values // 10_000 * 3600 + values // 100 % 100 * 60 + values % 100
    return np.asarray(np.unwrap(seconds, period=DAY_S))


def _is_hhmmss(points: Points, median_step: float) -> bool:
    """Return whether the times are hhmmss, which differs from seconds only when a minute ends."""
    values = points.time_s
    if not ((values >= 0) & (values < 240_000) & (values % 100 < 60)).all():
        return False
    is_crossing = np.diff(values // 100) != 0
    if is_crossing.all() or not is_crossing.any() or (values // 100 % 100 >= 60).any():
        return False
    as_seconds = np.abs(np.diff(values)[is_crossing])
    as_hhmmss = np.abs(np.diff(_convert_hhmmss(values))[is_crossing])
    if values[0] < 100 and (as_hhmmss > 2 * median_step).all():
        return False  # Seconds from the start, with a pause.
    # A pause in a count of seconds can look the same, but then the vehicle has moved on.
    distances_m = np.nan_to_num(points.compute_distances_m())
    step_m = np.median(distances_m)
    threshold_m = max(step_m / median_step, 1.0) * (as_seconds + as_hhmmss) / 2
    return bool(np.mean(distances_m[is_crossing] <= threshold_m) >= 0.5)


def _is_day_number(points: Points, median_step: float) -> bool:
    """Return whether the times are a spreadsheet's days, whose steps are too short for seconds."""
    if median_step >= MIN_STEP_S:
        return False
    step_m = np.median(np.nan_to_num(points.compute_distances_m()))
    return bool(median_step < MAX_STEP_DAYS or step_m > FASTEST_M_S * MIN_STEP_S)


def infer_seconds(points: Points) -> Array:
    """Return `points.time_s` in seconds, given numbers with no unit and no NaN."""
    values = points.time_s
    magnitude = float(np.median(values))
    for per_second in (1e3, 1e6, 1e9):
        if UNIX_TIME_RANGE_S[0] < magnitude / per_second < UNIX_TIME_RANGE_S[1]:
            return values / per_second
    if COMPACT_DATETIME_RANGE[0] < magnitude < COMPACT_DATETIME_RANGE[1]:
        return _convert_hhmmss(values % 1_000_000)
    steps = np.abs(np.diff(values))
    if not steps.any():
        return values
    median_step = float(np.median(steps[steps > 0]))
    if _is_day_number(points, median_step):
        seconds = values * DAY_S
        is_whole = np.abs(seconds - seconds.round()).max() < MAX_DAY_ROUNDING_S
        return seconds.round() if is_whole and median_step * DAY_S > 0.8 else seconds
    return _convert_hhmmss(values) if _is_hhmmss(points, median_step) else values

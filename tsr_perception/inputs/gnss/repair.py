"""Puts a track's points on one sound time axis, and reports each point that it drops."""

import logging
from pathlib import Path

import numpy as np

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.gnss.points import Points
from tsr_perception.inputs.gnss.times import DAY_S, EXPECTED_TIME
from tsr_perception.inputs.measurements import FASTEST_M_S

log = logging.getLogger(__name__)

MAX_STEP_S = 30.0  # A longer median step means that the times are not in seconds.
WEEK_ROLLOVER_S = 1024 * 7 * DAY_S  # GPS transmits its week number in 10 bits.
# A logger often starts with the last known position, from before the receiver was switched off.
MAX_STALE_POINTS, MIN_STALE_AGE_S = 3, 60.0
MIN_PAUSE_STEPS = 5
MIN_WRONG_DATE_S = 30 * DAY_S  # Any minority of points this far before the rest has a wrong date.
MAX_POSITION_ERROR_M = 20.0


def _correct_week_rollovers(points: Points, path: Path) -> None:
    time_s = points.time_s
    timed = time_s[~np.isnan(time_s)]
    if np.ptp(timed) < WEEK_ROLLOVER_S / 2:
        return
    offset_s = time_s - np.quantile(timed, 0.5, method="higher")
    shift_s = (offset_s / WEEK_ROLLOVER_S).round() * WEEK_ROLLOVER_S
    is_shifted = (shift_s != 0) & (np.abs(offset_s - shift_s) < DAY_S)
    time_s[is_shifted] -= shift_s[is_shifted]
    if count := is_shifted.sum():
        log.warning("%s: corrected the date of %d points by 1024 weeks", path, count)


def _fill_missing_times(points: Points, path: Path) -> Points:
    """Time each point by its distance between its timed neighbours, if those are close in time."""
    time_s = points.time_s
    if not (is_untimed := np.isnan(time_s)).any():
        return points
    timed, untimed = np.flatnonzero(~is_untimed), np.flatnonzero(is_untimed & points.has_position)
    interior = untimed[(timed[0] < untimed) & (untimed < timed[-1])]
    following = np.searchsorted(timed, interior)
    before, after = timed[following - 1], timed[following]
    # The millimetre spaces the points of a standing vehicle evenly.
    along_m = np.cumsum(np.append(0, np.nan_to_num(points.compute_distances_m()) + 0.001))
    fraction = (along_m[interior] - along_m[before]) / (along_m[after] - along_m[before])
    span_s = time_s[after] - time_s[before]
    is_bracketed = np.abs(span_s) <= MAX_STEP_S
    time_s[interior[is_bracketed]] = (time_s[before] + fraction * span_s)[is_bracketed]
    if count := len(untimed) - is_bracketed.sum():
        log.warning("%s: dropped %d points that have no time", path, count)
    return points.select(~np.isnan(time_s))


def _sort_and_deduplicate(points: Points) -> Points:
    steps_s = np.diff(points.time_s)
    if (steps_s < 0).any():
        # Points of one second keep their order of travel, also in a file with the newest first.
        direction = -1 if np.count_nonzero(steps_s < 0) > np.count_nonzero(steps_s > 0) else 1
        order = np.argsort(points.time_s[::direction], kind="stable")
        for column in points:
            column[:] = column[::direction][order]
    is_new = np.diff(points.time_s) != 0
    for column in (points.latitude, points.longitude):
        is_new |= np.diff(np.nan_to_num(column)) != 0
    return points.select(np.append(True, is_new))


def _drop_stale_start(points: Points, path: Path) -> Points:
    """Drop old points before the drive, which would otherwise be aligned with the first frame."""
    steps_s, fix_counts = np.diff(points.time_s), np.cumsum(points.has_position)
    breaks = np.flatnonzero(steps_s > MIN_STALE_AGE_S)
    # Two consecutive points must follow, so that a sparse track is not mistaken for stale points.
    breaks = breaks[~np.isin(breaks + 1, np.append(breaks, len(steps_s)))]
    is_stale = (fix_counts[breaks] <= MAX_STALE_POINTS) | (steps_s[breaks] > MIN_WRONG_DATE_S)
    breaks = breaks[is_stale & (2 * fix_counts[breaks] < fix_counts[-1])]
    if not breaks.size:
        return points
    start = breaks[-1] + 1
    log.warning(
        "%s: dropped %d stale points from %.0f s or more before the rest; "
        "--gnss-offset counts from the first remaining point",
        *(path, start, steps_s[start - 1]),
    )
    return Points(*(column[start:] for column in points))


def _report_early_pause(points: Points, path: Path) -> None:
    """Warn of a first point that may be stale, but may as well precede a short standstill."""
    steps_s = np.diff(points.time_s[: 10 * MAX_STALE_POINTS])
    if len(steps_s) > MAX_STALE_POINTS:
        index = int(steps_s[:MAX_STALE_POINTS].argmax())
        if steps_s[index] > MIN_PAUSE_STEPS * max(float(np.median(steps_s)), 1.0):
            log.warning(
                "%s pauses for %.0f s after point %d; if the footage starts after that pause, "
                "subtract %.1f from --gnss-offset",
                *(path, steps_s[index], index + 1, points.time_s[index + 1]),
            )


def _spread_equal_times(points: Points, path: Path) -> None:
    """Space the points that share a time evenly, as when a 5 Hz logger writes whole seconds."""
    time_s = points.time_s
    if np.diff(time_s).all():
        return
    starts = np.flatnonzero(np.append(True, np.diff(time_s) > 0))
    counts = np.diff(starts, append=len(time_s))
    resolution_s = float(np.median(np.diff(time_s[starts]))) if len(starts) > 1 else np.inf
    if resolution_s > 1.001 and np.median(counts) > 1:
        raise InputError(
            f"{path}: {np.median(counts):.0f} points share each time, so the times are rounded; "
            "save them with seconds, or with all their decimals"
        )
    divisors = counts.copy()
    if len(counts) > 2:  # The first and the last second are usually incomplete.
        divisors[[0, -1]] = np.maximum(counts[[0, -1]], counts[[1, -2]])
    spans_s = np.minimum(np.diff(time_s[starts], append=np.inf), min(resolution_s, 1.0))
    starts[0] -= divisors[0] - counts[0]
    ranks = np.arange(len(time_s)) - np.repeat(starts, counts)
    time_s += ranks * np.repeat(spans_s / divisors, counts)


def _check_time_unit(points: Points, path: Path) -> None:
    steps_s = np.diff(points.time_s)
    if not steps_s.size:
        return
    if (median_step_s := np.median(steps_s)) > MAX_STEP_S:
        raise InputError(
            f"{path}: its points are {median_step_s:g} s apart, and at most {MAX_STEP_S:g} s can "
            f"be interpolated; {EXPECTED_TIME}, or name the unit, as in time_ms"
        )
    speeds_m_s = points.compute_distances_m() / np.maximum(steps_s, 1e-6)
    if np.count_nonzero(speeds_m_s > FASTEST_M_S) > max(len(steps_s) / 2, MAX_STALE_POINTS):
        raise InputError(
            f"{path}: its points move at {np.nanmedian(speeds_m_s):.0f} m/s, so the times are not "
            f"seconds or the positions not decimal degrees; {EXPECTED_TIME}"
        )


def _drop_stale_positions(points: Points, path: Path) -> None:
    """Turn the first few positions into gaps if the vehicle cannot have driven on from them."""
    indices = np.flatnonzero(points.has_position)[: 2 * MAX_STALE_POINTS + 2]
    first = points.select(indices)
    reach_m = FASTEST_M_S * np.diff(first.time_s) + MAX_POSITION_ERROR_M
    jumps = np.flatnonzero(first.compute_distances_m() > reach_m)
    if jumps.size and (count := jumps[-1] + 1) <= min(MAX_STALE_POINTS, len(indices) / 2 - 1):
        points.latitude[indices[:count]] = points.speed_m_s[indices[:count]] = np.nan
        log.warning("%s: dropped the first %d positions, which are far from the rest", path, count)


def _drop_impossible_speeds(points: Points, path: Path) -> None:
    is_impossible = np.abs(points.speed_m_s) > FASTEST_M_S
    if count := is_impossible.sum():
        message = "%s: ignored %d speeds over %g m/s; if they are km/h, name the column speed_kph"
        log.warning(message, path, count, FASTEST_M_S)
        points.speed_m_s[is_impossible] = np.nan


def repair_points(points: Points, path: Path) -> Points:
    """Return the points in order of time, in seconds from the first. `points` is overwritten."""
    if not points.has_position.any():
        raise InputError(f"{path} has no track point with a position; give a recorded track")
    if np.isnan(points.time_s[points.has_position]).all():
        raise InputError(f"{path} has no time for any position; give a recorded track")
    _correct_week_rollovers(points, path)
    points = _drop_stale_start(_sort_and_deduplicate(_fill_missing_times(points, path)), path)
    points.time_s[:] -= points.time_s[0]
    _spread_equal_times(points, path)
    points.time_s[:] = (points.time_s - points.time_s[0]).round(6)
    _check_time_unit(points, path)
    _report_early_pause(points, path)
    _drop_stale_positions(points, path)
    _drop_impossible_speeds(points, path)
    return points

"""Reads a link's schedule from a profile's name or a trace file."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path

from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.edge.link_sim.conditions import PROFILES, Condition, Schedule, steady

LARGEST_TRACE_BYTES = 16_000_000
HANDOVER_S = 0.05  # Assumed: a drive test's rows are too far apart to show it.
SHORTEST_TRIP_S = 1e-4
# The names that Android gives its radio modes. Slower ones cannot carry a crop in time.
RADIO_MODES = {
    **dict.fromkeys(("5g", "nr"), "public-5g"),
    **dict.fromkeys(("4g", "lte"), "4g"),
    **dict.fromkeys(("3g", "umts", "hspa", "hspa+", "hsdpa", "hsupa"), "3g"),
    **dict.fromkeys(("2g", "edge", "gprs", "gsm", "none"), "none"),
}
MISSING = ("", "-")

Changes = Iterator[tuple[float, Condition]]


def _round_trip(cell: str, where: str) -> float:
    if (seconds := tables.parse_number(cell, where) / 1000) < 0:
        raise InputError(f"{where}: a delay cannot be negative")
    return max(seconds, SHORTEST_TRIP_S)


def _one_of(names: list[str], cell: str, where: str) -> str:
    if cell.lower() not in names:
        raise InputError(f"{where}: {cell!r} is not one of {', '.join(names)}")
    return cell.lower()


def _scripted(rows: tables.Records) -> Changes:
    for where, row in rows:
        name = _one_of(list(PROFILES), row["network"], where)
        yield tables.parse_number(row["seconds"], where), PROFILES[name]


def _messages(rows: tables.Records) -> Changes:
    for where, row in rows:
        trip = _round_trip(row["delay(ms)"], where)
        sent = tables.parse_number(row["pub_time(ms)"], where) / 1000
        yield sent, PROFILES["5g"]._replace(median_s=trip, p95_s=trip)


def _drive_test(rows: tables.Records) -> Changes:
    network, latest = "", -math.inf
    for where, row in rows:
        try:
            moment = datetime.strptime(row["timestamp"], "%Y.%m.%d_%H.%M.%S")
        except ValueError as error:
            raise InputError(f"{where}: write the Timestamp like 2019.12.16_12.27.05") from error
        seconds = moment.replace(tzinfo=timezone.utc).timestamp()
        if 0 <= latest - seconds < 1:  # Several rows share a second.
            seconds = latest
        if row["networkmode"] in MISSING:
            continue
        before, network = (
            network,
            RADIO_MODES[_one_of(list(RADIO_MODES), row["networkmode"], where)],
        )
        if before and before != network:
            yield seconds, PROFILES["none"]
            seconds += HANDOVER_S
        condition, latest = PROFILES[network], seconds
        if row.get("pingavg", "") not in MISSING:
            trip = _round_trip(row["pingavg"], where)
            jitter = condition.p95_s / condition.median_s
            condition = condition._replace(median_s=trip, p95_s=trip * jitter)
        yield seconds, condition


READERS: dict[tables.Columns, Callable[[tables.Records], Changes]] = {
    ("seconds", "network"): _scripted,
    ("pub_time(ms)", "delay(ms)"): _messages,
    ("Timestamp", "NetworkMode"): _drive_test,
}


def read_trace(path: Path) -> Schedule:
    if path.stat().st_size > LARGEST_TRACE_BYTES:
        raise InputError(f"{path} is over {LARGEST_TRACE_BYTES // 10**6} MB; cut the trace shorter")
    columns, rows = tables.find_records(path, list(READERS))
    changes = list(READERS[columns](rows))
    if not changes:
        raise InputError(f"{path} has no rows below its header")
    times, conditions = zip(*changes, strict=True)
    if list(times) != sorted(times):
        raise InputError(f"{path}: its times go backwards; sort the rows")
    if READERS[columns] is _scripted:  # Its last row holds for good.
        return Schedule([0.0, *(max(0.0, time) for time in times[1:])], conditions, math.inf)
    starts = [time - times[0] for time in times]
    return Schedule(starts, conditions, starts[-1] * (1 + 1 / len(starts)) or math.inf)


def read_schedule(link: str) -> Schedule:
    if link.lower() in PROFILES:
        return steady(PROFILES[link.lower()])
    if not (path := Path(link).expanduser()).is_file():
        raise InputError(f"link is {link}; give {', '.join(PROFILES)} or a trace file")
    return read_trace(path)

"""The content of `~/speed_cap`, and its derivation for bags that lack it."""

import math
from types import SimpleNamespace

import pytest

from tsr_perception.advise.modes import NOMINAL
from tsr_perception.limit.cap import SpeedCap
from tsr_perception.limit.law import Limit
from tsr_perception.relay.report import CapReport
from tsr_perception.results import LimitAhead, Position
from tsr_perception.status import Status
from tsr_perception.topics import contents
from tsr_perception.topics.speed_cap import CapMigration, build_cap_fields, parse_cap_message

UNKNOWN_LIMIT = Limit(None, "lost frames")


def test_status_reaches_the_relay_unchanged():
    cap, ahead = SpeedCap(60, "limited", "a sign", "sign"), LimitAhead("limited", 30, 80.0)
    status = Status(NOMINAL, UNKNOWN_LIMIT, cap, ahead, Position(50, 10, 90, 5, 1), speed_m_s=-5)
    message = SimpleNamespace(**build_cap_fields(None, CapReport.from_status(status, 7)))
    expected = CapReport("limited", 60, "a sign", "sign", "nominal", 18, True, 30, 80, 7)
    assert parse_cap_message(message) == expected


@pytest.mark.parametrize("ahead_fields", [{}, {"ahead_speed_limit_kph": 30}])
def test_absent_values_are_parsed_as_none(ahead_fields):
    fields = build_cap_fields(None, CapReport.from_status(Status(NOMINAL, UNKNOWN_LIMIT)))
    assert fields["speed_cap_kph"] == -1
    assert math.isnan(fields["speed_m_s"])
    report = parse_cap_message(SimpleNamespace(**fields | ahead_fields))
    assert (report.cap_kph, report.rise, report.speed_kph, report.ahead_kph) == (None,) * 4


def make_limit(kph, source="sign", condition=None):
    return Limit(kph, "", source, condition)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ([UNKNOWN_LIMIT], ("unknown", None)),
        ([make_limit(60), make_limit(80)], ("limited", 80)),
        ([make_limit(60), make_limit(None, "rule")], ("unlimited", None)),
        ([make_limit(60), UNKNOWN_LIMIT, make_limit(130, "map")], ("limited", 60)),
        ([make_limit(60), make_limit(120, "map"), make_limit(130, "map")], ("limited", 60)),
        ([make_limit(60), make_limit(50, "map")], ("limited", 50)),
        ([UNKNOWN_LIMIT, make_limit(50, "map"), make_limit(100, "map")], ("limited", 100)),
        ([make_limit(60), make_limit(80, condition="wet")], ("limited", 60)),
        ([make_limit(None, "rule"), make_limit(80, condition="wet")], ("limited", 80)),
        ([make_limit(80, condition="wet")], ("unknown", 80)),
    ],
)
def test_derived_cap_follows_only_rises_with_evidence(limits, expected):
    migration = CapMigration()
    for limit in limits:
        migration.add_limit(SimpleNamespace(**contents.speed_limit(None, limit)))
    assert migration.get_report("nominal")[:2] == expected

"""The report's route and timeline, and the overlay's status line."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.maps import degrees, make_map
from tsr_perception import FrameResult, RawFrame
from tsr_perception.report import roads
from tsr_perception.report.overlay import status_text
from tsr_perception.report.page import render
from tsr_perception.report.summary import Summary
from tsr_perception.results import Disagreement, Position
from tsr_perception.roadmap.storage import open_map

FRAME = RawFrame.from_bgr(np.zeros((32, 32, 3), np.uint8))
RESULT = FrameResult(
    frame=0, source="", stamp=0, latency_ms=1, mode="nominal", mode_reason="", signs=[]
)
LIMIT_50 = {"speed_limit_kph": 50, "speed_cap_kph": 50, "speed_cap_state": "limited"}


def summarise(fields_by_second):
    """Return the summary of a drive east at 10 m/s, with one result a second."""
    summary = Summary()
    for second, fields in enumerate(fields_by_second):
        position = Position(*degrees(10 * second), 90, 10, None)
        summary.add(FRAME, replace(RESULT, frame=second, stamp=second, position=position, **fields))
    return summary


@pytest.fixture
def roadmap(tmp_path):
    """The driven road, a crossing road, a parallel one 150 m north, and one 30 km away."""
    lines = [0, 100, 200], [100 - 50j, 100, 100 + 50j], [150j, 200 + 150j], [30_000, 30_100]
    roadmap = open_map(make_map(tmp_path, [(line, {}) for line in lines]))
    yield roadmap
    roadmap.close()


def parse_roads(drawing):
    return [
        [tuple(map(float, point.split(","))) for point in path.split()]
        for path in drawing["roads"].split("M")[1:]
    ]


def test_nearby_roads_are_drawn_to_the_scale_of_the_route(roadmap):
    drawing = summarise([LIMIT_50] * 21).route.make_drawing(roadmap)
    driven, crossing, _ = parse_roads(drawing)
    ((_, route),) = drawing["stretches"]
    assert np.array([driven[0], driven[-1]]) == pytest.approx(np.array(route)[[0, -1]], abs=0.3)
    assert np.array(crossing) == pytest.approx(np.array([(500, y) for y in (450, 250, 50)]), abs=1)


def test_the_nearest_roads_are_kept_when_there_are_too_many(roadmap, monkeypatch):
    monkeypatch.setattr(roads, "MAX_ROAD_COUNT", 2)
    paths = parse_roads(summarise([LIMIT_50] * 21).route.make_drawing(roadmap))
    assert [len(path) for path in paths] == [3, 3]


def test_limits_and_disagreements_have_different_marks(roadmap):
    disagreement = Disagreement("missing", *degrees(30), None, None, "stop", None)
    page = render(summarise([LIMIT_50] * 21), "", "", roadmap)
    legend = re.search('id="route-legend">(.*)', page)[1]
    assert ("red rings" in legend, "disagreement" in legend) == (True, False)
    assert page.index('class="roads"') < page.index("<polyline")
    page = render(summarise([LIMIT_50] * 20 + [{"disagreements": [disagreement]}]), "", "", roadmap)
    assert re.findall(r'class="(limit|disagreement)".*?>(\w+)</text>', page) == [
        ("limit", "50"),
        ("disagreement", "D1"),
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "limit unknown | nominal"),
        (LIMIT_50, "limit 50 | nominal"),
        ({"limit_state": "unlimited", "speed_cap_state": "unlimited"}, "limit none | nominal"),
        ({"speed_cap_kph": 30, "speed_cap_state": "limited"}, "limit unknown, cap 30 | nominal"),
        ({"speed_cap_state": "unlimited"}, "limit unknown, cap none | nominal"),
        (
            {**LIMIT_50, "speed_limit_kph": 80, "limit_condition": "wet"},
            "limit 80 wet, cap 50 | nominal",
        ),
    ],
)
def test_the_overlay_shows_the_cap_only_where_it_differs(fields, expected):
    assert status_text(replace(RESULT, **fields)) == expected


def test_the_timeline_shows_the_cap_only_where_it_differs():
    assert 'class="cap"' not in render(summarise([LIMIT_50] * 11), "", "")
    capped = {"speed_cap_kph": 30, "speed_cap_state": "limited", "speed_cap_reason": "a <b>"}
    page = render(summarise([LIMIT_50] * 4 + [capped] * 2 + [LIMIT_50] * 5), "", "")
    assert re.findall('class="cap" title="(.*?)" style="(.*?)"', page) == [
        ("cap 30, 4.0 s to 6.0 s: a &lt;b&gt;", "left:40.0%;width:20.0%;height:40.0%")
    ]

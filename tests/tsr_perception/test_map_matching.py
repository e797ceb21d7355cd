import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.maps import degrees, make_map, straight
from tests.support.roads import changes
from tsr_perception import Fix, Speed
from tsr_perception.common import geodesy
from tsr_perception.ego.motion import EgoMotion
from tsr_perception.roadmap.graph import RoadGraph
from tsr_perception.roadmap.matching import MapMatcher
from tsr_perception.roadmap.storage import open_map

ERRORS = st.builds(cmath.rect, st.floats(0, 7), st.floats(0, 2 * math.pi))
SEEDS = st.integers(0, 99)


def matched_limits(roadmap, corners, error=0j, seed=0, jitter_m=0.5):
    """Of a drive at 15 m/s along a polyline, with a fix each second."""
    matcher, ego = MapMatcher(RoadGraph(open_map(roadmap))), EgoMotion()
    along, rng = np.cumsum([0, *np.abs(np.diff(corners))]), np.random.default_rng(seed)
    for tick, metres in enumerate(np.arange(0, along[-1], 3)):
        ego.add_speed(Speed(tick / 5, 15))
        place = np.interp(metres, along, corners) + error + complex(*rng.normal(0, jitter_m, 2))
        if tick % 5 == 0:
            matcher.update(ego.add_fix(Fix(tick / 5, *degrees(place))))
        if found := matcher.place(ego.get_pose(tick / 5).since_fix_m):
            yield found.segment.limit.kph


@pytest.fixture(scope="module")
def junctions(tmp_path_factory):
    others = [
        ([100 - 200j, 100 + 200j], {"maxspeed": 30, "bridge": "yes"}),
        ([200 + 10j, 500 + 10j], {"maxspeed": 50}),
        ([600, 750 - 15j, 800 - 60j, 800 - 300j], {"maxspeed": 60, "highway": "primary_link"}),
        ([900, 900 + 300j], {"maxspeed": 20, "highway": "residential"}),
    ]
    ways = [([-200, 600, 900, 1200], {"maxspeed": 100}), *others]
    return make_map(tmp_path_factory.mktemp("map"), ways)


@settings(max_examples=25)
@given(ERRORS, SEEDS)
def test_no_bridge_parallel_road_or_slip_road_lends_its_limit(junctions, error, seed):
    assert changes(matched_limits(junctions, [0j, 1100], error, seed)) == [100]


@settings(max_examples=15)
@given(ERRORS, SEEDS)
def test_a_slip_road_or_a_turn_that_is_taken_is_followed(junctions, error, seed):
    leaving, turning = [400, 600, 750 - 15j, 800 - 60j, 800 - 200j], [700, 900, 900 + 200j]
    assert changes(matched_limits(junctions, [0j, *leaving], error, seed)) == [100, 60]
    assert changes(matched_limits(junctions, [0j, *turning], error, seed)) == [100, 20]


def test_a_receiver_that_jumps_about_is_still_matched(junctions):
    found = list(matched_limits(junctions, [0j, 1100], jitter_m=3))
    assert found.count(100) > 0.95 * 1100 / 3


def test_the_heading_chooses_the_direction_and_a_u_turn_is_recovered_from(tmp_path):
    roadmap = make_map(tmp_path, straight((0, {"maxspeed:forward": 70, "maxspeed:backward": 50})))
    assert changes(matched_limits(roadmap, [100, 400 + 0j, 400 + 6j, 100 + 6j])) == [70, 50]


def test_an_unmapped_road_borrows_nothing_from_one_that_it_crosses(junctions):
    assert list(matched_limits(junctions, [1050 - 200j, 1050 + 200j])) == []


@given(st.floats(-80, 80), st.floats(-180, 180), st.complex_numbers(max_magnitude=5000))
def test_an_offset_is_undone_by_moving(latitude, longitude, by):
    origin = complex(longitude, latitude)
    assert geodesy.offset(origin, geodesy.moved(origin, by)) == pytest.approx(by, abs=1e-6)


def test_distances_and_headings_are_the_ellipsoids():
    assert geodesy.metres_a_degree(45) == pytest.approx((78_847, 111_132), abs=1)
    assert [geodesy.heading_deg(x) for x in (1j, 1, -1j, -1)] == [0, 90, 180, 270]
    assert geodesy.direction_of(90) == pytest.approx(1)

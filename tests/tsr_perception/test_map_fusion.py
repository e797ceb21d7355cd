"""The camera against the map, and against earlier drives."""

import json
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.maps import ORIGIN, degrees, make_map, receiver, straight
from tests.support.roads import Post, changes, drive
from tsr_perception import Fix, Speed
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.storage import open_map
from tsr_perception.track.verdicts import CONTRADICTED


def run(roadmap, posts, sensors=None, metres=420):
    moments = drive(posts, 14, 10, metres / 14, map=roadmap, sensors=sensors or receiver())
    return [moment.result for moment in moments]


def limits(results):
    """From the second fix on, which gives the first match."""
    return changes(result.speed_limit_kph for result in results[10:])


def kinds(results):
    return [found.kind for result in results for found in result.disagreements]


def modes(results):
    return {result.mode for result in results}


@pytest.fixture
def road(tmp_path):
    return make_map(tmp_path, straight((-100, 50), (200, 30)))


@pytest.mark.parametrize("looks", ["clear", "unsure", "stickered", "forged"])
@pytest.mark.parametrize("at_m", [175, 200, 225])
def test_the_maps_limit_raises_no_alarm_however_doubtfully_it_is_read(road, looks, at_m):
    results = run(road, [Post("30", at_m, looks=looks)])
    assert (limits(results)[-1], results[-1].limit_source) == (30, "sign+map")
    assert (kinds(results), modes(results)) == ([], {"nominal"})
    assert set(limits(results)) == {50, 30}


def test_a_higher_sign_is_suspect_and_reported_with_its_place_and_crop(road):
    results = run(road, [Post("80", 200)])
    assert limits(results) == [50, 30]
    signs = {(x.verdict, x.reason) for result in results for x in result.signs}
    assert {x for x in signs if x[0] != "pending"} == {CONTRADICTED}
    (found,) = (x for result in results for x in result.disagreements)
    assert (found.kind, found.camera, found.map) == ("higher", "speed_limit_80", "speed_limit_30")
    assert (found.latitude, found.longitude) == pytest.approx(degrees(200), abs=1e-4)
    assert found.crop.startswith(b"\xff\xd8")


def test_a_sign_forged_as_the_limit_before_it_is_caught_too_and_stays_out_in_a_tunnel(road):
    results = run(road, [Post("50", 200)], receiver(works=lambda metres: metres < 300))
    assert (limits(results), kinds(results)) == ([50, 30, None], ["higher"])


def test_road_works_lower_the_limit_until_their_end(road):
    results = run(road, [Post("20", 280), Post("end_all_restrictions", 380)])
    assert (limits(results), kinds(results)) == ([50, 30, 20, 30], ["unsigned", "lower"])
    assert results[240].limit_source == "sign"


def test_doubtful_road_works_give_unknown_and_not_the_maps_higher_limit(road):
    results = run(road, [Post("30", 200), Post("20", 280, looks="unsure")])
    assert (limits(results), kinds(results)) == ([50, 30, None], ["lower"])


def test_a_hidden_sign_leaves_no_stale_limit_even_when_the_fix_is_lost(road):
    results = run(road, [Post("50", 60)], receiver(works=lambda metres: metres < 300))
    assert (limits(results), kinds(results)) == ([50, 30, None], ["unsigned"])
    assert changes(x.limit_source for x in results) == [None, "map", "sign+map", "map", None]
    assert "too old" in results[-1].map_reason
    assert results[-1].position is None


def test_the_limit_ahead_comes_with_its_distance(road):
    ahead = run(road, [], metres=101)[-1].limit_ahead
    assert (ahead.state, ahead.speed_limit_kph) == ("limited", 30)
    assert ahead.distance_m == pytest.approx(100, abs=3)


def test_a_brief_rise_needs_a_sign_and_a_brief_fall_does_not(tmp_path):
    roadmap = make_map(tmp_path, straight((-100, 50), (100, 70), (200, 50), (300, 30), (360, 50)))
    assert limits(run(roadmap, [])) == [50, 30, 50]
    assert limits(run(roadmap, [Post("70", 100)])) == [50, 70, 50, 30, 50]


@pytest.mark.parametrize(
    ("tags", "sign", "wanted"),
    [
        ({"maxspeed": "30 mph"}, "30", (48, "limited", "sign+map", None)),
        ({"maxspeed": "none"}, "motorway", (None, "unlimited", "sign+map", None)),
        ({"maxspeed": "signals"}, "80", (80, "limited", "sign", None)),
        ({}, "80", (80, "limited", "sign", None)),
        (
            {"maxspeed": 120, "maxspeed:conditional": "80 @ wet"},
            "120",
            (80, "limited", "sign+map", "wet"),
        ),
    ],
)
def test_each_kind_of_map_limit_meets_its_sign(tmp_path, tags, sign, wanted):
    results = run(make_map(tmp_path, straight((-100, tags))), [Post(sign, 60)], metres=140)
    last = results[-1]
    assert (
        last.speed_limit_kph,
        last.limit_state,
        last.limit_source,
        last.limit_condition,
    ) == wanted
    assert (kinds(results), modes(results)) == ([], {"nominal"})


@pytest.mark.parametrize(
    ("fix", "cause"),
    [
        (lambda time, metres: Fix(time, *degrees(metres), 40), "only good to 40 m"),
        (lambda time, metres: Fix(time, *degrees(metres + 300 * (metres > 100))), "contradict"),
        (lambda time, metres: Fix(time, *degrees(min(metres, 100))), "contradict"),
        (lambda time, metres: Fix(time + 1000, *degrees(metres)), "ahead of the camera"),
        (lambda time, metres: Fix(time, *degrees(metres + 60j)), "no road"),
        (lambda time, metres: Fix(time, *degrees(metres + 9000j)), "outside the map"),
    ],
)
def test_a_doubtful_position_means_no_map(road, fix, cause):
    def sensors(time, metres, speed):
        return [Speed(time, speed), *[fix(time, metres)] * (time % 1 == 0)]

    last = run(road, [Post("80", 195)], sensors, metres=220)[-1]
    assert (last.speed_limit_kph, last.limit_source, cause in last.map_reason) == (80, "sign", True)


NUMBERS = st.sampled_from([30, 50, 70, 100])


@settings(max_examples=15)
@given(st.lists(st.tuples(NUMBERS, st.none() | NUMBERS), min_size=3, max_size=3), st.booleans())
def test_no_signs_take_the_limit_above_the_maps(tmp_path_factory, stretches, has_speed):
    starts = (-100, 100, 200)
    ways = straight(*zip(starts, (kph for kph, _ in stretches), strict=True))
    posts = [Post(str(x), at) for at, (_, x) in zip(starts, stretches, strict=True) if x]
    roadmap = make_map(tmp_path_factory.mktemp("map"), ways)
    for result in run(roadmap, posts, receiver(has_speed=has_speed), 300)[10:]:
        mapped = stretches[result.position.way - 1][0]
        assert result.speed_limit_kph <= mapped


FIRST_DAY = [Post("30", 100), Post("stop", 200), Post("parking", 300)]


def remembered(folder, *days, sources=()):
    for number, posts in enumerate(days):
        lines = "".join(f"{result.to_json()}\n" for result in run("", posts))
        (folder / f"{number}.jsonl").write_text(lines)
    build_map([*sources, *sorted(folder.glob("*.jsonl"))], folder / "memory.db")
    return folder / "memory.db"


@pytest.mark.parametrize(
    ("later", "found", "kph"),
    [
        (FIRST_DAY, [], 30),
        ([FIRST_DAY[0], Post("stop", 200, looks="unsure")], [], 30),
        ([Post("80", 100), *FIRST_DAY[1:]], [("changed", "speed_limit_30")], 30),
        (FIRST_DAY[1:], [("missing", "speed_limit_30")], 30),
        ([FIRST_DAY[0], Post("priority_road", 200)], [("changed", "stop")], 30),
        (FIRST_DAY[:1], [("missing", "stop")], 30),
    ],
)
def test_a_later_drive_notices_what_changed(tmp_path, later, found, kph):
    results = run(remembered(tmp_path, FIRST_DAY), later, receiver(lambda metres: metres + 6 + 4j))
    assert [(x.kind, x.map) for result in results for x in result.disagreements] == found
    assert limits(results) == [None, kph]


@pytest.mark.parametrize("place", [lambda metres: 400 - metres, lambda metres: metres + 30j])
def test_signs_of_the_other_direction_or_another_road_are_not_expected(tmp_path, place):
    assert kinds(run(remembered(tmp_path, FIRST_DAY), [], receiver(place))) == []


def test_a_newer_drive_corrects_an_older_one_and_the_roads(tmp_path, road):
    second = [Post("70", 100)]
    results = run(remembered(tmp_path, FIRST_DAY, second, sources=[road]), second, metres=190)
    assert (limits(results), kinds(results), modes(results)) == ([50, 70], [], {"nominal"})
    assert kinds(run(tmp_path / "memory.db", second)) == ["unsigned"]  # No stop is missed.


def test_a_stop_sign_of_openstreetmap_is_missed_only_from_its_front(tmp_path):
    ways = [([-100, 200, 500], {"maxspeed": 50})]
    roadmap = make_map(tmp_path, ways, {200: {"highway": "stop", "direction": "forward"}})
    assert kinds(run(roadmap, [])) == ["missing"]
    assert kinds(run(roadmap, [Post("stop", 195)])) == []
    assert kinds(run(roadmap, [], receiver(lambda metres: 400 - metres))) == []


def build_memory(directory, *drives):
    """Return the remembered labels with their conditions. `drives`: each its JSON lines."""
    for index, lines in enumerate(drives):
        (directory / f"{index}.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
    build_map(sorted(directory.glob("*.jsonl")), directory / "memory.db")
    with closing(open_map(directory / "memory.db")) as roadmap:
        return {(x.label, x.condition) for x in roadmap.signs_near(ORIGIN, 1000).values()}


def record_lines(posts):
    return [json.loads(result.to_json()) for result in run("", posts)]


@pytest.mark.parametrize("has_plates_field", [True, False])
def test_sign_is_remembered_with_its_condition_unless_it_is_for_lorries(tmp_path, has_plates_field):
    for_lorries, when_wet = Post("60", 100), Post("80", 200)
    lines = record_lines(
        [for_lorries, for_lorries.plate("vehicles"), when_wet, when_wet.plate("wet")]
    )
    for sign in (sign for line in lines for sign in line["passed"] if not has_plates_field):
        del sign["plates"]
    assert build_memory(tmp_path, lines) == {("speed_limit_80", "wet")}
    last = run(tmp_path / "memory.db", [])[-1]
    assert (last.speed_limit_kph, last.limit_condition) == (80, "wet")


def test_drive_that_saw_nothing_erases_nothing(tmp_path):
    first = record_lines(FIRST_DAY)
    assert len(build_memory(tmp_path, first, record_lines([]))) == len(FIRST_DAY)


@pytest.mark.parametrize(
    "break_lines",
    [
        lambda lines: [x | {"mode_cause": "camera_blank" * (x["stamp"] > 17)} for x in lines],
        lambda lines: [x for x in lines if not 11 < x["stamp"] < 14.2],
    ],
    ids=["camera fault reported late", "lost frames"],
)
def test_sign_that_a_faulty_camera_missed_is_kept(tmp_path, break_lines):
    first, second = record_lines(FIRST_DAY[:2]), record_lines(FIRST_DAY[:1])
    assert ("stop", None) in build_memory(tmp_path, first, break_lines(second))
    assert ("stop", None) not in build_memory(tmp_path, first, second)


def test_sign_that_the_bundle_cannot_read_is_not_missed(tmp_path):
    ways = [([-100, 200, 500], {"maxspeed": 50})]
    for kph, expected in ((25, []), (30, ["missing"])):
        tags = {"traffic_sign": "maxspeed", "maxspeed": kph, "direction": "forward"}
        roadmap = make_map(tmp_path, ways, {200: tags})
        assert kinds(run(roadmap, [])) == expected


def follow_polyline(*corners):
    distances_m = np.cumsum([0, *np.abs(np.diff(corners))])
    return receiver(lambda metres: complex(np.interp(metres, distances_m, corners)))


@pytest.mark.parametrize(
    ("ways", "corners", "expected"),
    [
        ([[-100, 200, 600], [200, 200 + 400j]], [0j, 200, 200 + 400j], (100, "turn")),
        ([[-100, 200], [200 - 400j, 200, 200 + 400j]], [0j, 200, 200 + 400j], (100, "turn")),
        (
            [[-100, 200], [200, 230 + 15j, 245 + 45j, 245 + 400j]],
            [0j, 200, 230 + 15j, 245 + 45j, 245 + 400j],
            (60, "first_map"),
        ),
        ([[-100, 200], [200, 600], [200, 200 + 400j]], [0j, 600], (60, "first_map")),
        ([[-100, 600]], [0j, 200, 200 + 5j, -100 + 5j], (100, "turn")),
    ],
    ids=["side road", "end of the road", "bend", "straight on", "U-turn"],
)
def test_only_a_turn_ends_road_works(tmp_path, ways, corners, expected):
    roadmap = make_map(tmp_path, [(points, {"maxspeed": 100}) for points in ways])
    last = run(roadmap, [Post("60", 80)], follow_polyline(*corners))[-1]
    assert (last.speed_cap_kph, last.speed_cap_rise) == expected


@pytest.mark.parametrize("jump_end_m", [215, 230, 245])
def test_jump_to_a_connected_parallel_road_and_back_is_no_turn(tmp_path, jump_end_m):
    ways = [[-100, 140, 220, 900], [140, 140 + 22j, 220 + 22j, 220]]
    roadmap = make_map(tmp_path, [(points, {"maxspeed": 100}) for points in ways])
    sensors = receiver(lambda metres: metres + 22j * (150 < metres < jump_end_m))
    assert run(roadmap, [Post("60", 80)], sensors)[-1].speed_cap_kph == 60


@pytest.mark.parametrize("other_limit", [10, "none"])
def test_jump_to_an_unconnected_road_changes_no_cap(tmp_path, other_limit):
    ways = [([-100, 900], {"maxspeed": 30}), ([-100 + 22j, 900 + 22j], {"maxspeed": other_limit})]
    sensors = receiver(lambda metres: metres + 22j * (150 < metres < 195))
    results = run(make_map(tmp_path, ways), [], sensors)
    assert {result.speed_cap_kph for result in results[10:]} == {30}
    assert results[-1].speed_limit_kph == 30


@pytest.mark.parametrize(("name", "expected_caps"), [("70", [50, 70]), ("100", [50])])
def test_unconnected_road_keeps_a_higher_sign_from_raising_the_cap(tmp_path, name, expected_caps):
    ways = [([-100, 150], {"maxspeed": 50}), ([155, 900], {"maxspeed": 70})]
    results = run(make_map(tmp_path, ways), [Post(name, 260)], metres=350)
    assert "not connected" in results[-1].map_reason
    assert changes(result.speed_cap_kph for result in results[10:]) == expected_caps


def test_reversing_over_a_node_keeps_our_own_directions_limit(tmp_path):
    ways = straight(
        *((at_m, {"maxspeed:forward": 30, "maxspeed:backward": 70}) for at_m in (-99, 30))
    )
    moments = drive(
        [],
        lambda time: 2.5 * min(time, 40 - time),
        10,
        38,
        map=make_map(tmp_path, ways),
        sensors=receiver(),
    )
    assert {moment.limit.kph for moment in moments[40:]} == {30}
    assert (moments[-1].result.position.way, moments[-1].result.speed_m_s) == (1, -2.5)


def test_service_road_beside_an_unmapped_road_is_not_used(tmp_path):
    service = [-100 + 10j, 900 + 10j], {"maxspeed": 10, "highway": "service"}
    last = run(make_map(tmp_path, [([-100, 100], {"maxspeed": 80}), service]), [])[-1]
    assert (last.speed_limit_kph, last.speed_cap_kph) == (None, 80)

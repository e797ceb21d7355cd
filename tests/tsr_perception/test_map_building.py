import json
import sqlite3
from contextlib import closing

import osmium
import pytest
import utm

from tests.support.maps import (
    ORIGIN,
    degrees,
    make_map,
    read_signs,
    read_ways,
    receiver,
    straight,
    write_osm,
)
from tests.support.pictures import save, scene
from tests.support.roads import Post, changes, drive
from tsr_perception.common import geodesy
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.records import MapLimit


def limits_along(roadmap):
    moments = drive([], 14, 5, 25, map=roadmap, sensors=receiver())
    return changes(x.limit.kph for x in moments if x.limit.kph)


def test_xml_and_pbf_give_the_same_roads_and_the_map_carries_the_credit(cli, tmp_path):
    ways = [
        ([0, 100], {"maxspeed:backward": 30, "oneway": "-1"}),
        ([100, 200], {"highway": "footway"}),
        ([100, 100 + 90j], {"highway": "motorway"}),
    ]
    source = write_osm(tmp_path / "a.osm", ways)
    with osmium.SimpleWriter(tmp_path / "a.osm.pbf") as writer:
        osmium.apply(source, writer)
    built = []
    for name in ("a.osm", "a.osm.pbf"):
        code, _, err = cli("map", "build", tmp_path / name, "--out", tmp_path / "map.db")
        assert (code, "2 ways" in err, "OpenStreetMap contributors" in err) == (0, True, True)
        built.append(read_ways(tmp_path / "map.db"))
    assert built[0] == built[1]
    outline = [(way.nodes, way.is_one_way, way.forward) for way in built[0]]
    assert outline == [([2, 1], True, MapLimit(30)), ([2, 4], True, None)]


def test_ways_may_come_before_their_nodes_and_lack_some(tmp_path):
    first, *nodes, way, last = (
        write_osm(tmp_path / "a.osm", [([0, 9, 20, 30], {})]).read_text().split("\n")
    )
    (tmp_path / "a.osm").write_text("".join([first, way, *nodes[:0:-1], last]))
    build_map([tmp_path / "a.osm"], tmp_path / "map.db")
    assert [way.nodes for way in read_ways(tmp_path / "map.db")] == [[2, 3, 4]]


def test_a_newer_file_corrects_a_way_and_an_editors_new_ways_are_kept_apart(tmp_path):
    old, new = (
        write_osm(tmp_path / f"{kph}.osm", straight((0, kph)), version=version)
        for version, kph in enumerate((50, 30), 1)
    )
    drawn = [write_osm(tmp_path / f"{x}.osm", straight((0, x)), None, -1, -1) for x in (10, 20)]
    for sources in ([old, new], [new, old]):
        build_map([*sources, *drawn], tmp_path / "map.db")
        assert [way.forward.kph for way in read_ways(tmp_path / "map.db")] == [20, 10, 30]
    closed = write_osm(tmp_path / "c.osm", straight((0, {"highway": "path"})), version=3)
    build_map([tmp_path / "map.db", closed], tmp_path / "map.db")
    assert [way.forward.kph for way in read_ways(tmp_path / "map.db")] == [20, 10]


def write_lanelets(path, local):
    """Two lanelets to the east, from 100 m to 250 m. Their bounds are stored in any direction."""
    east, north, *_ = utm.from_latlon(*degrees(0))
    lines = []
    for number, place in enumerate((x + y for y in (0j, -4j) for x in (100, 180, 250)), 1):
        x, y, *_ = utm.from_latlon(*degrees(place))
        tags = f"<tag k='local_x' v='{x - east}'/><tag k='local_y' v='{y - north}'/>" * local
        where = "lat='{}' lon='{}'".format(*(("", "") if local else degrees(place)))
        lines.append(f"<node id='{number}' {where}>{tags}</node>")
    for number, nodes in ((11, (1, 2)), (12, (5, 4)), (13, (3, 2)), (14, (6, 5))):
        lines.append("<way id='{}'><nd ref='{}'/><nd ref='{}'/></way>".format(number, *nodes))
    rule = "<member type='relation' ref='30' role='regulatory_element'/>"
    for number, left, more in ((21, 11, "<tag k='speed_limit' v='40.00'/>"), (22, 13, rule)):
        lines.append(
            f"<relation id='{number}'><member type='way' ref='{left}' role='left'/>"
            f"<member type='way' ref='{left + 1}' role='right'/>{more}"
            "<tag k='type' v='lanelet'/></relation>"
        )
    lines.append(
        "<relation id='30'><tag k='subtype' v='speed_limit'/><tag k='sign_type' v='de274-20'/>"
        "</relation>"
    )
    path.write_text(f"<osm>{''.join(lines)}</osm>")
    return path


@pytest.mark.parametrize("local", [False, True])
def test_lanelets_are_joined_and_correct_the_roads_beneath(cli, refusal, tmp_path, local):
    lanelets = write_lanelets(tmp_path / "lanelet2_map.osm", local)
    command = ("map", "build", "--out", tmp_path / "b.db")
    if local:
        assert "give --origin" in refusal(*command, lanelets)
    assert cli(*command, lanelets, "--origin", *degrees(0))[0] == 0
    second, first = read_ways(tmp_path / "b.db")
    assert first.nodes[-1] == second.nodes[0]
    ends = [geodesy.offset(ORIGIN, x) for x in (first.points[0], second.points[-1])]
    assert ends == pytest.approx([100 - 2j, 250 - 2j], abs=0.1)
    roads = write_osm(tmp_path / "a.osm", straight((-100, 70)))
    assert cli(*command, roads, lanelets, "--origin", *degrees(0))[0] == 0
    assert limits_along(tmp_path / "b.db") == [70, 40, 20, 70]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.osm", "<osm version='0.6'><node", "not readable as OpenStreetMap"),
        ("a.osm.pbf", "not a map", "not readable as OpenStreetMap"),
        ("a.osm", "<osm version='0.6'/>", "no road"),
        ("a.osm", "<osm><relation id='1'><tag k='type' v='lanelet'/></relation></osm>", "Lanelet2"),
        ("a.jsonl", '{"frame": 0}\n', "no positions"),
        ("a.jsonl", '{"frame": 0}\n[', "line 2"),
        ("a.txt", "", "no known kind"),
    ],
)
def test_a_bad_source_gets_one_line_and_the_old_map_stays(refusal, tmp_path, name, content, cause):
    before = make_map(tmp_path, straight((0, 50))).read_bytes()
    (tmp_path / name).write_text(content)
    assert cause in refusal("map", "build", tmp_path / name, "--out", tmp_path / "map.db")
    assert (tmp_path / "map.db").read_bytes() == before


def test_only_a_map_is_replaced(refusal, tmp_path):
    source = write_osm(tmp_path / "a.osm", straight((0, 50)))
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    assert "also an input" in refusal("map", "build", source, "--out", source)
    assert "exists" in refusal("map", "build", source, "--out", tmp_path / "theirs.db")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "damaged"),
        (lambda data: data[:63] + b"\x09" + data[64:], "format 9"),
        (lambda data: b"", "not a map"),
    ],
)
def test_a_damaged_map_gets_one_line(refusal, tmp_path, damage, cause):
    roadmap = make_map(tmp_path, straight((0, 50)))
    roadmap.write_bytes(damage(roadmap.read_bytes()))
    (tmp_path / "a.csv").write_text("time,lat,lon\n0,49,8.4")
    picture = save(tmp_path / "a.png", scene())
    assert cause in refusal("run", picture, "--map", roadmap, "--gnss", tmp_path / "a.csv")


def test_damage_that_shows_on_the_way_leaves_the_camera_alone_with_it(tmp_path, caplog):
    roadmap = make_map(tmp_path, straight((-100, 50), (1500, 50)))
    with closing(sqlite3.connect(roadmap)) as database, database:
        database.execute("UPDATE ways SET points = x'00' WHERE id = 1")
    last = drive([Post("80", 60)], 14, 5, 8, map=roadmap, sensors=receiver())[-1].result
    assert (last.speed_limit_kph, "damaged" in last.map_reason, len(caplog.records)) == (
        80,
        True,
        1,
    )


def test_every_real_map_builds(data, tmp_path):
    build_map(sorted((data / "maps").glob("*.osm*")), tmp_path / "map.db")
    ways = read_ways(tmp_path / "map.db")
    assert {way.forward.kph for way in ways if way.forward} >= {7, 30, 50, 70, 100}
    assert {way.forward.kph for way in ways if way.kind == "lanelet"} == {50, None}
    signs = read_signs(tmp_path / "map.db")
    # Of the 38 nodes with a limit or zone sign, 4 are off the roads, with no bearing.
    assert len({x.id for x in signs if x.label.startswith(("speed", "zone", "end_zone"))}) == 34


@pytest.mark.parametrize("is_bag", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_real_town_drive_gives_50_and_then_30_within_2_s(cli, data, tmp_path, is_bag):
    footage = [data / "drives/de_town.mp4", "--gnss", data / "drives/de_town.gpx"]
    build_map([data / "maps/de_town.osm"], tmp_path / "map.db")
    if is_bag:
        assert cli("record", *footage, tmp_path / "bag", "--compressed")[0] == 0
        footage = [tmp_path / "bag"]
    _, out, _ = cli("run", *footage, "--map", tmp_path / "map.db", "--report", tmp_path / "r.html")
    limits = [json.loads(line)["speed_limit_kph"] for line in out.splitlines()]
    assert changes(limits) == [None, 50, 30]
    assert limits.index(50) <= 10
    assert abs(limits.index(30) - 98) <= 20  # At 10 frames a second.
    assert "OpenStreetMap contributors" in (tmp_path / "r.html").read_text()

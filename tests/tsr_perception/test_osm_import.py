"""OpenStreetMap's extracts, editors' files and signs, and what a drive makes of them."""

import gzip
import os
import resource
import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
from tests.support.roads import Post, changes, drive
from tsr_perception.common import geodesy
from tsr_perception.roadmap.build import build_map

NODES = range(1, 9)
SIGN_TAG = '<tag k="traffic_sign:forward" v="DE:274-50"/>'


def write_extract(path, located, listed=NODES, attributes='version="1"', kph=50, one_way="no"):
    """Write a way through the `listed` nodes, of which the `located` are there, with signs."""
    nodes = (
        '<node id="{}" lat="{}" lon="{}">{}</node>'.format(x, *degrees(50 * x), SIGN_TAG)
        for x in located
    )
    members = "".join(f'<nd ref="{node}"/>' for node in listed)
    tags = {"highway": "primary", "maxspeed": kph, "oneway": one_way}
    members += "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
    way = f'<way id="7" {attributes}>{members}</way>'
    path.write_text(f'<osm version="0.6">{"".join(nodes)}{way}</osm>')
    return path


def describe_signs(path):
    """Return each sign as (label, metres east, heading), in order."""
    return sorted(
        (x.label, round(geodesy.offset(ORIGIN, x.point).real), round(x.heading_deg) % 360)
        for x in read_signs(path)
    )


@given(st.lists(st.sets(st.sampled_from(NODES)), min_size=1, max_size=3), st.booleans())
def test_extracts_give_every_segment_whose_ends_they_locate(
    tmp_path_factory, extracts, is_reversed
):
    directory, one_way = tmp_path_factory.mktemp("extracts"), "-1" if is_reversed else "no"
    sources = [
        write_extract(directory / f"{index}.osm", sorted(located), one_way=one_way)
        for index, located in enumerate([{1, 2}, *extracts])
    ]
    build_map(sources, directory / "map.db")
    located = {1, 2}.union(*extracts)
    segments = [pair for way in read_ways(directory / "map.db") for pair in pairwise(way.nodes)]
    expected = [x[:: -1 if is_reversed else 1] for x in pairwise(NODES) if located.issuperset(x)]
    assert sorted(segments) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("version", ['version="3"', ""])
@pytest.mark.parametrize(
    ("shares", "is_clipped"),
    [
        ((NODES[:4], NODES[4:]), False),
        ((NODES[:5], NODES[4:]), True),
        ((NODES[:6], NODES[2:]), True),
    ],
)
def test_a_way_cut_by_two_extracts_is_joined_with_its_signs(
    tmp_path, order, version, shares, is_clipped
):
    first, second = (
        write_extract(tmp_path / f"{x[0]}.osm", x, x if is_clipped else NODES, version)
        for x in shares[::order]
    )
    build_map([first], tmp_path / "map.db")
    build_map([tmp_path / "map.db", second], tmp_path / "map.db")
    assert [(way.id, way.nodes) for way in read_ways(tmp_path / "map.db")] == [(7, list(NODES))]
    assert describe_signs(tmp_path / "map.db") == [("speed_limit_50", 50 * x, 90) for x in NODES]


@pytest.mark.parametrize(
    ("attributes", "kph"),
    [('version="2"', 50), ('version="1" action="modify"', 50), ('version="1"', 30)],
)
def test_a_shortened_way_replaces_all_its_parts(tmp_path, attributes, kph):
    cut = write_extract(tmp_path / "a.osm", [1, 2, 3, 7, 8])
    shortened = write_extract(tmp_path / "b.osm", [1, 2], [1, 2], attributes, kph)
    build_map([cut, shortened], tmp_path / "map.db")
    assert [way.nodes for way in read_ways(tmp_path / "map.db")] == [[1, 2]]
    assert len(describe_signs(tmp_path / "map.db")) == 2


@pytest.mark.parametrize("name", ["edit.osm", "edit.osm.gz"])
@pytest.mark.parametrize(
    "way",
    [
        "<way id='1' version='1' action='delete'><nd ref='1'/><nd ref='2'/>"
        "<tag k='highway' v='primary'/></way>",
        '<way id="1" version="2" visible="false"/>',
    ],
)
def test_a_deleted_way_is_removed(tmp_path, name, way):
    roads = write_osm(tmp_path / "a.osm", straight((0, 50), (100, 70)))
    nodes = "".join(line for line in roads.read_text().splitlines() if "<node" in line)
    data = f"<osm version='0.6'>{nodes}{way}</osm>".encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    build_map([roads, tmp_path / name], tmp_path / "map.db")
    assert [way.id for way in read_ways(tmp_path / "map.db")] == [2]


def test_a_roadside_sign_survives_the_adjacent_extract(tmp_path):
    first, second = (
        write_extract(tmp_path / f"{x[0]}.osm", x, one_way="yes") for x in (NODES[:4], NODES[4:])
    )
    sign = '<node id="99" lat="{}" lon="{}"><tag k="traffic_sign" v="DE:274-70"/></node><way'
    first.write_text(first.read_text().replace("<way", sign.format(*degrees(120 - 5j))))
    build_map([first, second, first], tmp_path / "map.db")
    build_map([tmp_path / "map.db", second], tmp_path / "map.db")
    assert describe_signs(tmp_path / "map.db")[len(NODES) :] == [("speed_limit_70", 120, 90)]


def test_a_deleted_sign_is_removed(tmp_path):
    source = write_extract(tmp_path / "a.osm", [1, 2, 3], [1, 2, 3])
    edit = tmp_path / "b.osm"
    edit.write_text(source.read_text().replace('id="2"', 'id="2" action="delete"'))
    build_map([source, edit], tmp_path / "map.db")
    assert [east_m for _, east_m, _ in describe_signs(tmp_path / "map.db")] == [50, 150]


@pytest.mark.parametrize("name", ["ROADS.OSM", "roads.Osm.GZ", "map", "export.xml"])
def test_the_format_is_recognised_under_any_name(tmp_path, name):
    data = write_osm(tmp_path / "a.osm", straight((0, 50))).read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("GZ") else data)
    build_map([tmp_path / name], tmp_path / "map.db")
    assert [way.forward.kph for way in read_ways(tmp_path / "map.db")] == [50]


def test_a_full_temporary_directory_is_named(tmp_path):
    source = write_osm(tmp_path / "a.osm", straight((0, 50)))
    process = subprocess.run(
        [
            sys.executable,
            "-m",
            "tsr_perception",
            "map",
            "build",
            source,
            "--out",
            tmp_path / "b.db",
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    (message,) = process.stderr.splitlines()
    assert (process.returncode, "temporary directory" in message) == (2, True)
    assert ("OpenStreetMap" in message, list(tmp_path.iterdir())) == (False, [source])


@pytest.mark.parametrize("first_id", [1, -1])
@pytest.mark.parametrize(
    ("position", "tags", "one_way", "expected_headings"),
    [
        (100, {"traffic_sign:forward": "DE:274-70"}, "no", [90]),
        (100, {"traffic_sign:backward": "DE:274-70"}, "no", [270]),
        (100, {"traffic_sign:backward": "DE:274-70"}, "-1", [270]),
        (200, {"traffic_sign:forward": "DE:274-70"}, "no", [90]),
        (200, {"traffic_sign:backward": "DE:274-70"}, "no", [270]),
        (0, {"traffic_sign:forward": "DE:274-70"}, "no", [90]),
        (100, {"traffic_sign": "DE:274-70", "traffic_sign:direction": "backward"}, "no", [270]),
        (100, {"traffic_sign": "DE:274-70", "direction": "both"}, "no", [90, 270]),
        (100, {"traffic_sign": "DE:274-70", "direction": "W"}, "no", [90]),
        (100, {"traffic_sign": "DE:274-70"}, "yes", [90]),
        (100, {"traffic_sign": "DE:274-70"}, "no", []),
        (120 - 6j, {"traffic_sign": "DE:274-70", "direction": "265"}, "no", [90]),
        (120 - 6j, {"traffic_sign": "DE:274-70"}, "yes", [90]),
        (120 - 6j, {"traffic_sign": "DE:274-70"}, "no", []),
        (120 - 30j, {"traffic_sign": "DE:274-70"}, "yes", []),
    ],
)
def test_a_sign_faces_its_traffic_or_is_reported(
    tmp_path, caplog, first_id, position, tags, one_way, expected_headings
):
    ways = [([0, 100, 200], {"oneway": one_way}), ([200, 300], {"oneway": one_way})]
    ways.append(([position, 500j], {"highway": "footway"}))
    source = write_osm(tmp_path / "a.osm", ways, {position: tags}, first_id, first_id)
    build_map([source], tmp_path / "map.db")
    expected = [("speed_limit_70", position.real, heading) for heading in expected_headings]
    assert describe_signs(tmp_path / "map.db") == expected
    assert ("skipped 1 signs" in caplog.text) == (not expected)


@pytest.mark.parametrize(
    ("tags", "sign", "expected_kph"),
    [
        ({"maxspeed": 60, "maxspeed:motorcar": 100}, "100", 100),
        ({"maxspeed": 100, "maxspeed:variable": "yes"}, "120", 120),
        ({"maxspeed": 100, "maxspeed:variable": "yes"}, "60", 60),
        ({"maxspeed": 100, "maxspeed:lanes": "120|100", "oneway": "yes"}, "120", 100),
        ({"source:maxspeed": "DE:rural", "oneway": "yes", "lanes": 2}, "120", 120),
        ({"zone:traffic": "DE:urban"}, "50", 50),
        ({"highway": "construction", "maxspeed": 60}, "80", 80),
    ],
)
def test_a_true_sign_does_not_look_forged(tmp_path, tags, sign, expected_kph):
    roadmap = make_map(tmp_path, straight((-100, tags)))
    moments = drive([Post(sign, 90)], 14, 10, 12, map=roadmap, sensors=receiver())
    results = [moment.result for moment in moments]
    assert {result.mode for result in results} == {"nominal"}
    assert [x for result in results for x in result.disagreements] == []
    assert results[-1].speed_limit_kph == expected_kph


@pytest.mark.parametrize(("tags", "expected"), [({"maxspeed": 80}, {80}), ({}, {80, None})])
def test_a_road_under_construction_does_not_get_its_neighbours_limit(tmp_path, tags, expected):
    works = {"highway": "construction", "construction": "primary", **tags}
    service_road = ([-100 - 14j, 900 - 14j], {"highway": "service", "maxspeed": 10})
    roadmap = make_map(tmp_path, [*straight((-100, 80), (100, works)), service_road])
    moments = drive([], 14, 5, 20, map=roadmap, sensors=receiver())
    assert set(changes(moment.result.speed_limit_kph for moment in moments)[1:]) <= expected
    assert moments[-1].result.position.way == 2

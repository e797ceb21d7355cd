"""Lanelet2's traffic rules, and the georeferencing of its maps."""

from contextlib import suppress

import pytest
import utm
from hypothesis import given
from hypothesis import strategies as st

from tests.support.maps import ORIGIN, degrees, read_ways
from tsr_perception import InputError
from tsr_perception.common import geodesy
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.records import MapLimit
from tsr_perception.roadmap.sources import lanelet2_rules as rules
from tsr_perception.roadmap.sources.lanelet2_projection import make_mgrs_projection

CORNERS = (1000 + 502j, 1050 + 502j, 1000 + 498j, 1050 + 498j)  # Metres from ORIGIN.
ORIGIN_YAML = "map_origin: {latitude: 49.0, longitude: 8.4, altitude: 0}"
FAR_ORIGIN = 9 + 48j


def parse_tags(text):
    return dict(item.split("=") for item in text.split(" & ") if item)


def format_tags(tags):
    return "".join(f"<tag k='{key}' v='{value}'/>" for key, value in tags.items())


def convert_to_utm(offset):
    return complex(*utm.from_latlon(*degrees(offset))[:2])


def format_local(local):
    return {"local_x": local.real, "local_y": local.imag}


def format_utm_local(offset):
    return format_local(convert_to_utm(offset) - convert_to_utm(0))


def format_mgrs_local(offset):
    return format_local(convert_to_utm(offset) - (400_000 + 5_400_000j))  # The corner of 32UMV.


def convert_to_null_island(offset):
    grid = convert_to_utm(offset) - convert_to_utm(0) + utm.from_latlon(0, 0)[0]
    return utm.to_latlon(grid.real, grid.imag, 31, "N")


def write_lanelet(directory, get_degrees=degrees, get_tags=lambda offset: {}, tags="", rule=""):
    """Write one eastbound lanelet. `rule` is the tags of its regulatory element, and its `sign`."""
    nodes = (
        "<node id='{}' lat='{}' lon='{}'>{}</node>".format(
            index, *get_degrees(offset), format_tags(get_tags(offset))
        )
        for index, offset in enumerate(CORNERS)
    )
    rule_tags = {"subtype": "speed_limit", **parse_tags(rule)}
    sign_tags = format_tags({"subtype": rule_tags.pop("sign", "")})
    (directory / "lanelet2_map.osm").write_text(
        f"<osm>{''.join(nodes)}<way id='1'><nd ref='0'/><nd ref='1'/></way>"
        f"<way id='2'><nd ref='2'/><nd ref='3'/></way><way id='3'>{sign_tags}</way>"
        f"<relation id='1'><member ref='3' role='refers'/>{format_tags(rule_tags)}</relation>"
        "<relation id='2'><member ref='1' role='left'/><member ref='2' role='right'/>"
        + "<member ref='1' role='regulatory_element'/>" * bool(rule)
        + f"{format_tags({'type': 'lanelet', **parse_tags(tags)})}</relation></osm>"
    )
    return directory / "lanelet2_map.osm"


@pytest.mark.parametrize(
    ("tags", "rule", "expected"),
    [
        ("", "", MapLimit(50)),
        ("location=nonurban", "", MapLimit(100)),
        ("subtype=highway & location=urban", "", MapLimit(None)),
        ("subtype=play_street", "", MapLimit(7)),
        ("subtype=exit", "", MapLimit(50)),
        ("location=private", "", None),
        ("region=DE-BW", "", MapLimit(50)),
        ("region=jp-13 & subtype=highway", "", None),
        ("speed_limit=8.33 m/s", "", MapLimit(30)),
        ("speed_limit=25mps", "", MapLimit(90)),
        ("speed_limit=30 mph", "", MapLimit(48, None, (30,))),
        ("speed_limit=130 & speed_limit_mandatory=no & subtype=highway", "", MapLimit(None)),
        ("speed_limit=30 & speed_limit_mandatory:vehicle=false", "", MapLimit(50)),
        ("speed_limit=30 & speed_limit_mandatory:vehicle:truck=no", "", MapLimit(30)),
        ("speed_limit=60 & speed_limit:vehicle:car=80", "", MapLimit(80)),
        ("speed_limit:vehicle=70 & speed_limit:bicycle=20", "", MapLimit(70)),
        ("speed_limit:vehicle:truck=30", "", MapLimit(50)),
        ("speed_limit=80 & speed_limit:vehicle:car:combustion=60", "", MapLimit(60, None, (80,))),
        ("speed_limit=70", "sign=de274_1-20", MapLimit(20)),
        ("location=nonurban", "sign=de310", MapLimit(50)),
        ("", "sign=de274_1", MapLimit(30)),
        ("", "sign=de274-10", MapLimit(10)),
        ("", "sign=de274-120 & sign_type=50", MapLimit(120)),
        ("", "sign=de274 & sign_type=60 km/h", MapLimit(60)),
        ("", "sign=usR2-1 & sign_type=25 mph", MapLimit(40, None, (25,))),
        ("", "sign=de274-70 & subtype=traffic_sign", MapLimit(70)),
        ("", "sign=de205 & subtype=traffic_sign", MapLimit(50)),
        ("", "sign=de274-30 & dynamic=yes", MapLimit(30, "other", (50,), True)),
    ],
)
def test_a_lanelet_gets_the_limit_for_a_car(tmp_path, caplog, tags, rule, expected):
    build_map([write_lanelet(tmp_path, tags=tags, rule=rule)], tmp_path / "map.db")
    assert ([way.forward for way in read_ways(tmp_path / "map.db")], caplog.text) == (
        [expected],
        "",
    )


@pytest.mark.parametrize(("tags", "rule"), [("speed_limit=fast", ""), ("", "sign=fast")])
def test_an_unreadable_limit_is_unknown_and_reported(tmp_path, caplog, tags, rule):
    build_map([write_lanelet(tmp_path, tags=tags, rule=rule)], tmp_path / "map.db")
    assert [way.forward for way in read_ways(tmp_path / "map.db")] == [None]
    assert "such as 'fast'" in caplog.text


@pytest.mark.parametrize(
    ("text", "is_for_cars", "is_one_way"),
    [
        ("subtype=bus_lane & one_way=0", False, False),
        ("participant:vehicle:car=true & subtype=walkway", True, True),
        ("participant:vehicle:car:electric=yes & one_way:vehicle=no", True, False),
        ("participant:vehicle:bus=yes & one_way:bicycle=no", False, True),
    ],
)
def test_access_and_direction_are_those_for_a_car(text, is_for_cars, is_one_way):
    tags = parse_tags(text)
    assert (rules.is_for_cars(tags), rules.is_one_way(tags)) == (is_for_cars, is_one_way)


@given(st.lists(st.sampled_from([*"0159.-_ e", "de274", "m/s", "mph", "\u0663"])).map("".join))
def test_any_speed_is_valid_or_unreadable(text):
    with suppress(rules.UnreadableLimitError):
        assert 0 < rules.parse_speed(text).kph <= 200


def get_no_degrees(offset):
    return "", ""


@pytest.mark.parametrize(
    ("get_degrees", "get_tags", "projector", "origin"),
    [
        (degrees, format_mgrs_local, "", FAR_ORIGIN),
        (degrees, format_mgrs_local, "MGRS\nmgrs_grid: 32UMV", FAR_ORIGIN),
        (get_no_degrees, format_mgrs_local, "MGRS\nmgrs_grid: 32UMV", FAR_ORIGIN),
        (get_no_degrees, lambda x: format_mgrs_local(x) | {"mgrs_code": "32UMV571281"}, "", None),
        (lambda x: degrees(x) if x == CORNERS[3] else (0, 0), format_mgrs_local, "", None),
        (lambda x: (0, 0), format_utm_local, f"LocalCartesianUTM\n{ORIGIN_YAML}", None),
        (get_no_degrees, format_local, f"LocalCartesian\n{ORIGIN_YAML}", None),
        (
            get_no_degrees,
            lambda x: format_local(0.9996 * x),
            f"TransverseMercator\n{ORIGIN_YAML}",
            None,
        ),
        (lambda x: (0, 0), format_utm_local, "", ORIGIN),
        (lambda x: (35.2, 138.8), format_utm_local, "Local", ORIGIN),
        (convert_to_null_island, lambda x: {}, "", ORIGIN),
    ],
)
def test_every_georeference_gives_the_same_road(
    tmp_path, caplog, get_degrees, get_tags, projector, origin
):
    if projector:
        (tmp_path / "map_projector_info.yaml").write_text(f"projector_type: {projector}")
    build_map([write_lanelet(tmp_path, get_degrees, get_tags)], tmp_path / "map.db", origin)
    (way,) = read_ways(tmp_path / "map.db")
    ends = [geodesy.offset(ORIGIN, way.points[index]) for index in (0, -1)]
    assert ends == pytest.approx([1000 + 500j, 1050 + 500j], abs=0.2)
    assert ("--origin is not used" in caplog.text) == (origin == FAR_ORIGIN)


@pytest.mark.parametrize(
    ("get_degrees", "projector", "cause"),
    [
        (lambda x: (0, 0), "", "give --origin"),
        (convert_to_null_island, "", "give --origin"),
        (degrees, "Local", "says Local"),
        (get_no_degrees, "MGRS\nmgrs_grid: 99XXX", "'99XXX' is not like"),
        (get_no_degrees, "LocalCartesianUTM", "needs a map_origin"),
        (get_no_degrees, "Mercator", "map_projector_info.yaml is not valid"),
        (get_no_degrees, "[", "map_projector_info.yaml is not valid"),
        (lambda x: (95, 8), "", "outside ±90"),
    ],
)
def test_a_map_with_no_usable_georeference_is_rejected(tmp_path, get_degrees, projector, cause):
    if projector:
        (tmp_path / "map_projector_info.yaml").write_text(f"projector_type: {projector}")
    with pytest.raises(InputError, match=cause):
        build_map([write_lanelet(tmp_path, get_degrees, format_local)], tmp_path / "map.db")


def test_a_map_with_only_zeros_is_rejected_even_with_an_origin(tmp_path):
    with pytest.raises(InputError, match="same coordinates"):
        build_map([write_lanelet(tmp_path, lambda x: (0, 0))], tmp_path / "map.db", ORIGIN)


@given(st.floats(-79.9, 83.9), st.floats(-179.9, 179.9))
def test_an_mgrs_square_locates_any_point_in_it(latitude, longitude):
    east, north, zone, band = utm.from_latlon(latitude, longitude)
    (column, x), (row, y) = divmod(east, 100_000), divmod(north, 100_000)
    column_letter = ("STUVWXYZ", "ABCDEFGH", "JKLMNPQR")[zone % 3][int(column) - 1]
    row_letter = ("FGHJKLMNPQRSTUVABCDE", "ABCDEFGHJKLMNPQRSTUV")[zone % 2][int(row) % 20]
    point = make_mgrs_projection(f"{zone}{band}{column_letter}{row_letter}")(complex(x, y))
    assert abs(geodesy.offset(complex(longitude, latitude), point)) < 1

import json
import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace as Message

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.maps import make_map, straight
from tests.support.pictures import save, scene
from tsr_perception import Fix, InputError, Speed, open_footage
from tsr_perception.inputs.gnss_tracks import read_track
from tsr_perception.inputs.measurements import SPEED_TYPES, choose_topic, measurement_of

TRACK = [Speed(0, 10), Fix(0, 49.5, 8.125), Speed(1.5, 10), Fix(1.5, 49.5, 8.25)]
POINT = (
    '<trkpt lat="49.5" lon="{}"><time>{}</time><extensions><speed>10</speed></extensions></trkpt>'
)
GPX = '<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{}</trkseg></trk></gpx>'


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "time,lat,lon,speed\n100,49.5,8.125,10\n101.5,49.5,8.25,10\n"),
        (
            "a.csv",
            "Drive 7\n\nTime;Latitude;Longitude;Speed_kph\n1,5;49,5;8,25;36\n;;;\n0;49,5;8,125;36",
        ),
        (
            "a.txt",
            "timestamp\tlng\tlat\tspeed\n2027-01-31 23:59:59\t8.125\t49.5\t10\n"
            "2027-02-01 00:00:00.5\t8.25\t49.5\t10",
        ),
        (
            "A.GPX",
            GPX.format(
                POINT.format(8.125, "2027-01-31T12:00:00Z")
                + POINT.format(8.25, "2027-01-31T13:00:01.5+01:00")
            ),
        ),
    ],
)
def test_a_track_reads_alike_however_it_was_saved(tmp_path, name, text):
    assert list(read_track(written(tmp_path, name, text))) == TRACK


def test_rows_without_a_position_are_gaps_and_hdop_gives_the_accuracy(tmp_path):
    text = "time,lat,lon,hdop\n0,,,\n1,49,8,2\n"
    assert list(read_track(written(tmp_path, "a.csv", text))) == [Fix(1, 49, 8, 6)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gpx", GPX.format('<trkpt lat="49" lon="8"/>'), "has no time"),
        ("a.csv", "lat,lon\n49,8", "has no time"),
        ("a.csv", "time,x,y\n0,49,8", "no header"),
        ("a.csv", "time,lat,lon\n0,490,8", "line 2: latitude 490"),
        ("a.csv", "time,lat,lon\n0,49,8\n1000,49,8", "1000 s apart"),
        ("a.csv", "time,lat,lon\nnoon,49,8", "give seconds"),
        ("a.gpx", GPX.format(""), "no track point"),
        ("a.gpx", "<gpx>", "not readable as GPX"),
    ],
)
def test_a_bad_track_gets_one_line(refusal, tmp_path, name, text, cause):
    picture = save(tmp_path / "a.png", scene())
    assert cause in refusal("run", picture, "--gnss", written(tmp_path, name, text))


@given(
    st.lists(
        st.lists(st.sampled_from(["", "1", "-1", "1e999", "nan", "x", "8,5", "91"]), max_size=5)
    )
)
def test_any_table_gives_sound_measurements_or_an_input_error(tmp_path_factory, rows):
    text = "\n".join(["time;lat;lon;speed;hdop", *map(";".join, rows)])
    with suppress(InputError):
        stamps = [
            x.stamp for x in read_track(written(tmp_path_factory.getbasetemp(), "t.csv", text))
        ]
        assert stamps == sorted(stamps)
        assert 0 <= stamps[0] < math.inf


@pytest.fixture
def footage(tmp_path):
    for number in range(6):
        save(tmp_path / f"in/{number}.png", scene())
    return tmp_path / "in", written(tmp_path, "a.csv", "t,lat,lon,speed\n7,40,8,2\n8,40,8,3")


def test_a_track_keeps_its_offset_and_its_place_among_the_frames_in_a_bag(cli, tmp_path, footage):
    def outline(*given, **how):
        items = open_footage(*given, **how).with_measurements()
        return [x if isinstance(x, Fix | Speed) else x.stamp for x in items]

    wanted = [
        0,
        Speed(0.5, 2),
        Fix(0.5, 40, 8),
        0.5,
        1,
        Speed(1.5, 3),
        Fix(1.5, 40, 8),
        1.5,
        2,
        2.5,
    ]
    assert outline(footage[0], 2, gnss=footage[1], gnss_offset=0.5) == wanted
    options = ("--fps", 2, "--gnss", footage[1], "--gnss-offset", 0.5)
    assert cli("record", footage[0], tmp_path / "bag", *options)[0] == 0
    recorded = (replace(x, source=SPEED_TYPES[-1]) if isinstance(x, Speed) else x for x in wanted)
    assert Counter(outline(tmp_path / "bag")) == Counter(recorded)
    assert (
        json.loads(cli("run", tmp_path / "bag")[1].splitlines()[-1])["position"]["latitude"] == 40
    )


def test_a_drive_outside_the_map_or_without_positions_gets_one_line(
    cli, refusal, tmp_path, footage, caplog
):
    roadmap = make_map(tmp_path, straight((0, 50)))
    assert "give --gnss" in refusal("run", footage[0], "--map", roadmap)
    command = ("run", footage[0], "--fps", 2, "--map", roadmap, "--gnss", footage[1])
    assert cli(*command)[0] == 0
    assert ["outside the map" in message for message in caplog.messages] == [True]
    for given_file in (roadmap, footage[1]):
        assert "also an input" in refusal(*command, "--jsonl", given_file)


@pytest.mark.parametrize(
    ("offset_s", "warning_count"), [(-3600, 1), (-5, 1), (-1, 0), (2, 0), (3, 1)]
)
def test_a_track_that_does_not_overlap_the_footage_is_reported_once(
    cli, footage, caplog, offset_s, warning_count
):
    options = ("--fps", 2, "--gnss", footage[1], "--gnss-offset", offset_s)
    assert cli("run", footage[0], *options)[0] == 0
    assert ["does not overlap" in message for message in caplog.messages] == [True] * warning_count


def test_ros_messages_become_measurements():
    header = Message(stamp=Message(sec=3, nanosec=0))
    twist = Message(linear=Message(x=-3.0, y=4.0))
    assert measurement_of(Message(header=header, twist=twist)) == Speed(3, 5, SPEED_TYPES[2])
    with_covariance = Message(header=header, twist=Message(twist=twist))
    assert measurement_of(with_covariance) == Speed(3, 5, SPEED_TYPES[1])
    fix = Message(header=header, latitude=49, longitude=8, position_covariance=[4, 0, 0, 0, 9])
    for status, kind, accuracy_m in ((0, 2, 3), (0, 0, 5), (-1, 2, math.inf)):
        fix.status, fix.position_covariance_type = Message(status=status), kind
        assert measurement_of(fix).accuracy_m == accuracy_m


def test_odometry_is_preferred_and_a_command_or_a_guess_is_never_taken():
    odometry, _, twist = SPEED_TYPES
    assert choose_topic({"/vel": twist, "/odom": odometry}, SPEED_TYPES, "x") == "/odom"
    assert choose_topic({"/cmd_vel": twist}, SPEED_TYPES, "x") == ""
    with pytest.raises(InputError, match="set x to one of /a, /b"):
        choose_topic({"/a": odometry, "/b": odometry}, SPEED_TYPES, "x")

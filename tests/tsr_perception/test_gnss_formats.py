"""One drive, as different loggers write it, must give the same measurements."""

import cmath
import math
import operator
import tracemalloc
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import reduce
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.maps import ORIGIN, degrees, make_map, straight
from tests.support.roads import changes, drive
from tsr_perception import Fix, InputError, Speed
from tsr_perception.common import geodesy
from tsr_perception.inputs.gnss_tracks import read_track

SPEED_M_S = 14
START = datetime(2026, 6, 3, 23, 59, 50, tzinfo=timezone.utc)  # The drive crosses midnight.
TIMES_S = range(21)
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=timezone.utc)


def get_datetime(time_s):
    return START + timedelta(seconds=time_s)


def get_position(time_s):
    return degrees(SPEED_M_S * time_s)


def get_day_number(value):
    return (value - SPREADSHEET_EPOCH) / timedelta(days=1)


def format_gpx_point(time_s, written_s="same", children="", position=None):
    written_s = time_s if written_s == "same" else written_s
    time = "" if written_s is None else f"<time>{get_datetime(written_s).isoformat()}</time>"
    latitude, longitude = position or get_position(time_s)
    return f'<trkpt lat="{latitude}" lon="{longitude}">{time}{children}</trkpt>'


def format_gpx(points, creator="test"):
    return f'<gpx creator="{creator}"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


def format_table(header, format_row, times_s=TIMES_S):
    return "\n".join([header, *(format_row(get_datetime(x), *get_position(x)) for x in times_s)])


def format_sentence(body):
    return f"${body}*{reduce(operator.xor, body.encode()):02X}\r\n"


def format_nmea(time_s, types=("GGA", "RMC"), is_valid=True, hemispheres="NE"):
    value, knots = get_datetime(time_s), f"{SPEED_M_S * 3600 / 1852:.3f}"
    position = ",".join(
        f"{int(angle):0{width}}{angle % 1 * 60:09.6f},{hemisphere}"
        for angle, width, hemisphere in zip(get_position(time_s), (2, 3), hemispheres, strict=True)
    )
    clock, status = f"{value:%H%M%S.%f}"[:9], "A" if is_valid else "V"
    bodies = {
        "GGA": f"GNGGA,{clock},{position},{is_valid:d},09,0.9,115.0,M,47.0,M,,",
        "RMC": f"GPRMC,{clock},{status},{position},{knots},90.0,{value:%d%m%y},,",
        "GLL": f"GPGLL,{position},{clock},{status},A",
        "VTG": f"GPVTG,90.0,T,,M,{knots},N,50.4,K,A",
        "GST": f"GNGST,{clock},1.0,0.5,0.3,10.0,0.4,0.3,0.9",
    }
    return "".join(format_sentence(bodies[name]) for name in types)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Return a function that reads a text as a track, and returns its fixes and its speeds."""
    directory = tmp_path_factory.mktemp("tracks")

    def read_text(text, name="track.txt"):
        (directory / name).write_bytes(text.encode())
        measurements = list(read_track(directory / name))
        return [[x for x in measurements if isinstance(x, cls)] for cls in (Fix, Speed)]

    return read_text


def assert_drive(fixes, times_s=TIMES_S):
    """Assert that `fixes` are the drive's positions at `times_s`."""
    assert [fix.stamp for fix in fixes] == pytest.approx(list(times_s), abs=0.002)
    offsets = [geodesy.offset(ORIGIN, fix.point) for fix in fixes]
    assert offsets == pytest.approx([SPEED_M_S * time_s for time_s in times_s], abs=0.05)


TIME_FORMATS = {
    "unix seconds": lambda x: f"{x.timestamp():.0f}",
    "unix milliseconds": lambda x: f"{x.timestamp():.0f}000",
    "unix microseconds": lambda x: f"{x.timestamp():.0f}000000",
    "unix nanoseconds": lambda x: f"{x.timestamp():.0f}000000000",
    "hhmmss": lambda x: f"{x:%H%M%S}.00",
    "hhmmss without leading zeros": lambda x: str(int(f"{x:%H%M%S}")),
    "yyyymmddhhmmss": lambda x: f"{x:%Y%m%d%H%M%S}",
    "day number": lambda x: f"{get_day_number(x):.10f}",
    "day number with five decimals": lambda x: f"{get_day_number(x):.5f}",
    "time of day": lambda x: f"{x:%H:%M:%S}",
    "german": lambda x: f"{x:%d.%m.%Y %H:%M:%S}",
    "british": lambda x: f"{x:%d/%m/%Y %H:%M:%S}",
    "american": lambda x: f"{x:%m/%d/%y %I:%M:%S %p}",
    "slashes": lambda x: f"{x:%Y/%m/%d %H:%M:%S.%f}",
    "java": lambda x: f"{x:%a %b %d %H:%M:%S} GMT+00:00 {x:%Y}",
    "changing offset": lambda x: f"{x + timedelta(hours=x.second % 2):%F %T} +0{x.second % 2}00",
}


@pytest.mark.parametrize("format_time", TIME_FORMATS.values(), ids=TIME_FORMATS)
@given(shift_s=st.integers(0, 400 * 86_400) | st.integers(0, 9).map(lambda x: 60 * x))
def test_every_time_format_gives_the_same_stamps(read, format_time, shift_s):
    shift = timedelta(seconds=shift_s)
    text = format_table("time,lat,lon", lambda x, *y: "{},{},{}".format(format_time(x + shift), *y))
    assert_drive(read(text)[0])


@pytest.mark.parametrize("first_s", [0, 36_000])
@pytest.mark.parametrize(
    "times_s", [[*range(60), *range(100, 130)], [*range(40), *range(120, 150)]]
)
def test_a_pause_in_seconds_is_not_read_as_hhmmss(read, first_s, times_s):
    rows = ("{},{},{}".format(first_s // 10 + x, *get_position(x)) for x in times_s)
    assert_drive(read("\n".join(["time,lat,lon", *rows]))[0], times_s)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,horizontalAccuracy,speedAccuracy,speed,longitude,latitude", "{ns},4,1,14,{x},{y}"),
        ("Time (s),Latitude (°),Longitude (°),Velocity (m/s),Accuracy (m)", "{s},{y},{x},14,4"),
        ("time [ms];lat [deg];lon [deg];Speed Kph;hAcc [mm]", "{ms};{y};{x};50.4;4000"),
        ("date time,latitude,longitude,accuracy(m),speed(km/h)", "{t:%F %T},{y},{x},4,50.4"),
        ("Date,Time,Lat,Long,Speed (mph),Accuracy", "{t:%d/%m/%Y},{t:%T},{y},{x},31.317,4"),
        ("UTC\tGPS_Lat\tGPS_Lon\tSOG (kn)\teph", "{t:%H%M%S}\t{y}\t{x}\t27.214\t4"),
        ("DATE,TIME,LATITUDE N/S,LONGITUDE E/W,SPEED,ACCURACY", "{t:%y%m%d,%H%M%S},{y}N,{x}E,14,4"),
        ("time,lat,lon,speed,accuracy", "{s},{y}°,{x}°,50.4 km/h,4 m"),
        (
            "loggingTime(txt),locationTimestamp_since1970(s),locationLatitude(WGS84),"
            "locationLongitude(WGS84),locationSpeed(m/s),locationHorizontalAccuracy(m)",
            "noon,{s},{y},{x},14,4\nnoon,{s},{y},{x},14,4",
        ),
        (
            "# Raw,utcTimeMillis\n# Fix,LatitudeDegrees,LongitudeDegrees,SpeedMps,AccuracyMeters,"
            "UnixTimeMillis",
            "Raw,1\nFix,{y},{x},14,4,{ms}",
        ),
    ],
)
def test_loggers_columns_are_read_in_their_units(read, caplog, header, row):
    def format_row(value, latitude, longitude):
        time_s = int((value - START).total_seconds())
        time_ns = int(value.timestamp()) * 10**9
        return row.format(t=value, s=time_s, ms=1000 * time_s, ns=time_ns, y=latitude, x=longitude)

    fixes, speeds = read(format_table(header, format_row))
    assert_drive(fixes)
    assert [speed.m_s for speed in speeds] == pytest.approx([SPEED_M_S] * 21, abs=0.01)
    assert ({fix.accuracy_m for fix in fixes}, caplog.messages) == ({4}, [])


@pytest.mark.parametrize(
    "text",
    [
        "time,latitude,N/S,longitude,E/W\n0,33.5,S,70.25,W",
        "time,latitude,longitude\n0,33.5S,070.25W",
        format_sentence("GPGLL,3330.000,S,07015.000,W,120000,A,A"),
    ],
)
def test_south_and_west_are_negative(read, text):
    assert read(text)[0] == [Fix(0, -33.5, -70.25)]


def test_markers_of_missing_values_are_not_measurements(read):
    rows = ("0,49,8,-1,5,3d", "1,0,0,NaN,5,3d", "2,49,8,-1.0,-1,3d", "3,49,8,,5,No fix")
    text = "\n".join(["time,lat,lon,speed_kph,accuracy,fix", *rows, "4,49,8,-7.2,0,3d"])
    assert read(text) == [[Fix(0, 49, 8), Fix(4, 49, 8)], [Speed(4, -2)]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time,lat,lon,speed (furlongs)\n0,49,8,3", "'speed (furlongs)' is not used"),
        ("time,lat,lon,speed\n0,49,8,130", "ignored 1 speeds over 100 m/s"),
    ],
)
def test_an_unusable_speed_is_reported_and_the_fix_is_kept(read, caplog, text, expected):
    assert read(text) == [[Fix(0, 49, 8)], []]
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("format_time", "cause"),
    [
        (lambda x: f"{x:%d.%m.%Y %H:%M}", "has no hours:minutes:seconds"),
        (lambda x: f"{get_day_number(x):.4f}", "times are rounded"),
        (lambda x: f"{x.timestamp():.5E}", "times are rounded"),
        (lambda x: f"{(x - START) / timedelta(minutes=1)}", "times are not seconds"),
        (lambda x: f"{(x - START) / timedelta(milliseconds=1)}", "name the unit"),
        (lambda x: f"{'03/06' if x.hour else '07/09'}/2026 {x:%T}", "day and month is ambiguous"),
        (lambda x: "0" if x == START else f"{x:%T}", "another format"),
    ],
)
def test_times_that_cannot_be_recovered_are_rejected(read, format_time, cause):
    text = format_table("time,lat,lon", lambda x, *y: "{},{},{}".format(format_time(x), *y))
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("creator", "children", "expected_m"),
    [
        ("OsmAnd~ 4.9", "<hdop>7</hdop>", 7),
        ("Locus Map, Android", "<hdop>7</hdop>", 7),
        ("a receiver", "<hdop>2</hdop>", 6),
        ("a receiver", "<hdop>0</hdop>", 5),
        ("an app", "<hdop>2</hdop><extensions><accuracy>4</accuracy></extensions>", 4),
    ],
)
def test_hdop_is_metres_only_for_the_apps_that_write_it_so(read, creator, children, expected_m):
    (fix,), _ = read(format_gpx([format_gpx_point(0, children=children)], creator))
    assert fix.accuracy_m == expected_m


def test_a_track_too_inaccurate_for_a_map_is_reported(read, caplog):
    read(format_gpx([format_gpx_point(0, children="<hdop>7</hdop>")]))
    assert "accuracy is 21 m" in caplog.text


@given(st.sets(st.sampled_from(TIMES_S), min_size=1, max_size=9))
def test_points_dated_1024_weeks_early_are_corrected(read, early):
    points = (format_gpx_point(x, x - 1024 * 7 * 86_400 * (x in early)) for x in TIMES_S)
    assert_drive(read(format_gpx(points))[0])


@pytest.mark.parametrize(("count", "age_s"), [(1, 90), (1, 86_400), (3, 7200), (9, 1.4e9)])
def test_stale_points_before_the_drive_are_dropped(read, caplog, count, age_s):
    stale = [format_gpx_point(-500, index - age_s) for index in range(count)]
    assert_drive(read(format_gpx([*stale, *map(format_gpx_point, TIMES_S)]))[0])
    assert f"dropped {count} stale points" in caplog.text


def test_a_short_pause_after_the_first_point_is_kept_and_reported(read, caplog):
    times_s = [0, *range(20, 30)]
    assert_drive(read(format_gpx(map(format_gpx_point, times_s)))[0], times_s)
    assert "subtract 20.0 from --gnss-offset" in caplog.text


def test_a_stale_position_with_a_current_time_keeps_the_alignment(read, caplog):
    points = [format_gpx_point(-500, 0), *map(format_gpx_point, TIMES_S[1:])]
    assert_drive(read(format_gpx(points))[0], TIMES_S[1:])
    assert "far from the rest" in caplog.text


def test_a_drive_before_a_long_pause_is_kept(read):
    times_s = [*range(10), *range(500, 600)]
    assert_drive(read(format_gpx(map(format_gpx_point, times_s)))[0], times_s)


@given(st.sets(st.sampled_from(TIMES_S[1:-1])))
def test_untimed_points_are_timed_by_their_neighbours(read, untimed):
    points = [format_gpx_point(x, None if x in untimed else x) for x in TIMES_S]
    ends = [format_gpx_point(x, None) for x in (-1, 21)]
    assert_drive(read(format_gpx([ends[0], *points, ends[1]]))[0])


@given(st.integers(2, 10), st.integers(0, 9), st.integers(0, 9), st.booleans())
def test_points_in_one_whole_second_are_spread(read, rate_hz, first, extra, is_newest_first):
    indices = range(first % rate_hz, 5 * rate_hz + extra)
    times_s = [(index - indices[0]) / rate_hz for index in indices]
    points = [format_gpx_point(x, i // rate_hz) for x, i in zip(times_s, indices, strict=True)]
    assert_drive(read(format_gpx(points[:: -1 if is_newest_first else 1]))[0], times_s)


@given(st.integers(2, 30))
def test_a_sparse_track_is_interpolated_to_1_hz(read, step_s):
    points = (format_gpx_point(step_s * x, children="<speed>14</speed>") for x in range(4))
    fixes, speeds = read(format_gpx(points))
    assert_drive(fixes, range(3 * step_s + 1))
    assert speeds == [Speed(fix.stamp, SPEED_M_S) for fix in fixes]


@pytest.mark.parametrize("step_s", [3, 5, 10])
def test_an_interpolated_bend_is_within_its_stated_accuracy(read, step_s):
    def get_offset(time_s):
        return cmath.rect(100, SPEED_M_S * time_s / 100)

    points = (format_gpx_point(x, position=degrees(get_offset(x))) for x in range(0, 61, step_s))
    for fix in read(format_gpx(points))[0][step_s:-step_s]:
        assert abs(geodesy.offset(ORIGIN, fix.point) - get_offset(fix.stamp)) < fix.accuracy_m


def test_a_tunnel_is_not_interpolated_but_a_standstill_is(read):
    times_s = [*range(20), *range(29, 50)]
    assert_drive(read(format_gpx(map(format_gpx_point, times_s)))[0], times_s)
    points = (format_gpx_point(x, x + 90 * (x > 10)) for x in TIMES_S)
    assert [fix.stamp for fix in read(format_gpx(points))[0]] == list(range(111))


@pytest.mark.parametrize("step_s", [1, 5])
def test_the_limit_has_no_gaps_between_sparse_points(read, tmp_path, step_s):
    pending, _ = read(format_gpx(map(format_gpx_point, TIMES_S[::step_s])))

    def measure(time_s, *_):
        while pending and pending[0].stamp <= time_s:
            yield pending.pop(0)

    roadmap = make_map(tmp_path, straight((-100, 100), (140, 50)))
    moments = drive([], SPEED_M_S, 5, 20, map=roadmap, sensors=measure)
    assert changes(moment.result.speed_limit_kph for moment in moments) == [None, 100, 50]


@pytest.mark.parametrize(
    ("types", "accuracy_m", "speed_count"),
    [
        (("GGA", "RMC"), 2.7, 21),
        (("RMC", "VTG", "GGA", "GST"), 0.4, 21),
        (("RMC",), 5, 21),
        (("GGA",), 2.7, 0),
        (("GLL", "VTG"), 5, 21),
    ],
)
def test_nmea_sentences_of_one_epoch_give_one_fix(read, types, accuracy_m, speed_count):
    fixes, speeds = read("".join(format_nmea(time_s, types) for time_s in TIMES_S))
    assert_drive(fixes)
    assert fixes[0].accuracy_m == pytest.approx(accuracy_m)
    assert [speed.m_s for speed in speeds] == pytest.approx([SPEED_M_S] * speed_count, abs=0.01)


@pytest.mark.parametrize(
    "transform",
    [
        lambda line: f"NMEA,{line},1780531190000\n",
        lambda line: f"\xb5b\x01\x07\0${line}\r",
        lambda line: line.partition("*")[0] + "\n",
    ],
    ids=["prefixed", "mixed with binary", "without checksums"],
)
def test_nmea_is_read_as_loggers_wrap_it(read, transform):
    lines = "".join(map(format_nmea, TIMES_S)).splitlines()
    assert_drive(read("".join(map(transform, lines)), "drive.log")[0])


def test_void_and_corrupt_nmea_sentences_give_no_fix(read, caplog):
    epochs = [format_nmea(time_s, ("RMC",), is_valid=time_s != 5) for time_s in TIMES_S]
    epochs[19], epochs[20] = epochs[19].replace("4900", "4800"), epochs[20][:36]
    cold_start = format_sentence("GPRMC,,V,,,,,,,,,,N") + format_nmea(-4000, is_valid=False)
    assert_drive(read(cold_start + "".join(epochs))[0], [*range(5), *range(6, 19)])
    assert "skipped 2 truncated or corrupt" in caplog.text


SAMPLES = [
    format_gpx(format_gpx_point(x, children="<speed>14</speed>") for x in (0, 1, 1, 5)),
    "".join(map(format_nmea, (0, 1, 5))).replace("*", "\n"),
    *(
        format_table("time,lat,lon", lambda x, *y, f=f: "{},{},{}".format(f(x), *y), (0, 5, 12))
        for f in TIME_FORMATS.values()
    ),
]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 9), st.text("0159.,:-eE \n", max_size=6))


@pytest.mark.parametrize("sample", SAMPLES, ids=["gpx", "nmea", *TIME_FORMATS])
@given(edits=st.lists(EDITS, max_size=3))
def test_a_corrupt_track_gives_ordered_fixes_or_an_input_error(read, sample, edits):
    for fraction, length, text in edits:
        index = int(fraction * len(sample))
        sample = sample[:index] + text + sample[index + length :]
    with suppress(InputError):
        stamps = [0, *(fix.stamp for fix in read(sample)[0]), math.inf]
        assert all(earlier <= later for earlier, later in pairwise(stamps))


def test_a_large_table_takes_at_most_five_times_its_size_in_memory(tmp_path):
    path = tmp_path / "large.csv"
    rows = (f"{index // 5},49.{index:07},8.4000129,14\n" for index in range(30_000))
    path.write_text("time,lat,lon,speed\n" + "".join(rows))
    read_track(path)  # Imports and caches are no cost of the file.
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_track(path)) == 60_000
        assert tracemalloc.get_traced_memory()[1] < 5 * path.stat().st_size
    finally:
        tracemalloc.stop()

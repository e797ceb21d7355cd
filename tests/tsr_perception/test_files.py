"""Files as people save them, and outputs on a machine that fails."""

import csv
import json
import os
import resource
import signal
import struct
import subprocess
import sys
import time
import zlib
from contextlib import suppress

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import save, scene
from tests.support.videos import write_video
from tsr_perception import InputError, open_footage
from tsr_perception.common import tables
from tsr_perception.edge.link_sim.traces import read_trace
from tsr_perception.inputs.messages import split_topics

STOP = scene(("stop", 300, 80, 60))
COMMAND = [sys.executable, "-m", "tsr_perception"]


def signs(pipeline, path):
    return [
        [(sign.label, round(sign.box[0] / 20)) for sign in pipeline.process(frame.image).signs]
        for frame in open_footage(path)
    ]


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("alpha.PNG", cv2.cvtColor(STOP, cv2.COLOR_BGR2BGRA)),
        ("deep.png", STOP.astype(np.uint16) * 257),
        ("12 bits.Tiff", STOP.astype(np.uint16) * 16),
        ("灰色.jpeg", cv2.cvtColor(STOP, cv2.COLOR_BGR2GRAY)),
        ("portrait.webp", scene(("stop", 300, 80, 60), size=(400, 720))),
        ("4k.jpg", np.pad(STOP, ((0, 1760), (0, 3200), (0, 0)))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_picture_gives_the_same_sign(stills, tmp_path, name, image):
    assert signs(stills, save(tmp_path / name, image)) == [[("stop", 15)]]


def test_a_photo_is_turned_as_its_exif_says(stills, tmp_path):
    jpeg = cv2.imencode(".jpg", np.rot90(STOP))[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    marker = b"\xff\xe1" + struct.pack(">H", len(exif) + 2)
    (tmp_path / "turned.jpg").write_bytes(jpeg[:2] + marker + exif + jpeg[2:])
    assert signs(stills, tmp_path / "turned.jpg") == [[("stop", 15)]]


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("Straße: 1.MP4", "libx264", "yuv420p"),
        ("deep.mov", "libx265", "yuv420p10le"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.ts", "mpeg2video", "yuv420p"),
        ("a.mkv", "ffv1", "bgr0"),
    ],
)
def test_each_kind_of_video_gives_the_same_sign(stills, tmp_path, name, codec, pixels):
    assert (
        signs(stills, write_video(tmp_path / name, [STOP] * 3, codec, pixels))
        == [[("stop", 15)]] * 3
    )


def test_stray_files_in_a_folder_neither_count_nor_block(stills, tmp_path):
    save(tmp_path / "1.png", STOP)
    for name in ("Thumbs.db", "._1.png", "clip.mp4", "empty.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    os.mkfifo(tmp_path / "pipe.png")
    assert signs(stills, tmp_path) == [[("stop", 15)]]


@pytest.mark.parametrize("side", [8193, 10_000, 30_000])
def test_a_huge_picture_is_refused_by_its_header(refusal, tmp_path, side):
    png = bytearray(cv2.imencode(".png", STOP)[1].tobytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    assert "over 8192 px a side" in refusal("run", tmp_path / "huge.png")
    # Its pixels are missing, so decoding it would have called it damaged.
    with pytest.raises(InputError, match="over 8192 px a side"):
        list(open_footage(tmp_path / "huge.png"))


def test_a_phones_formats_give_the_whole_picture_alone_and_in_a_folder(tmp_path):
    picture = PIL.Image.fromarray(STOP[..., ::-1])
    pillow_heif.from_pillow(picture).save(tmp_path / "1.HEIC", tile_size=256, quality=80)
    assert b"grid" in (tmp_path / "1.HEIC").read_bytes()
    turned = PIL.Image.Exif()
    turned[0x112] = 6
    picture.rotate(90, expand=True).save(tmp_path / "2.avif", exif=turned, speed=10)
    picture.save(tmp_path / "3.jfif")
    frames = [*open_footage(tmp_path), *open_footage(tmp_path / "1.HEIC")]
    assert [frame.source for frame in frames] == ["1.HEIC", "2.avif", "3.jfif", "1.HEIC"]
    for frame in frames:
        assert np.abs(frame.image.bgr.astype(int) - STOP).mean() < 4


def test_a_picture_that_a_folder_leaves_out_is_named(tmp_path, caplog):
    save(tmp_path / "1.png", STOP)
    PIL.Image.fromarray(STOP).save(tmp_path / "2.gif")
    assert (len(list(open_footage(tmp_path))), "2.gif" in caplog.text) == (1, True)


@pytest.mark.parametrize("name", ["1.png", "1.mp4", "", "bag"])
def test_a_name_in_latin_1_is_read_and_shown(cli, tmp_path, name):
    folder = tmp_path / os.fsdecode(b"Stra\xdfe")
    path = folder / f"{folder.name} {name}"
    image = save(folder / f"{folder.name} 1.png", STOP)
    if name == "1.mp4":
        write_video(path, [STOP])
    elif name == "bag":
        assert cli("record", image, path)[0] == 0
    outputs = ["--report", folder / "a.html", "--video", folder / "a.mp4"]
    code, out, _ = cli("run", path if name else folder, *outputs)
    source = "/camera/image_raw" if name == "bag" else f"Stra\\xdfe {name or '1.png'}"
    assert (code, json.loads(out)["source"]) == (0, source)


@pytest.mark.parametrize("name", ["a.png", "a.csv"])
def test_a_huge_file_is_refused_by_its_size(refusal, tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(10**9)
    how = ["--edge", "local", "--link", tmp_path / name] if name == "a.csv" else []
    assert " MB" in refusal("run", save(tmp_path / "b.png", STOP) if how else tmp_path / name, *how)


@pytest.fixture
def bag(cli, tmp_path):
    cli("record", write_video(tmp_path / "a.mkv", [STOP] * 3, "ffv1", "bgr0"), tmp_path / "bag")
    return tmp_path / "bag"


def test_a_bag_that_is_cut_short_does_not_pass_for_whole(bag, cli):
    storage = next(bag.glob("*.db3"))
    storage.write_bytes(storage.read_bytes()[:-900_000])
    for path in (bag, storage):
        code, _, err = cli("run", path)
        assert (code, "not a readable bag" in err) == (2, True)


def test_a_video_that_is_cut_short_gives_its_frames_and_says_so(cli, tmp_path, caplog):
    video = write_video(tmp_path / "a.avi", [STOP] * 20, "mjpeg", "yuvj420p")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    code, out, _ = cli("run", video)
    assert (code, "cut short" in caplog.text) == (0, True)
    assert json.loads(out.splitlines()[5])["signs"][0]["label"] == "stop"


@pytest.mark.parametrize("command", [("record", "new"), ("run", "--video", "new.avi")])
def test_a_full_disk_gives_one_line_and_leaves_nothing(bag, tmp_path, command):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    before, arguments = set(tmp_path.iterdir()), [command[0], bag, *command[1:]]
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=tmp_path, preexec_fn=little_room, capture_output=True, text=True
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("stop", "left"), [(signal.SIGKILL, [".partial", "in"]), (signal.SIGTERM, ["in"])]
)
def test_a_killed_recording_leaves_no_bag(tmp_path, stop, left):
    first = save(tmp_path / "in/0.png", STOP)
    for index in range(1, 2000):
        (tmp_path / f"in/{index}.png").symlink_to(first)
    with subprocess.Popen([*COMMAND, "record", "in", "bag"], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.rglob("*.db3")):
            time.sleep(0.01)
        process.send_signal(stop)
    assert sorted(path.name[:8] for path in tmp_path.iterdir()) == left


cells = st.text("ab1. é", min_size=1, max_size=5).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1), st.sampled_from(",;\t|"), st.booleans())
def test_a_table_gives_its_cells_whatever_separates_them(tmp_path_factory, rows, separator, titled):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    lines = ["My signs", ""] * titled + [separator.join(row) for row in [("NAME", "id"), *rows]]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    assert [tuple(row.values()) for _, row in tables.read_records(path, ("Name", "Id"))] == rows


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5),
    st.sampled_from(".,"),
    st.sampled_from(",;\t"),
)
def test_numbers_read_the_same_in_any_locale(tmp_path_factory, thousandths, mark, separator):
    values = [0.5, 1.234, 1234, *(value / 1000 for value in thousandths)]
    spelt = [str(value).replace(".", mark) for value in values]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [("a", "b"), *zip(spelt, spelt, strict=True)]
        )
    assert [
        tables.parse_number(row["b"], at) for at, row in tables.read_records(path, ("a", "b"))
    ] == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\n1\t1,234", "line 2: '1,234' is ambiguous"),
        ("a;b\n0.5;1,234", "line 2: '1,234' is ambiguous"),
        ("a;b\n0,5;1.234", "line 2: '1.234' is ambiguous"),
        ("a,b\n1,12,5", "line 2: more cells"),
        *(
            (f"a;b\n1;{cell}", "line 2: .* has thousands separators")
            for cell in ("1,234.5", "1.234,5", "1.234.567", "1\xa0234", "1'234")
        ),
    ],
)
def test_a_comma_that_could_mean_two_things_is_named(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        [
            tables.parse_number(row["b"], at)
            for at, row in tables.read_records(tmp_path / "a.csv", ("a", "b"))
        ]


def test_a_trace_with_decimal_commas_is_the_same_trace(tmp_path):
    text = "pub_time(ms);delay(ms)\n0.5;12.25\n100.5;31.125\n"
    (tmp_path / "point.csv").write_text(text)
    (tmp_path / "comma.csv").write_text(text.replace(".", ","))
    assert read_trace(tmp_path / "comma.csv") == read_trace(tmp_path / "point.csv")


@given(st.text("/ab,[] '", max_size=20))
def test_a_list_of_topics_is_refused_or_reads_back(text):
    with suppress(InputError):
        topics = split_topics(text)
        assert split_topics(",".join(topics)) == split_topics(str(topics)) == topics

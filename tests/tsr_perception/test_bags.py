import shutil
import tempfile
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer, storage_mcap

from tests.support.videos import MOVING, packets, which
from tsr_perception import InputError, open_footage
from tsr_perception.inputs.bags import decompression
from tsr_perception.inputs.bags.discovery import find_bag
from tsr_perception.inputs.bags.reader import typestore
from tsr_perception.inputs.messages import COMPRESSED_IMAGE, IMAGE, Decoder


def write(path, topics=("/cam",), storage=StoragePlugin.MCAP, compression=None):
    types = typestore().types
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic in topics:
            connection = writer.add_connection(topic, IMAGE, typestore=typestore())
            for index in range(3):
                header = types["std_msgs/msg/Header"](
                    types["builtin_interfaces/msg/Time"](0, 0), ""
                )
                image = types[IMAGE](header, 2, 2, "mono8", 0, 2, np.full(4, index, np.uint8))
                writer.write(
                    connection, (index + 1) * 10**9, typestore().serialize_cdr(image, IMAGE)
                )
    return path


def contents(path, **how):
    return [(frame.stamp, frame.image.bgr.max()) for frame in open_footage(path, **how)]


@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", StoragePlugin)
def test_each_storage_is_read_and_zero_stamps_become_the_bags(tmp_path, storage, compression):
    bag = write(tmp_path / "bag", storage=storage, compression=compression)
    assert contents(bag) == contents(bag / "metadata.yaml") == [(1, 0), (2, 1), (3, 2)]


def test_a_bag_needs_no_metadata(tmp_path):
    bag = write(tmp_path / "bag")
    (bag / "metadata.yaml").unlink()
    assert len(contents(bag)) == len(contents(bag / "bag.mcap")) == 3


@pytest.mark.parametrize("name", ["run#2/bag", "run#2", "50%25", "why?"])
def test_a_bags_name_may_hold_a_uris_characters(cli, tmp_path, name):
    assert cli("record", write(tmp_path / "in"), tmp_path / name)[0] == 0
    assert contents(tmp_path / name) == contents(tmp_path / "in")
    assert {path.name for path in tmp_path.iterdir()} == {"in", name.partition("/")[0]}


def test_several_cameras_need_a_choice(tmp_path):
    bag = write(tmp_path / "bag", ("/left", "/right"))
    for wanted in ("", "/rear"):
        with pytest.raises(InputError, match="choose one of /left, /right"):
            open_footage(bag, topic=wanted)
    assert len(contents(bag, topic="right")) == 3


def test_missing_messages_are_noticed(tmp_path):
    path = write(tmp_path / "bag") / "metadata.yaml"
    path.write_text(path.read_text().replace("message_count: 3", "message_count: 4"))
    with pytest.raises(InputError, match="3 of the 4 messages"):
        open_footage(path)


def test_rosbag2s_own_bags_give_every_message(data):
    listings = list((data / "rosbags").rglob("metadata.yaml"))
    assert len(listings) == 5
    for listing in listings:
        bag, metadata = find_bag(listing), yaml.safe_load(listing.read_text())
        assert (
            len(list(bag.records(bag.types)))
            == metadata["rosbag2_bagfile_information"]["message_count"]
        )


def test_a_bag_without_images_names_its_topics(data, refusal):
    assert "no image topic (its topics: " in refusal("run", data / "rosbags/rosbag2/mcap/talker")
    assert len(contents(data / "rosbags/ait_images")) == 3


def write_raw(path, messages, kind=IMAGE, storage=StoragePlugin.MCAP, compression=None):
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/cam", kind, typestore=typestore())
        for time_ns, data in messages:
            writer.write(connection, time_ns, data)
    return path


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        (StoragePlugin.SQLITE3, CompressionMode.MESSAGE),
        (StoragePlugin.SQLITE3, CompressionMode.FILE),
        (StoragePlugin.MCAP, CompressionMode.STORAGE),
    ],
)
def test_a_bag_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, storage, compression):
    bag = write_raw(tmp_path / "bag", [(1, bytes(20_000_000))], IMAGE, storage, compression)
    monkeypatch.setattr(decompression, "LARGEST_BYTES", 1_000_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match="unpacks to over"):
        contents(bag)
    assert list(tmp_path.iterdir()) == [bag]


@pytest.mark.parametrize("method", ["zstd", "lz4"])
def test_a_chunk_that_understates_its_size_is_not_unpacked_whole(method):
    packed = {"zstd": decompression.zstd, "lz4": decompression.lz4.frame}[method].compress(
        bytes(10**7)
    )
    assert len(storage_mcap.DECOMPRESSORS[method](packed, 10)) <= decompression.BLOCK_BYTES


def test_only_chunks_that_overlap_count_towards_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "MOST_HELD_BYTES", 5_000_000)
    running = write_raw(tmp_path / "running", [(time, bytes(2_000_000)) for time in range(4)])
    assert open_footage(running).count == 4
    with pytest.raises(InputError, match="share one moment"):
        open_footage(write_raw(tmp_path / "stopped", [(1, bytes(2_000_000))] * 4))


def test_a_packed_bag_does_not_fill_the_temporary_folder(tmp_path, monkeypatch):
    bag = write(tmp_path / "bag", compression=CompressionMode.FILE)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(InputError, match="TMPDIR"):
        open_footage(bag)


def test_stamps_that_stand_still_advance_as_they_were_recorded(tmp_path):
    types = typestore().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](50, 0), "")
    image = types[IMAGE](header, 2, 2, "mono8", 0, 2, np.zeros(4, np.uint8))
    data = typestore().serialize_cdr(image, IMAGE)
    bag = write_raw(tmp_path / "bag", [(time * 10**9, data) for time in (7, 8, 10)])
    assert [frame.stamp for frame in open_footage(bag)] == [50, 51, 53]


def video_bag(path, form, encoded, lost=()):
    types = typestore().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    messages = [
        types[COMPRESSED_IMAGE](header, form, np.frombuffer(data, np.uint8)) for data in encoded
    ]
    kept = [
        ((number + 1) * 10**9, typestore().serialize_cdr(message, COMPRESSED_IMAGE))
        for number, message in enumerate(messages)
        if number not in lost
    ]
    return write_raw(path, kept, COMPRESSED_IMAGE)


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [
        ("h264", "libx264", {"tune": "zerolatency"}),
        ("h264", "libx264", {"x264-params": "b-adapt=0:bframes=3"}),
        ("H.265", "libx265", {"tune": "zerolatency", "x265-params": "log-level=none"}),
    ],
)
def test_a_video_stream_gives_every_frame_with_its_stamp(tmp_path, caplog, form, codec, options):
    frames = open_footage(video_bag(tmp_path / "bag", form, packets(codec, options)))
    assert [(frame.stamp, which(frame.image.bgr)) for frame in frames] == [
        (number + 1, number) for number in range(len(MOVING))
    ]
    assert not caplog.text


@pytest.mark.parametrize("profile", ["baseline", "high"])
def test_no_frame_is_painted_on_a_lost_one(tmp_path, caplog, profile):
    options = {
        "tune": "zerolatency",
        "profile": profile,
        "x264-params": "keyint=8:scenecut=0:cqm=jvt",
    }
    bag = video_bag(tmp_path / "bag", "h264", packets("libx264", options), lost=(0, 11))
    frames = [(frame.stamp - 1, which(frame.image.bgr)) for frame in open_footage(bag)]
    assert frames == [(number, number) for number in (8, 9, 10, 16, 17, 18, 19)]
    assert "next key frame" in caplog.text


@given(st.lists(st.binary(max_size=30), max_size=4), st.sampled_from([b"\x67", b"\x41", b"\x65"]))
def test_any_bytes_in_a_video_stream_are_refused_or_give_no_frame(payloads, unit):
    decoder, header = Decoder(), SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=0))
    for payload in payloads:
        data = b"".join(b"\0\0\1" + kind + payload for kind in (b"\x67", unit))
        with suppress(InputError):
            assert decoder.decode(SimpleNamespace(header=header, format="h264", data=data)) == []

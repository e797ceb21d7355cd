"""`run --save-bag`, read as a viewer would: by the definitions in the file alone."""

import json
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from tests.support.pictures import scene
from tsr_perception import RawFrame
from tsr_perception.inputs.bag_writer import header_at, new_bag
from tsr_perception.inputs.bags.reader import typestore
from tsr_perception.inputs.messages import CAMERA_INFO, COMPRESSED_IMAGE, jpeg_fields
from tsr_perception.topics.contents import TYPES

ROOT = Path(__file__).parents[2]


@pytest.fixture
def calibrated(tmp_path):
    info = {"width": 640, "height": 360, "k": [600, 0, 320, 0, 600, 180, 0, 0, 1]}
    with new_bag(tmp_path / "in", typestore()) as bag:
        for number in range(4):
            frame = RawFrame.from_bgr(scene(("stop", 450 + number, 80, 60), size=(640, 360)))
            picture = jpeg_fields(header_at(1 + number / 10, "front"), frame.bgr)
            bag.write("/front/camera_info", CAMERA_INFO, 1 + number / 10, info)
            bag.write("/front/image/compressed", COMPRESSED_IMAGE, 1.01 + number / 10, picture)
    return tmp_path / "in"


def test_a_saved_bag_holds_the_nodes_topics_and_plays_again(cli, refusal, calibrated, tmp_path):
    command = ("run", calibrated, "--topic", "/front/image", "--save-bag", tmp_path / "out")
    (sign,) = json.loads(cli(*command)[1].splitlines()[-1])["signs"]
    assert sign["position_m"] == pytest.approx([2.4, -1.1, 9], rel=0.15)
    assert [path.suffix for path in sorted((tmp_path / "out").iterdir())] == [".yaml", ".mcap"]
    heard = defaultdict(list)
    with AnyReader([tmp_path / "out"]) as reader:
        for connection, _, data in reader.messages():
            topic = connection.topic.removeprefix("/sign_guard/")
            heard[topic].append(reader.deserialize(data, connection.msgtype))
        latched_topics = {
            connection.topic
            for connection in reader.connections
            for profile in connection.ext.offered_qos_profiles
            if profile.durability == QosDurability.TRANSIENT_LOCAL
        }
    assert latched_topics == {f"/sign_guard/{x}" for x in ("speed_cap", "speed_limit", "state")}
    assert (heard["speed_cap"][-1].state, heard["speed_cap"][-1].mode) == ("unknown", "nominal")
    assert {len(messages) for messages in heard.values()} == {4}
    assert set(TYPES) - set(heard) == {"debug_image", "disagreements"}
    assert [x.signs[0].verdict for x in heard["signs"]] == ["pending"] * 2 + ["trusted"] * 2
    (placed,) = heard["detections_3d"][-1].detections
    assert [getattr(placed.bbox.center.position, axis) for axis in "xyz"] == sign["position_m"]
    assert (placed.bbox.size.y, placed.bbox.center.orientation.w) == (pytest.approx(0.9), 1)
    texts = [marker.text for marker in heard["markers"][-1].markers]
    assert texts == ["limit unknown | nominal", "", f"#{sign['track']} stop: trusted"]
    again = json.loads(cli("run", tmp_path / "out")[1].splitlines()[-1])
    assert [(x["label"], x["verdict"]) for x in again["signs"]] == [("stop", "trusted")]
    assert "exists already" in refusal(*command)


def test_the_definitions_are_those_of_the_message_files():
    folders = ROOT / "ros2_ws/src/tsr_msgs/msg", ROOT / "tests/ros/stand_ins/vision_msgs/msg"
    wanted = [
        [f"{folder.parent.name}/msg/{path.stem}"]
        + [line for line in path.read_text().splitlines() if line and line[0] != "#"]
        for folder in folders
        for path in sorted(folder.glob("*.msg"))
    ]
    text = (files("tsr_perception.topics") / "definitions.txt").read_text()
    assert [part.splitlines() for part in text.split("\n\n")] == wanted


@pytest.mark.parametrize("name", ["sign_guard.rviz", "foxglove.json"])
def test_a_viewers_layout_names_only_topics_that_exist(name):
    words = json.dumps(yaml.safe_load((ROOT / "viewers" / name).read_text())).split('"')
    topics = {x.removeprefix("/sign_guard/").partition(".")[0] for x in words if x[:1] == "/"}
    assert "markers" in topics
    assert topics <= set(TYPES)

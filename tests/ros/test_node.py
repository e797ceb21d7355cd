"""The installed node and player, in processes of their own, over real DDS."""

import json
import math
import sys
from array import array
from pathlib import Path

import cv2
import msgspec
import pytest
import yaml

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tsr_msgs.msg import GuardState, TrafficSignArray
from vision_msgs.msg import Detection2DArray

from tests.support.pictures import encode, save, scene
from tsr_perception import Settings
from tsr_perception.ros.parameters import NodeSettings

TOPIC = "/camera/image_raw"
STOP = scene(("stop", 900, 200, 52), size=(1360, 800))
YAML = Path(__file__).parents[2] / "launch/sign_guard.yaml"


def message(encoding="bgr8", frame_id="", **changes):
    frame = encode(STOP, encoding, padding=16)
    fields = {
        "width": frame.width,
        "height": frame.height,
        "step": frame.step,
        "encoding": encoding,
    }
    image = Image(**{**fields, "data": array("B", frame.data), **changes})
    image.header.frame_id = frame_id
    return image


def replay(ros, bag, *options):
    return ros.start("sign-guard", "play", bag, "--node", "/sign_guard", "--to", TOPIC, *options)


def test_every_real_frame_of_a_bag_is_answered_as_the_command_line_does(ros, cli, data, tmp_path):
    (tmp_path / "frames").mkdir()
    for path in sorted((data / "gtsdb/test").glob("*.webp"))[:40]:
        (tmp_path / "frames" / path.name).symlink_to(path)
    cli("record", tmp_path / "frames", tmp_path / "bag", "--topic", "/front/image", "--fps", 500)
    expected = [
        json.loads(line)
        for line in cli("run", tmp_path / "bag", "--stills", "--device", "cpu")[1].splitlines()
    ]
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    states = ros.listen(GuardState, "/sign_guard/state")
    guard = ros.start_guard(stills=True)
    ros.wait_until(lambda: states)  # The node has discovered us.
    player = replay(ros, tmp_path / "bag")
    ros.wait_until(lambda: player.poll() is not None and len(answers) >= 40)
    assert [answer.header.stamp.nanosec for answer in answers] == [n * 2_000_000 for n in range(40)]
    assert [[(s.box.tolist(), s.label, s.verdict) for s in answer.signs] for answer in answers] == [
        [(s["box"], s["label"], s["verdict"]) for s in frame["signs"]] for frame in expected
    ]
    assert sum(sign.verdict == "trusted" for answer in answers for sign in answer.signs) > 30
    assert (player.returncode, ros.interrupt(guard)) == (0, 0)


def test_a_player_that_starts_first_waits_for_the_node_and_gives_it_the_clock(ros, cli, tmp_path):
    for index in range(5):
        save(tmp_path / f"frames/{index}.png", STOP)
    cli("record", tmp_path / "frames", tmp_path / "bag", "--compressed")
    states = ros.listen(GuardState, "/sign_guard/state")
    player = replay(ros, tmp_path / "bag", "--clock", "--delay", 0)
    guard = ros.start_guard(use_sim_time=True)
    ros.wait_until(lambda: player.poll() is not None and states and states[-1].frames_received >= 5)
    assert (states[-1].header.stamp.sec, states[-1].mode) == (0, "nominal")
    assert "frame 2: stop" in guard.log.read_text()  # Trusted on its third frame.


def test_a_best_effort_camera_in_any_encoding_with_bad_frames_between(ros):
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    camera = ros.node.create_publisher(Image, TOPIC, qos_profile_sensor_data)
    guard = ros.start_guard(stills=True, dead_picture_s=0)

    def send_until(condition, image):
        ros.wait_until(condition, lambda: camera.publish(serialize_message(image)))

    def is_answered(name):
        return lambda: answers and answers[-1].header.frame_id == name

    def is_reported(cause):
        return lambda: reports and cause in reports[-1].status[0].message

    for encoding in ("rgb8", "bgra8", "mono16", "yuv422_yuy2", "uyvy", "nv12", "bayer_rggb8"):
        send_until(is_answered(encoding), message(encoding, encoding))
        assert answers[-1].signs[0].label == "stop", encoding
    send_until(is_reported("does not fit"), message(height=801))
    send_until(is_reported("not supported"), Image(encoding="32FC1"))
    send_until(is_answered("after"), message(frame_id="after"))
    assert ros.interrupt(guard) == 0


def test_the_other_outputs_and_a_camera_that_falls_silent(ros):
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    detections = ros.listen(Detection2DArray, "/sign_guard/detections")
    pictures = ros.listen(Image, "/sign_guard/debug_image")
    states, reports = (
        ros.listen(GuardState, "/sign_guard/state"),
        ros.listen(DiagnosticArray, "/diagnostics"),
    )
    camera = ros.node.create_publisher(CompressedImage, "/front/image/compressed", 5)
    lens = ros.node.create_publisher(CameraInfo, "/front/camera_info", 5)
    image = CompressedImage(format="jpeg", data=array("B", cv2.imencode(".jpg", STOP)[1].tobytes()))
    info = CameraInfo(
        width=1360, height=800, k=[1000.0, 0.0, 680.0, 0.0, 1000.0, 400.0, 0.0, 0.0, 1.0]
    )
    ros.start_guard(image_topic="/front/image/compressed")
    ros.wait_until(
        lambda: (
            pictures
            and detections
            and detections[-1].detections
            and answers
            and answers[-1].signs[0].range_m > 0
        ),
        lambda: (lens.publish(info), camera.publish(image)),
    )
    sign, (found,) = answers[-1].signs[0], detections[-1].detections
    assert sign.bearing_rad == pytest.approx(-math.atan(0.246), abs=0.01)
    assert sign.range_m == pytest.approx(17.3, abs=1.5)  # A stop sign is 0.9 m high.
    assert (found.results[0].hypothesis.class_id, found.id) == ("stop", str(sign.track))
    assert found.bbox.center.position.x == pytest.approx(926, abs=4)
    assert (pictures[0].width, len(pictures[0].data)) == (1360, STOP.size)
    ros.wait_until(
        lambda: states[-1].mode == "minimal_risk" and "silent" in reports[-1].status[0].message
    )
    facts = {item.key: item.value for item in reports[-1].status[0].values}
    assert facts["guard"] == "on"
    assert (facts["why this back end"], "ONNX Runtime" in facts["back end"]) == (
        "the CPU was asked for",
        True,
    )


def test_a_lifecycle_manager_can_reconfigure_the_node(ros):
    answers, states = (
        ros.listen(TrafficSignArray, "/sign_guard/signs"),
        ros.listen(GuardState, "/sign_guard/state"),
    )
    camera, image = ros.node.create_publisher(Image, TOPIC, 1), message()
    guard = ros.start("sign_guard", "--ros-args", "--params-file", YAML)

    def go(*names):
        steps = (Transition(label=name) for name in names)
        return all(ros.call(ChangeState, "change_state", transition=step).success for step in steps)

    def change(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return (
            ros.call(SetParameters, "set_parameters", parameters=parameters).results[0].successful
        )

    ros.wait_until(lambda: states)
    assert (states[0].mode, states[0].reason) == ("starting", "not configured")
    assert not any(go(name) for name in ("activate", "deactivate", "cleanup"))
    for number in (Transition.TRANSITION_ACTIVATE, Transition.TRANSITION_CREATE, 255):
        assert not ros.call(ChangeState, "change_state", transition=Transition(id=number)).success
    assert not change("min_score", None)
    assert go("configure", "cleanup", "configure", "activate")
    assert not any(go(name) for name in ("configure", "activate", "cleanup"))
    ros.wait_until(
        lambda: answers and answers[-1].signs[0].edge == "stop", lambda: camera.publish(image)
    )
    assert go("deactivate", "activate", "deactivate", "activate")
    assert not change("stills", True)
    assert change("stills", False)  # As `ros2 param load` does with what it has already.
    assert go("deactivate", "cleanup")
    assert not change("device", "tpu")
    assert change("bundle", "/no/such/bundle")
    assert not go("configure")
    assert change("bundle", "")
    assert change("stills", True)
    assert change("edge", False)  # As `ros2 param set` reads a bare off,
    assert change("country", False)  # and Norway's code.
    assert go("configure", "activate")
    ros.wait_until(lambda: answers[-1].signs[0].track == -1, lambda: camera.publish(image))
    assert go("shutdown")
    assert ros.interrupt(guard) == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"bundle": "/no/such/bundle"}, "not a whole bundle"),
        ({"threads": 0}, "threads"),
        ({"optional_cameras": "/camera/image_raw"}, "any of those but the first"),
        ({"cap_file": YAML}, "holds no speed cap"),
        ({"image_topic": "not-a-topic"}, "not a topic name"),
        ({"region": "[0, 0, 1, 0.5]"}, "does not take its arguments"),
    ],
)
def test_a_node_that_cannot_start_says_why(ros, parameters, cause):
    guard = ros.start_guard(**parameters)
    assert guard.wait(60) == 2
    assert cause in guard.log.read_text()
    assert "Traceback" not in guard.log.read_text()


def test_an_unexpected_error_on_configure_is_logged_and_can_be_recovered_from(ros, tmp_path):
    (tmp_path / "faulty.py").write_text(
        "from tsr_perception.ros import main, perception\n"
        "perception.Pipeline = lambda **_: 1 / 0\n"
        "raise SystemExit(main.main())"
    )
    alone = ros.run(sys.executable, tmp_path / "faulty.py", "--ros-args", "-p", "autostart:=true")
    assert alone.wait(60) == 1
    assert "ZeroDivisionError" in alone.log.read_text()
    states = ros.listen(GuardState, "/sign_guard/state")
    ros.run(sys.executable, tmp_path / "faulty.py")
    assert not ros.call(ChangeState, "change_state", transition=Transition(id=1)).success
    assert ros.call(GetState, "get_state").current_state.label == "unconfigured"
    ros.wait_until(lambda: states and "after an error" in states[-1].reason)


def test_a_dump_of_the_parameters_starts_the_same_node_and_overrides_win(ros, tmp_path):
    def dump():
        names = ros.call(ListParameters, "list_parameters").result.names
        values = ros.call(GetParameters, "get_parameters", names=names).values
        return dict(zip(names, map(parameter_value_to_python, values), strict=True))

    first = ros.start_guard(threads=1)
    before, file = dump(), tmp_path / "dump.yaml"
    file.write_text(yaml.dump({"/sign_guard": {"ros__parameters": before}}))
    assert ros.interrupt(first) == 0
    ros.wait_until(lambda: not ros.node.count_publishers("/sign_guard/state"))
    overrides = {"country": "NO", "stills": True}
    later = ("--ros-args", "--params-file", file, "-p", "sign_guard:stills:=false")
    second = ros.start("sign_guard", f"--overrides={json.dumps(overrides)}", *later)
    ros.wait_until(lambda: "active, listening" in second.log.read_text())
    assert dump() == before | overrides


def test_the_parameter_file_shows_every_default():
    listed = yaml.safe_load(YAML.read_text())["/**/sign_guard"]["ros__parameters"]
    assert listed["edge"] == "local"
    assert listed["min_score"] == ""
    listed["min_score"] = None
    defaults = json.loads(msgspec.json.encode([Settings(), NodeSettings()]))
    assert {**listed, "autostart": False, "edge": "off"} == defaults[0] | defaults[1]

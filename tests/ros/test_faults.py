"""Whatever its cameras and its link do, the node stays up and names the cause."""

import re
from itertools import count, cycle

import numpy as np
import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from tsr_msgs.msg import GuardState, SpeedCap, SpeedLimit, TrafficSignArray

from tests.support.pictures import save, scene
from tests.support.ros_camera import STOP, Camera
from tsr_perception.roadmap import demo

FULL = scene(*(("stop", 10 + n % 12 * 52, 10 + n // 12 * 52, 40) for n in range(84)))


@pytest.fixture
def said(ros):
    """The message of the latest diagnostic whose name ends as given."""
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    return lambda name="perception": "".join(
        entry.message for r in reports[-1:] for entry in r.status if entry.name.endswith(name)
    )


def test_each_fault_of_a_camera_is_named_and_then_forgotten(ros, said):
    states, camera = ros.listen(GuardState, "/sign_guard/state"), Camera(ros, "/camera/image_raw")
    Camera(ros, "/elsewhere/image")
    guard = ros.start_guard(dead_picture_s=0.2, threads=1)

    def shows(cause, **how):
        ros.wait_until(lambda: cause in said(), lambda: camera.send(**how))

    shows("nominal")
    assert states[-1].speed_limit_kph == GuardState.LIMIT_UNKNOWN
    shows("frozen", is_live=False)
    ros.wait_until(lambda: states[-1].speed_limit_kph == GuardState.LIMIT_FAULT)
    shows("black", image=np.zeros_like(STOP))
    assert states[-1].mode == "minimal_risk"
    shows("from 640x400 bgr8 to 320x200 bgr8", image=STOP[::2, ::2])
    shows("to 640x400 yuyv", encoding="yuyv")
    shows("does not fit", height=401)
    shows("stay at 0", tenths=0)
    back = cycle([9, 5])
    ros.wait_until(lambda: "went back" in said(), lambda: camera.send(tenths=next(back)))
    shows("full of signs", image=FULL)
    ros.wait_until(
        lambda: "faster than they can be answered" in said(), lambda: camera.send(FULL), 0.01
    )
    ros.wait_until(
        lambda: "silent on /camera/image_raw; other image topics: /elsewhere/image" in said()
    )
    ros.wait_until(lambda: states[-1].mode == "nominal", camera.send)
    assert ros.interrupt(guard) == 0
    logged = re.findall(r"\[(\w+)\].*the mode is (.*)", guard.log.read_text())
    assert ("WARN", "minimal_risk: the camera is black or blank") in logged
    assert logged.count(("INFO", "nominal")) >= 2


def test_two_cameras_and_a_link_that_goes_and_comes(ros, said, tmp_path):
    (tmp_path / "tunnel.csv").write_text("seconds,network\n0,none\n6,5g\n")
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    front, side = Camera(ros, "/front"), Camera(ros, "/side")
    other = scene(("give_way", 200, 80, 60), size=(480, 300))
    link = {"edge": "local", "link": tmp_path / "tunnel.csv"}
    guard = ros.start_guard(image_topic="[/front, /side]", threads=1, **link)

    def both():
        front.send()
        side.send(other)

    def confirmed():
        return {(a.source, s.edge) for a in answers for s in a.signs if s.edge}

    ros.wait_until(lambda: "the edge is lost" in said("edge"), both)
    ros.wait_until(lambda: len(confirmed()) == 2 and said("edge") == "nominal", both)
    assert confirmed() == {("/front", "stop"), ("/side", "give_way")}
    tracks = {(answer.source, sign.track) for answer in answers for sign in answer.signs}
    assert len(tracks) == len({track for _, track in tracks})
    ros.wait_until(lambda: "silent" in said("/side") and said("/front") == "nominal", front.send)
    assert "silent on /side" in said()
    assert ros.interrupt(guard) == 0


@pytest.mark.parametrize("optional_cameras", ["[/side]", "[1]"])
def test_silent_optional_camera_is_reported_and_changes_no_mode(ros, said, optional_cameras):
    states, front = ros.listen(GuardState, "/sign_guard/state"), Camera(ros, "/front")
    cameras = {"image_topic": "[/front, /side]", "optional_cameras": optional_cameras}
    ros.start_guard(camera_start_s=0.1, threads=1, **cameras)
    ros.wait_until(lambda: "silent" in said("/side") and said() == "nominal", front.send)
    ros.wait_until(lambda: states and states[-1].listening)


def test_every_speed_type_is_subscribed_to(ros, tmp_path):
    demo.write_map(tmp_path / "map.db")
    caps, camera = ros.listen(SpeedCap, "/sign_guard/speed_cap"), Camera(ros, "/camera/image_raw")
    ros.node.create_publisher(Odometry, "/silent_odometry", 1)
    ros.start_guard(map=tmp_path / "map.db", threads=1)
    ros.wait_until(lambda: ros.node.count_subscribers("/silent_odometry"))
    publisher = ros.node.create_publisher(TwistWithCovarianceStamped, "/twist", 1)

    def publish_inputs():
        twist = TwistWithCovarianceStamped()
        twist.header.stamp, twist.twist.twist.linear.x = ros.node.get_clock().now().to_msg(), -3.0
        publisher.publish(twist)
        camera.send(tenths=ros.node.get_clock().now().nanoseconds // 10**8)

    ros.wait_until(lambda: caps and caps[-1].speed_m_s == pytest.approx(3), publish_inputs)


def test_a_looping_bag_on_simulated_time_gives_its_limit_on_each_lap(ros, said, cli, tmp_path):
    for index in range(24):
        width = round(400 / (16 - index)) if index < 12 else 0
        sign = [("speed_limit_70", 330 + 2 * width, 150 - width, width)] if width else []
        save(tmp_path / f"frames/{index}.png", scene(*sign))
    cli("record", tmp_path / "frames", tmp_path / "bag", "--fps", 10)
    states = ros.listen(GuardState, "/sign_guard/state")
    limits = ros.listen(SpeedLimit, "/sign_guard/speed_limit")
    guard = ros.start_guard(use_sim_time=True, threads=1)
    options = ("--node", "/sign_guard", "--loop", "--clock", "--delay", 0, "--rate", 2)
    ros.start("sign-guard", "play", tmp_path / "bag", *options)
    for limit in (70, GuardState.LIMIT_UNKNOWN, 70):
        states.clear()
        ros.wait_until(lambda limit=limit: limit in {state.speed_limit_kph for state in states})
    ros.wait_until(lambda: "went back" in said())
    wanted = {("limited", 70, "sign"), ("unknown", SpeedLimit.NO_NUMBER, "")}
    ros.wait_until(lambda: {(x.state, x.speed_limit_kph, x.source) for x in limits} == wanted)
    assert ros.interrupt(guard) == 0


def test_old_frames_are_never_nominal_but_another_clock_is_no_fault(ros):
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    states, camera = ros.listen(GuardState, "/sign_guard/state"), Camera(ros, "/camera/image_raw")
    clock = ros.node.create_publisher(Clock, "/clock", 1)
    ros.start_guard(use_sim_time=True, threads=1)  # So that only the test makes a frame old.
    tenths = count(10**7)

    def send(age_s):
        now = next(tenths)
        clock.publish(Clock(clock=Time(nanoseconds=now * 10**8).to_msg()))
        camera.send(tenths=now - 10 * age_s)

    def reaches(mode, age_s):
        answers.clear()
        ros.wait_until(
            lambda: answers and answers[-1].mode == states[-1].mode == mode,
            lambda: send(age_s),
            0.05,
        )

    ros.wait_until(lambda: states and states[-1].header.stamp.sec, lambda: send(3600))
    reaches("nominal", age_s=3600)
    reaches("nominal", age_s=0)
    reaches("minimal_risk", age_s=3)
    assert "old" in answers[-1].mode_reason
    reaches("nominal", age_s=0)

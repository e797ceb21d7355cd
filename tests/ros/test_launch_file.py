"""The launch file under ROS's own `launch`, alone and inside a vehicle's launch."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")
pytest.importorskip("launch_ros", reason="needs a ROS install: the wheels have no launch_ros")

from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from tests.support import gap_drive
from tests.support.pictures import scene
from tests.support.ros_camera import Camera
from tsr_perception.relay.stacks import STACKS
from tsr_perception.ros.messages import message_class

OURS = Path(__file__).parents[2] / "launch/sign_guard.launch.py"
PROGRAM = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import *
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetParameter

file, where, *arguments = sys.argv[1:]
pairs = [argument.split(":=") for argument in arguments]
actions = [IncludeLaunchDescription(AnyLaunchDescriptionSource(file), launch_arguments=pairs)]
if where != "alone":
    actions = [
        DeclareLaunchArgument("params_file", default_value=where),
        SetParameter("use_sim_time", True),
        ExecuteProcess(cmd=["sleep", "600"], name="controller"),
        *actions,
        DeclareLaunchArgument("link", default_value="base_link"),
        LogInfo(msg=["the sibling has ", LaunchConfiguration("link")]),
    ]
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription(actions))
sys.exit(service.run())
"""


@pytest.fixture
def launch(ros, tmp_path):
    (tmp_path / "nav2.yaml").write_text("controller_server: {ros__parameters: {threads: 9}}")
    started = []

    def start(*arguments, is_alone=False, file=OURS):
        where = "alone" if is_alone else tmp_path / "nav2.yaml"
        started.append(ros.run(sys.executable, "-u", "-c", PROGRAM, file, where, *arguments))
        return started[-1]

    yield start
    for process in started:  # On SIGTERM, launch would leave its processes behind.
        process.send_signal(signal.SIGINT)
        process.wait(60)


def pids(process, name):
    found = re.findall(
        rf"\[{name}-\d+\]: process started with pid \[(\d+)", process.log.read_text()
    )
    return list(map(int, found))


def test_in_a_parent_our_arguments_hold_nothing_leaks_and_a_dead_node_comes_back(ros, launch):
    parent = launch("image_topic:=/front", "country:=NO", "device:=cpu")
    names = ["image_topic", "country", "edge", "threads", "use_sim_time"]
    values = ros.call(GetParameters, "get_parameters", names=names).values
    assert list(map(parameter_value_to_python, values)) == ["/front", "NO", "local", 2, True]
    assert "the sibling has base_link" in parent.log.read_text()
    os.kill(pids(parent, "sign_guard")[0], signal.SIGKILL)
    ros.wait_until(lambda: parent.log.read_text().count("active, listening on /front") == 2)
    os.kill(pids(parent, "controller")[0], 0)
    assert ros.interrupt(parent) == 0


@pytest.mark.parametrize("argument", ["device:=tpu", "stills:=maybe", "bag:=/no/such/bag"])
def test_a_bad_argument_ends_our_own_launch_with_an_error_and_spares_a_parent(
    ros, launch, argument
):
    alone = launch(argument, is_alone=True)
    assert alone.wait(60) == 1
    assert argument.partition(":=")[2] in alone.log.read_text()
    assert len(pids(alone, "sign_guard")) <= 1
    parent = launch(argument)
    ros.wait_until(lambda: re.search("^sign_guard: ", parent.log.read_text(), re.MULTILINE))
    ros.wait_until(lambda: pids(parent, "controller"))
    os.kill(pids(parent, "controller")[0], signal.SIGUSR1)  # It is still there to be ended by us.
    assert parent.wait(60) == 1
    assert f"exit code {-signal.SIGUSR1}" in parent.log.read_text()


def test_example_keeps_the_speed_through_a_gap_and_respawns(ros, launch, data, tmp_path):
    bag_path, map_path = gap_drive.write_gap_drive(data, tmp_path)
    messages = ros.listen(message_class(STACKS["nav2"].message_type), "/car/speed_limit")
    example = OURS.with_name("example_vehicle.launch.py")
    arguments = f"bag:={bag_path}", f"map:={map_path}", "use_sim_time:=true"
    parent = launch(*arguments, is_alone=True, file=example)

    def get_speeds():
        return gap_drive.list_dwb_speeds(messages, 100)

    ros.wait_until(lambda: "the speed cap is 60" in parent.log.read_text())
    ros.wait_until(lambda: "took all" in parent.log.read_text() and get_speeds()[-1] == 60)
    for name in ("sign_guard", "sign_guard_relay"):
        os.kill(pids(parent, name)[0], signal.SIGKILL)
    ros.wait_until(lambda: get_speeds()[-1] == 0)
    camera = Camera(ros, "/camera/image_raw")
    ros.wait_until(lambda: get_speeds()[-1] == 60, lambda: camera.send(scene()))
    assert ros.interrupt(parent) == 0
    speeds = get_speeds()
    assert (speeds[0], max(speeds[speeds.index(60) :])) == (0, 60)

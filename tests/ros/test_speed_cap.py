"""The node and the relay together: no gap, restart or deactivation raises the speed."""

import json

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from std_srvs.srv import Trigger
from tsr_msgs.msg import GuardState, SpeedCap

from tests.support import gap_drive
from tests.support.pictures import scene
from tests.support.ros_camera import Camera
from tsr_perception.relay.stacks import STACKS
from tsr_perception.ros.messages import message_class

TOP_SPEED_KPH = 130
EMPTY_ROAD = scene()


@pytest.fixture
def get_speeds(ros):
    messages = ros.listen(message_class(STACKS["nav2"].message_type), "/speed_limit")
    return lambda: gap_drive.list_dwb_speeds(messages, TOP_SPEED_KPH)


def start_relay(ros):
    return ros.start_relay(stack="nav2", top_speed_kph=TOP_SPEED_KPH)


def test_gap_in_a_real_drive_does_not_raise_the_speed(ros, get_speeds, data, tmp_path):
    bag_path, map_path = gap_drive.write_gap_drive(data, tmp_path)
    states = ros.listen(GuardState, "/sign_guard/state")
    caps = ros.listen(SpeedCap, "/sign_guard/speed_cap")
    # On the bag's clock, which waits for each answer, a busy machine changes nothing.
    ros.start_guard(use_sim_time=True, map=map_path)
    start_relay(ros)
    ros.wait_until(lambda: caps and get_speeds())
    ros.start("sign-guard", "play", bag_path, "--node", "/sign_guard", "--clock")
    for count in range(1, gap_drive.FRAME_COUNT + 1):
        ros.wait_until(lambda count=count: states and states[-1].frames_received >= count)
    ros.wait_until(lambda: get_speeds()[-1] == 60 and caps[-1].mode == "nominal")

    caps_kph, speeds = [cap.speed_cap_kph for cap in caps], get_speeds()
    assert 130 in caps_kph
    assert set(caps_kph[caps_kph.index(60) :]) == {60}
    assert speeds[0] == 0
    assert max(speeds[speeds.index(60) :]) == 60


@pytest.mark.parametrize("has_cap_file", [True, False])
def test_restart_does_not_raise_the_speed_until_a_reset(ros, get_speeds, tmp_path, has_cap_file):
    cap_path, camera = tmp_path / "cap.json", Camera(ros, "/camera/image_raw")
    cap_path.write_text('{"speed_cap_kph": 20, "speed_cap_state": "limited"}')
    caps = ros.listen(SpeedCap, "/sign_guard/speed_cap")

    def wait_for_speed(expected_kph):
        ros.wait_until(lambda: get_speeds()[-1:] == [expected_kph], lambda: camera.send(EMPTY_ROAD))

    def change_state(*labels):
        for label in labels:
            assert ros.call(ChangeState, "change_state", transition=Transition(label=label)).success

    guard, relay = ros.start_guard(cap_file=cap_path, threads=1), start_relay(ros)
    ros.wait_until(lambda: caps and get_speeds())
    assert get_speeds() == [0]
    wait_for_speed(20)
    change_state("deactivate")
    wait_for_speed(0)
    change_state("cleanup")
    assert not ros.call(Trigger, "reset_limit").success
    change_state("configure", "activate")
    wait_for_speed(20)

    guard.kill()
    wait_for_speed(0)
    if has_cap_file:
        relay.kill()
        start_relay(ros)
    ros.start_guard(threads=1, **({"cap_file": cap_path} if has_cap_file else {}))
    wait_for_speed(20)
    assert set(get_speeds()) == {0, 20}

    assert ros.call(Trigger, "reset_limit").success
    wait_for_speed(50)
    ros.wait_until(lambda: (caps[-1].state, caps[-1].rise) == ("unknown", "reset"))
    assert json.loads(cap_path.read_text())["speed_cap_kph"] == (None if has_cap_file else 20)

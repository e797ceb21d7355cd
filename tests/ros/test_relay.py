"""The relay between `~/speed_cap` and a stand-in controller, over real DDS."""

from pathlib import Path

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from std_msgs.msg import Bool
from tsr_msgs.msg import GuardState, SpeedCap

from tests.support.pictures import save, scene
from tsr_perception.relay.stacks import STACKS
from tsr_perception.ros.messages import LATCHED, message_class

STORED_BAG = Path(__file__).parents[1] / "stored/results-bag"  # It has no ~/speed_cap.


@pytest.mark.parametrize(
    ("stack", "field", "stop_kph", "top_kph"),
    [("autoware", "max_velocity", 0, 90), ("nav2", "speed_limit", 0.036, 0)],
)
def test_controller_receives_each_speed(ros, stack, field, stop_kph, top_kph):
    messages, stops = [], ros.listen(Bool, "/sign_guard_relay/stop")
    # Autoware's selector receives only from a transient-local publisher.
    output_class = message_class(STACKS[stack].message_type)
    ros.node.create_subscription(output_class, STACKS[stack].topic, messages.append, LATCHED)
    publisher = ros.node.create_publisher(SpeedCap, "/sign_guard/speed_cap", 1)
    relay = ros.start_relay(stack=stack, top_speed_kph=90, degraded_kph=25, timeout_s=3)

    def wait_for_speed(expected_kph, **fields):
        def is_reached():
            speed_kph = round(3.6 * getattr(messages[-1], field), 3) if messages else None
            is_stop_sent = stops and stops[-1].data == (expected_kph == stop_kph)
            return speed_kph == expected_kph and is_stop_sent

        cap = SpeedCap(**{"state": "limited", "mode": "nominal", **fields})
        ros.wait_until(is_reached, lambda: fields and publisher.publish(cap))

    wait_for_speed(stop_kph)
    wait_for_speed(30, speed_cap_kph=30)
    wait_for_speed(25, speed_cap_kph=30, mode="degraded")
    wait_for_speed(stop_kph, speed_cap_kph=30, mode="starting")
    wait_for_speed(50, state="unknown")
    wait_for_speed(stop_kph)
    wait_for_speed(top_kph, state="unlimited")
    messages.clear()
    wait_for_speed(60, speed_cap_kph=60)
    if stack == "autoware":
        assert messages[-1].sender == "/sign_guard_relay"
        assert {x.constraints.min_acceleration for x in messages if x.use_constraints} == {-2}
    assert ros.interrupt(relay) == 0


def test_nav2_requires_the_top_speed(ros):
    relay = ros.start_relay(stack="nav2")
    assert relay.wait(60) == 2
    assert "give top_speed_kph" in relay.log.read_text()


@pytest.mark.parametrize("has_cap", [True, False])
def test_replayed_results_feed_the_relay(ros, cli, tmp_path, has_cap):
    bag = tmp_path / "bag" if has_cap else STORED_BAG
    if has_cap:
        cli("run", save(tmp_path / "frames/0.png", scene()), "--save-bag", bag)
    messages = ros.listen(message_class(STACKS["nav2"].message_type), "/speed_limit")
    ros.start_relay(stack="nav2", top_speed_kph=90)
    player = ros.start("sign-guard", "play", bag, "--loop", "--delay", 0)
    ros.wait_until(lambda: messages and messages[-1].speed_limit == pytest.approx(50 / 3.6))
    assert ("derived from the limit" in player.log.read_text()) != has_cap


def test_relay_names_the_missing_cap_topic_and_stays_stopped(ros):
    messages = ros.listen(message_class(STACKS["nav2"].message_type), "/speed_limit")
    publisher = ros.node.create_publisher(GuardState, "/sign_guard/state", LATCHED)
    publisher.publish(GuardState(mode="nominal", speed_limit_kph=80))
    relay = ros.start_relay(stack="nav2", top_speed_kph=90, timeout_s=1.5)
    ros.wait_until(lambda: messages and "speed_cap has none" in relay.log.read_text())
    assert {message.speed_limit for message in messages} == {0.01}

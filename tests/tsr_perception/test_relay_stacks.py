"""The relay's messages, against stand-ins for Nav2's controllers, and Autoware's constraints."""

import pytest

from tests.support import nav2_controllers
from tsr_perception.relay.governor import SpeedCommand
from tsr_perception.relay.settings import RelaySettings
from tsr_perception.relay.stacks import build_stack_fields


@pytest.mark.parametrize(
    "apply_limit",
    [
        nav2_controllers.apply_pure_pursuit_limit,
        nav2_controllers.apply_dwb_limit,
        nav2_controllers.apply_graceful_limit,
    ],
)
def test_each_nav2_controller_follows_the_commands(apply_limit):
    settings = RelaySettings(stack="nav2", top_speed_kph=100)
    speeds_kph = [0, 100, 30, 100, 99, 0, 60]
    messages = [build_stack_fields(SpeedCommand(x, ""), settings, None, "") for x in speeds_kph]
    limits_m_s = [message["speed_limit"] for message in messages]
    assert nav2_controllers.compute_speeds_kph(apply_limit, limits_m_s, 100) == speeds_kph
    assert [limit == 0 for limit in limits_m_s] == [kph == 100 for kph in speeds_kph]
    assert all(message["header"]["frame_id"] and not message["percentage"] for message in messages)


def test_autoware_gets_constraints_only_while_decelerating():
    settings = RelaySettings(max_deceleration_m_s2=1.5)
    steady, decelerating = (
        build_stack_fields(SpeedCommand(36, "", is_decelerating), settings, None, "/relay")
        for is_decelerating in (False, True)
    )
    assert steady == {"stamp": None, "max_velocity": 10, "sender": "/relay"}
    constraints = {"min_acceleration": -1.5, "max_jerk": 1, "min_jerk": -1}
    assert decelerating == steady | {"use_constraints": True, "constraints": constraints}

"""Each stack's speed limit message, as plain fields."""

from typing import Any, NamedTuple

from tsr_perception.relay.governor import SpeedCommand
from tsr_perception.relay.report import KPH_PER_M_S
from tsr_perception.relay.settings import RelaySettings

NAV2_NO_LIMIT = 0.0
NAV2_MIN_SPEED_M_S = 0.01  # Sent for a stop, since 0 is NAV2_NO_LIMIT.
# Autoware's default for normal driving. Its selector takes the constraints of the sender with the
# highest max_jerk, so a higher value would override those of a module that needs to brake harder.
AUTOWARE_JERK_M_S3 = 1.0


class Stack(NamedTuple):
    message_type: str
    topic: str
    repeat_interval_s: float


STACKS = {
    "autoware": Stack(
        "autoware_internal_planning_msgs/msg/VelocityLimit",
        "/planning/scenario_planning/max_velocity_candidates",
        1.0,
    ),
    # MPPI drops its limit when it resets, and the controller server's subscription is volatile.
    "nav2": Stack("nav2_msgs/msg/SpeedLimit", "speed_limit", 0.1),
}


def build_stack_fields(
    command: SpeedCommand, settings: RelaySettings, stamp: Any, sender: str
) -> dict[str, Any]:
    """Return the fields of `STACKS[settings.stack].message_type` for `command`."""
    speed_m_s = command.kph / KPH_PER_M_S
    if settings.stack == "nav2":
        # DWB ignores a limit at or above its own maximum, and keeps the previous one.
        is_top_speed = command.kph >= settings.max_speed_kph
        return {
            # Nav2's main branch rejects a message with an empty frame_id.
            "header": {"stamp": stamp, "frame_id": "base_link"},
            "percentage": False,
            "speed_limit": NAV2_NO_LIMIT if is_top_speed else max(speed_m_s, NAV2_MIN_SPEED_M_S),
        }
    fields = {"stamp": stamp, "max_velocity": speed_m_s, "sender": sender}
    # Permanent constraints would make the selector ignore other senders' acceleration requests.
    if command.is_decelerating:
        fields["use_constraints"] = True
        fields["constraints"] = {
            "min_acceleration": -settings.max_deceleration_m_s2,
            "max_jerk": AUTOWARE_JERK_M_S3,
            "min_jerk": -AUTOWARE_JERK_M_S3,
        }
    return fields

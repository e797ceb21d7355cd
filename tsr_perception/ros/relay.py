"""The relay node: the speed cap and the mode, as Autoware's or Nav2's speed limit."""

import math
import time

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import Bool
from tsr_msgs.msg import SpeedCap

from tsr_perception.common.errors import InputError
from tsr_perception.relay.governor import SpeedCommand, SpeedGovernor
from tsr_perception.relay.settings import RelaySettings
from tsr_perception.relay.stacks import STACKS, build_stack_fields
from tsr_perception.ros import parameters
from tsr_perception.ros.messages import LATCHED, make, message_class
from tsr_perception.ros.subscriber import resolve_topic
from tsr_perception.settings import checked
from tsr_perception.topics.speed_cap import parse_cap_message

TICK_S = 0.05
QUEUE_DEPTH = 10


class RelayNode(Node):
    def __init__(self, overrides: dict[str, object]) -> None:
        given = [Parameter(name, value=value) for name, value in overrides.items()]
        super().__init__("sign_guard_relay", parameter_overrides=given)
        parameters.declare(self, RelaySettings)
        parameters.warn_of_unknown(self)
        names = RelaySettings.__struct_fields__
        self._settings = settings = checked(RelaySettings, parameters.read(self, names))
        self.add_on_set_parameters_callback(
            lambda changes: SetParametersResult(
                successful=not any(change.name in names for change in changes),
                reason="the relay reads its parameters when it starts",
            )
        )
        self._stack, self._governor = STACKS[settings.stack], SpeedGovernor(settings)
        try:
            output_class = message_class(self._stack.message_type)
        except ImportError as error:
            message = f"{self._stack.message_type} is missing; source its workspace"
            raise InputError(message) from error
        topic = resolve_topic(self, settings.topic or self._stack.topic)
        # Autoware's selector subscribes as transient local, so the publisher must offer that.
        self._speed_publisher = self.create_publisher(output_class, topic, LATCHED)
        self._stop_publisher = self.create_publisher(Bool, "~/stop", LATCHED)
        self._node_name = resolve_topic(self, settings.node)
        # Volatile: a latched message may be from a node that has hung since.
        self.create_subscription(
            SpeedCap, f"{self._node_name}/speed_cap", self._handle_cap, QUEUE_DEPTH
        )
        self._command, self._publish_time = SpeedCommand(math.nan, ""), -math.inf
        # A paused simulation must not hide a dead node.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(TICK_S, self._publish_command, clock=steady_clock)
        self._topic_check_timer = self.create_timer(
            settings.timeout_s, self._check_cap_topic, clock=steady_clock
        )

    def _handle_cap(self, message: SpeedCap) -> None:
        self._topic_check_timer.cancel()
        self._governor.update(parse_cap_message(message), time.monotonic())

    def _check_cap_topic(self) -> None:
        name = self._node_name
        if self.count_publishers(f"{name}/state") and not self.count_publishers(
            f"{name}/speed_cap"
        ):
            self._topic_check_timer.cancel()
            self.get_logger().warning(
                f"{name}/state has a publisher but {name}/speed_cap has none, so the speed stays "
                "at minimal_risk_kph. Upgrade the node, or replay a bag from 0.5.0 with "
                "`sign-guard play`, which derives the cap"
            )

    def _publish_command(self) -> None:
        now, clock = time.monotonic(), self.get_clock()
        ros_time = clock.now()
        # Without /clock the simulated time stays at 0, which must not suspend a deceleration.
        is_simulated = clock.ros_time_is_active and ros_time.nanoseconds > 0
        vehicle_time = ros_time.nanoseconds / 1e9 if is_simulated else None
        previous, command = self._command, self._governor.compute_command(now, vehicle_time)
        if command == previous and now - self._publish_time < self._stack.repeat_interval_s:
            return
        sender = self.get_fully_qualified_name()
        fields = build_stack_fields(command, self._settings, ros_time.to_msg(), sender)
        self._speed_publisher.publish(make(self._stack.message_type, fields))
        self._stop_publisher.publish(Bool(data=command.kph == 0))
        self._command, self._publish_time = command, now
        if not command.is_decelerating and command != previous:
            self.get_logger().info(f"{command.kph:g} km/h: {command.reason}")
        elif command.is_decelerating and not previous.is_decelerating:
            self.get_logger().info(f"decelerating from {command.kph:.0f} km/h: {command.reason}")

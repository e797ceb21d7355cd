"""Subscribes to the vehicle's fixes and speed."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from geometry_msgs.msg import TwistStamped, TwistWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.measurements import (
    FIX_TYPES,
    SPEED_TYPES,
    Measurement,
    choose_topics,
    measurement_of,
)
from tsr_perception.ros.subscriber import resolve_topic

MESSAGE_CLASSES = dict(
    zip(
        (*FIX_TYPES, *SPEED_TYPES),
        (NavSatFix, Odometry, TwistWithCovarianceStamped, TwistStamped),
        strict=True,
    )
)
DISCOVERY_INTERVAL_S = 0.5  # Listing a vehicle's thousands of topics is slow.
FALLBACK_DISCOVERY_INTERVAL_S = 3.0


class MeasurementSubscriber:
    """Subscribes once a topic has a publisher, which tells which of `message_types` it has."""

    def __init__(
        self,
        node: Node,
        setting: str,
        topic: str,
        message_types: Sequence[str],
        observe: Callable[[Measurement], None],
    ) -> None:
        """With an empty `topic`, it subscribes to the graph's only topic of each type."""
        self.setting, self._topic = setting, topic and resolve_topic(node, topic)
        self._node, self._message_types, self._observe = node, message_types, observe
        self._subscriptions: dict[str, Any] = {}  # By message type.
        self._discovery_time = 0.0
        self.state = ""

    def _handle_message(self, topic: str, message: Any) -> None:
        try:
            self._observe(measurement_of(message))
        except InputError as error:
            warning = f"skipped a message on {topic}: {error}"
            self._node.get_logger().warning(warning, throttle_duration_sec=5)

    def _is_discovery_due(self) -> bool:
        if len(self._subscriptions) == (1 if self._topic else len(self._message_types)):
            return False
        interval_s = FALLBACK_DISCOVERY_INTERVAL_S if self._subscriptions else DISCOVERY_INTERVAL_S
        return time.monotonic() - self._discovery_time >= interval_s

    def follow(self) -> None:
        if not self._is_discovery_due():
            return
        self._discovery_time = time.monotonic()
        types = {
            name: message_type
            for name, message_types in self._node.get_topic_names_and_types()
            for message_type in message_types
            if message_type in self._message_types
        }
        state = f"waiting for {' or '.join(self._message_types)} on {self._topic or 'any topic'}"
        topics = [self._topic]
        if not self._topic:
            try:
                topics = choose_topics(types, self._message_types, self.setting)
            except InputError as error:
                state = f"there are several topics; {error}"
        for topic in topics:
            if topic in types and types[topic] not in self._subscriptions:
                self._subscriptions[types[topic]] = self._node.create_subscription(
                    MESSAGE_CLASSES[types[topic]],
                    topic,
                    partial(self._handle_message, topic),
                    qos_profile_sensor_data,
                )
        self.state = ", ".join(x.topic_name for x in self._subscriptions.values()) or state

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

"""Plays a bag on ROS topics, in real time or in lockstep with a sign_guard node."""

import logging
import sys
import time
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from tsr_perception.common.errors import InputError
from tsr_perception.common.progress import progress_bar
from tsr_perception.inputs.bags.reader import Bag
from tsr_perception.inputs.messages import IMAGE_TYPES, camera_info_topic
from tsr_perception.inputs.pacing import Pacer
from tsr_perception.relay.stacks import STACKS
from tsr_perception.ros.messages import make, message_class
from tsr_perception.ros.session import Session, ros_session
from tsr_perception.topics.contents import LATCHED_TOPICS, TYPES
from tsr_perception.topics.speed_cap import CapMigration, build_cap_fields

log = logging.getLogger(__name__)

DELIVERY_S = 1.0
RESEND_AFTER_S = 10.0
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED_TYPES = {TYPES[topic] for topic in LATCHED_TOPICS}
RELAY_OUTPUT_TYPES = {stack.message_type for stack in STACKS.values()}


@dataclass(frozen=True)
class Playback:
    cameras: list[str]  # The image topics to play; all of them if empty.
    to: list[str]  # A new name for each, if any.
    node: str
    rate: float
    delay_s: float
    loop: bool
    clock: bool


class _Guard:
    """The sign_guard node that is being fed, as its `~/state` shows it."""

    def __init__(self, session: Session, player: Node, name: str) -> None:
        try:
            from tsr_msgs.msg import GuardState
        except ImportError as error:
            raise InputError("--node needs tsr_msgs; source the workspace's setup.bash") from error
        self._session, self._name = session, name
        self._state = GuardState()
        player.create_subscription(GuardState, f"{name}/state", self._on_state, LATCHED)

    def _on_state(self, state: Any) -> None:
        self._state = state

    def wait_until_listening(self, publisher: Any) -> None:
        def is_ready() -> bool:
            return bool(self._state.listening and publisher.get_subscription_count())

        if not self._session.spin_until(is_ready, RESEND_AFTER_S):
            log.warning("waiting for %s to listen on %s", self._name, publisher.topic_name)
            self._session.spin_until(is_ready)

    def feed(self, publisher: Any, image: bytes) -> None:
        before = self._state.frames_received
        while True:
            publisher.publish(image)
            if self._session.spin_until(
                lambda: self._state.frames_received != before, RESEND_AFTER_S
            ):
                return
            self.wait_until_listening(publisher)  # It was deactivated or restarted meanwhile.


class _CapPublisher:
    """Publishes `~/speed_cap` for a node whose recording predates that topic."""

    def __init__(self, player: Node, node_name: str) -> None:
        self._node_name, self._migration = node_name, CapMigration()
        cap_class = message_class(TYPES["speed_cap"])
        self._publisher = player.create_publisher(cap_class, f"{node_name}/speed_cap", LATCHED)
        log.warning("the bag has no %s/speed_cap, so it is derived from the limit", node_name)

    def add_record(self, topic: str, data: bytes) -> None:
        if topic == f"{self._node_name}/speed_limit":
            limit = deserialize_message(data, message_class(TYPES["speed_limit"]))
            self._migration.add_limit(limit)
        elif topic == f"{self._node_name}/state":
            state = deserialize_message(data, message_class(TYPES["state"]))
            fields = build_cap_fields(state.header, self._migration.get_report(state.mode))
            self._publisher.publish(make(TYPES["speed_cap"], fields))


def _create_cap_publishers(player: Node, types: dict[str, str]) -> list[_CapPublisher]:
    """`types` maps each topic that is played to its message type."""
    node_names = [x.removesuffix("/state") for x in types if types[x] == TYPES["state"]]
    return [
        _CapPublisher(player, name)
        for name in node_names
        if types.get(f"{name}/speed_limit") == TYPES["speed_limit"]
        and f"{name}/speed_cap" not in types
    ]


def _installed(kind: str) -> Any:
    try:
        return message_class(kind)
    except (ImportError, AttributeError, ValueError):
        return None


def _publishers(player: Node, bag: Bag, playback: Playback) -> dict[str, Any]:
    renamed: dict[str, str] = {}
    for old, new in zip(playback.cameras, playback.to, strict=False):
        renamed |= {old: new, camera_info_topic(old): camera_info_topic(new)}
    publishers = {}
    for topic, kind in bag.types.items():
        is_other_camera = playback.cameras and kind in IMAGE_TYPES and topic not in playback.cameras
        # Recorded outputs must not compete with those of the running node and its relay.
        is_old_answer = playback.node and (
            topic.startswith((f"{playback.node}/", f"{playback.node}_relay/"))
            or kind in RELAY_OUTPUT_TYPES
        )
        if is_other_camera or is_old_answer or (playback.clock and topic == "/clock"):
            continue
        if found := _installed(kind):
            qos = LATCHED if topic == "/tf_static" or kind in LATCHED_TYPES else 10
            publishers[topic] = player.create_publisher(found, renamed.get(topic, topic), qos)
        else:
            log.warning("left out %s: its type %s is not installed", topic, kind)
    if not publishers:
        raise InputError(
            f"{bag.path} has nothing that can be played; source its messages' workspace"
        )
    return publishers


def play_bag(bag: Bag, playback: Playback) -> None:
    with ros_session([]) as session:
        player = session.add(Node("sign_guard_player"))
        publishers = _publishers(player, bag, playback)
        cap_publishers = _create_cap_publishers(player, {x: bag.types[x] for x in publishers})
        clock = player.create_publisher(Clock, "/clock", 10) if playback.clock else None
        guard = _Guard(session, player, playback.node) if playback.node else None
        if guard:
            for camera in playback.cameras:
                guard.wait_until_listening(publishers[camera])
        # On a busy machine, DDS takes seconds to find whoever listens to us or to the node.
        session.spin_for(playback.delay_s)
        total = sum(bag.counts[topic] for topic in publishers)
        while True:
            pacer, records = Pacer(playback.rate), bag.records(publishers)
            for topic, time_ns, data in progress_bar(records, total=total, unit="message"):
                session.spin_for(pacer.wait_s(time_ns / 1e9, time.monotonic()))
                if clock:
                    clock.publish(Clock(clock=Time(nanoseconds=time_ns).to_msg()))
                if guard and topic in playback.cameras:
                    guard.feed(publishers[topic], data)
                else:
                    publishers[topic].publish(data)
                for cap_publisher in cap_publishers:
                    cap_publisher.add_record(topic, data)
            if not playback.loop:
                break
        frames = sum(bag.counts[camera] for camera in playback.cameras)
        taken = f"; {playback.node} took all {frames} frames" if guard else ""
        print(f"played {total} messages{taken}", file=sys.stderr)
        session.spin_for(DELIVERY_S)

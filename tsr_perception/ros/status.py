"""Publishes `~/speed_cap`, `~/speed_limit`, `~/state` and `/diagnostics` in every node state."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import Header

from tsr_perception.limit.cap import SpeedCap
from tsr_perception.limit.law import Limit
from tsr_perception.relay.report import CapReport
from tsr_perception.ros.diagnostics import camera_facts, entry, map_entry, pipeline_facts
from tsr_perception.ros.messages import LATCHED, make, message_class
from tsr_perception.ros.perception import Perception
from tsr_perception.status import Status
from tsr_perception.topics import contents
from tsr_perception.topics.speed_cap import build_cap_fields

REPORT_INTERVAL_S = 0.9  # With the node's tick, at least once a second.
MAX_BUSY_FRACTION = 0.7  # Receiving the frames takes much of the remaining time.
OVERLOADED = "frames come faster than they can be answered, so some are dropped"


class NodeState(NamedTuple):
    status: Status
    instance_id: int
    is_listening: bool
    received_count: int
    rejected_count: int


def _format_limit(limit: Limit) -> str:
    if limit.kph:
        return f"{limit.kph}" + (f" (condition: {limit.condition})" if limit.condition else "")
    return ": ".join(filter(None, [limit.state, limit.reason]))


def _format_cap(cap: SpeedCap) -> str:
    if cap.state == "unknown" and cap.kph:
        return f"at most {cap.kph}"
    return str(cap.kph or cap.state)


class StatusPublisher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(
                message_class(contents.TYPES[topic]), f"~/{topic}", LATCHED
            )
            for topic in contents.LATCHED_TOPICS
        }
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reported_values: object = None
        self._logged_cause, self._logged_limit, self._logged_cap = "not_active", "", "unknown"
        self._report_time = self._busy_s = 0.0

    def _publish_state(self, state: NodeState) -> Header:
        header, status = Header(stamp=self._node.get_clock().now().to_msg()), state.status
        counts = state.is_listening, state.received_count, state.rejected_count
        report = CapReport.from_status(status, state.instance_id)
        for topic, fields in (
            ("speed_cap", build_cap_fields(header, report)),
            ("speed_limit", contents.speed_limit(header, status.limit, status.ahead)),
            ("state", contents.guard_state(header, status.advice, status.limit, *counts)),
        ):
            self._publishers[topic].publish(make(contents.TYPES[topic], fields))
        self._log_changes(status)
        return header

    def _log_changes(self, status: Status) -> None:
        log, advice = self._node.get_logger(), status.advice
        limit, cap = _format_limit(status.limit), _format_cap(status.cap)
        if advice.cause != self._logged_cause:
            line = ": ".join(filter(None, [f"the mode is {advice.mode}", advice.reason]))
            if advice.mode in ("starting", "nominal"):
                log.info(line)
            else:  # rclpy allows one severity for each call site.
                log.warning(line)
        if limit != self._logged_limit and advice.cause != "not_active":
            log.info(f"the speed limit is {limit}")
        if cap != self._logged_cap:
            log.info(f"the speed cap is {cap}: {status.cap.reason}")
        self._logged_cause, self._logged_limit, self._logged_cap = advice.cause, limit, cap

    def publish_after_frame(self, state: NodeState, busy_s: float) -> None:
        self._busy_s += busy_s
        self._publish_state(state)

    def publish_if_due(self, state: NodeState, perception: Perception | None, now: float) -> None:
        """Publish all topics if the state has changed, or `REPORT_INTERVAL_S` has elapsed."""
        status = state.status
        values = status.advice, status.limit, status.cap, status.map_reason, state.is_listening
        if (elapsed_s := time.monotonic() - self._report_time) > REPORT_INTERVAL_S:
            if perception and self._busy_s > MAX_BUSY_FRACTION * elapsed_s:
                for feed in perception.feeds:
                    feed.health.add_note("load", OVERLOADED, now)
            self._report_time, self._busy_s = time.monotonic(), 0.0
        elif values == self._reported_values:
            return
        self._reported_values = values
        header = self._publish_state(state)
        entries = list(self._build_entries(state, perception, now))
        self._diagnostics.publish(DiagnosticArray(header=header, status=entries))

    def _build_entries(
        self, state: NodeState, perception: Perception | None, now: float
    ) -> Iterator[DiagnosticStatus]:
        """Yield the entries of the whole node, each camera, the map and the edge, in that order."""
        node_name, overall, limit = self._node.get_name(), state.status.advice, state.status.limit
        facts: dict[str, object] = {"mode": overall.mode}
        facts |= {"frames received": state.received_count, "frames rejected": state.rejected_count}
        facts["speed cap"] = _format_cap(state.status.cap)
        if not perception:
            yield entry(f"{node_name}: perception", overall, [], facts)
            return
        facts |= pipeline_facts(perception.pipeline)
        facts["speed limit"] = _format_limit(limit) if limit.source else limit.reason
        notes = [note for feed in perception.feeds for note in feed.health.get_notes(now)]
        yield entry(f"{node_name}: perception", overall, list(dict.fromkeys(notes)), facts)
        for feed in perception.feeds:
            advice = overall if overall.cause == "not_active" else feed.health.get_advice(now)
            name = f"{node_name}: camera {feed.camera.topic}"
            camera_entry = entry(name, advice, feed.health.get_notes(now), camera_facts(feed))
            if feed not in perception.required_feeds:
                camera_entry.level = min(camera_entry.level, DiagnosticStatus.WARN)
            yield camera_entry
        if perception.measurements:
            yield map_entry(f"{node_name}: map", state.status, perception)
        if edge := perception.pipeline.edge:
            yield entry(f"{node_name}: edge", perception.pipeline.get_edge_advice(), [], edge.facts)

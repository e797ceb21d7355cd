"""What the node holds from configure to clean-up: the pipeline and its cameras."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from rclpy.node import Node

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.measurements import FIX_TYPES, SPEED_TYPES
from tsr_perception.inputs.messages import split_rotations, split_topics
from tsr_perception.pipeline import Pipeline
from tsr_perception.ros import parameters
from tsr_perception.ros.feed import CameraFeed
from tsr_perception.ros.navigation import MeasurementSubscriber
from tsr_perception.ros.parameters import NodeSettings
from tsr_perception.ros.subscriber import CameraSubscriber, resolve_topic
from tsr_perception.settings import Settings, checked


def _resolve_optional_cameras(node: Node, text: str, topics: list[str]) -> set[int]:
    """Return the indices in `topics` of the cameras that `text` lists, by topic or by index."""
    indices = {resolve_topic(node, topic): index for index, topic in enumerate(topics)}
    optional_indices = set()
    for name in text.replace(",", " ").split():
        index = int(name) if name.isdecimal() else indices.get(resolve_topic(node, name), 0)
        if not 0 < index < len(topics):
            raise InputError(
                f"optional_cameras has {name}, but image_topic is {', '.join(topics)}; "
                "give any of those but the first, which sets the limit"
            )
        optional_indices.add(index)
    return optional_indices


class Perception:
    def __init__(self, node: Node, on_images: Callable[[int, list[Any]], None]) -> None:
        """`on_images` is given the camera's number and its messages."""
        settings = checked(NodeSettings, parameters.read(node, NodeSettings.__struct_fields__))
        topics = split_topics(settings.image_topic)
        rotations = split_rotations(settings.rotation, len(topics))
        self.feeds: list[CameraFeed] = []
        with ExitStack() as stack:
            given = parameters.read(node, Settings.__struct_fields__)
            optional_text = checked(Settings, given).optional_cameras
            optional_indices = _resolve_optional_cameras(node, optional_text, topics)
            given["optional_cameras"] = optional_indices
            self.pipeline = stack.enter_context(Pipeline(**given))
            for number, topic in enumerate(topics):
                info_topic = "" if number else settings.camera_info_topic
                camera = CameraSubscriber(node, topic, info_topic, partial(on_images, number))
                stack.enter_context(closing(camera))
                self.feeds.append(
                    CameraFeed(node, number, camera, rotations[number], self.pipeline)
                )
            self.required_feeds = [
                feed for index, feed in enumerate(self.feeds) if index not in optional_indices
            ]
            self.measurements: list[MeasurementSubscriber] = []
            for name, kinds in (("fix_topic", FIX_TYPES), ("odometry_topic", SPEED_TYPES)):
                if (topic := getattr(settings, name)) or self.pipeline.roadmap:
                    made = MeasurementSubscriber(node, name, topic, kinds, self.pipeline.observe)
                    self.measurements.append(stack.enter_context(closing(made)))
            self.close = stack.pop_all().close

    def follow(self) -> None:
        """Keeps up with the graph's publishers."""
        for measurements in self.measurements:
            measurements.follow()
        for feed in self.feeds:
            feed.follow()

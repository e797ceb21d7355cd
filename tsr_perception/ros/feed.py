"""Takes one camera's messages through decoding, the pipeline and publishing."""

import math
import time
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from trt_engines.library import EngineError
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.messages import Decoder, stamp_of
from tsr_perception.pipeline import Pipeline
from tsr_perception.ros.publishers import Publishers
from tsr_perception.ros.subscriber import CameraSubscriber

LIST_TOPICS_EVERY_S = 1.0  # A vehicle's graph has thousands.


class CameraFeed:
    def __init__(
        self, node: Node, number: int, camera: CameraSubscriber, rotation: int, pipeline: Pipeline
    ) -> None:
        self._rotation = rotation
        self.camera, self.health = camera, pipeline.get_health(number)
        self._node, self._number, self._pipeline = node, number, pipeline
        self._decoder, self._listed_at = Decoder(), -math.inf
        self.other_topics = ""

    def follow(self) -> None:
        """Keeps up with the graph: the camera's publishers, and where else there are images."""
        self.camera.follow()
        if time.monotonic() - self._listed_at >= LIST_TOPICS_EVERY_S:
            self.other_topics = ", ".join(self.camera.other_topics())
            self._listed_at = time.monotonic()
            self.health.silent_reason = (
                f"the camera is silent on {self.camera.topic}; "
                f"other image topics: {self.other_topics or 'none'}"
            )

    def _reject(self, error: Exception, now: float) -> None:
        self.health.reject_frame(str(error) or repr(error), now)
        self._node.get_logger().warning(f"skipped a frame: {error}", throttle_duration_sec=2)

    def _newest(self, messages: list[Any], now: float) -> tuple[Any, RawFrame] | None:
        newest, decoded = None, 0
        for message in messages:
            try:
                if frames := self._decoder.decode(message):
                    newest = frames[-1]
                decoded += 1
            except InputError as error:
                self._reject(error, now)
        self.health.received += decoded - bool(newest)  # That one counts once it is answered.
        return newest

    def answer(self, messages: list[Any], outputs: Publishers, now: float) -> None:
        if not (newest := self._newest(messages, now)):
            return
        message, frame = newest
        frame = replace(frame, rotation=self._rotation, pinhole=self.camera.pinhole)
        try:
            stamp = stamp_of(message)
            result = self._pipeline.process(frame, stamp, self.camera.topic, self._number, now)
        except (InputError, EngineError, MemoryError) as error:
            self._reject(error, now)
            return
        outputs.publish(self._number, message.header, result, frame)

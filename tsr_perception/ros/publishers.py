"""The publishers of each frame's signs, detections, markers, disagreements and debug images."""

from collections import defaultdict
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.results import FrameResult
from tsr_perception.ros.messages import make, message_class
from tsr_perception.topics.contents import TYPES, frame_messages

QUEUE_DEPTH = 30
SHARED = ("signs", "detections", "detections_3d", "disagreements", "markers")
PICTURES = ("debug_image", "debug_image/compressed")


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node, self._log = node, node.get_logger()
        self._shared = {topic: self._offer(topic, topic, QUEUE_DEPTH) for topic in SHARED}
        self._cameras: list[dict[str, Any]] = []
        self._trusted: dict[int, set[tuple[str, int | None]]] = defaultdict(set)
        self.offer_debug_images(1)

    def _offer(self, topic: str, name: str, depth: int) -> Any:
        return self._node.create_publisher(message_class(TYPES[topic]), f"~/{name}", depth)

    def offer_debug_images(self, cameras: int) -> None:
        for number in range(len(self._cameras), cameras):
            image = f"image_{number + 1}" if number else "image"
            own = {x: self._offer(x, x.replace("image", image), 1) for x in PICTURES}
            self._cameras.append(self._shared | own)

    def publish(self, camera: int, header: Header, result: FrameResult, frame: RawFrame) -> None:
        outputs = self._cameras[camera]
        for topic, fields in frame_messages(
            header, result, frame, camera, lambda topic: outputs[topic].get_subscription_count() > 0
        ):
            outputs[topic].publish(make(TYPES[topic], fields))
        for found in result.disagreements:
            self._log.warning(str(found))
        self._announce(self._trusted[camera], result)

    def _announce(self, announced: set[tuple[str, int | None]], result: FrameResult) -> None:
        announced &= {(sign.label, sign.track) for sign in result.signs}
        for sign in result.signs:
            if sign.verdict == "trusted" and (sign.label, sign.track) not in announced:
                announced.add((sign.label, sign.track))
                self._log.info(f"frame {result.frame}: {sign.label}")

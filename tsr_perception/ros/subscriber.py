"""An image subscriber that follows the camera's message type and QoS reliability."""

from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.camera_model import Pinhole, pinhole_of
from tsr_perception.inputs.messages import COMPRESSED_IMAGE, IMAGE, camera_info_topic, video_codec

MESSAGE_CLASSES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage}
# A frame of H.264 needs those before it, so they are kept while the node is busy.
QUEUE_DEPTHS = {IMAGE: 1, COMPRESSED_IMAGE: 60}


def resolve_topic(node: Node, name: str) -> str:
    try:
        validate_topic_name(name)
    except InvalidTopicNameException as error:
        raise InputError(f"{name!r} is not a topic name; use one like /camera/image") from error
    return str(node.resolve_topic_name(name))


class CameraSubscriber:
    def __init__(
        self, node: Node, topic: str, info_topic: str, on_images: Callable[[list[Any]], None]
    ) -> None:
        self._node, self._on_images = node, on_images
        self.topic = resolve_topic(node, topic)
        if info_topic:
            resolve_topic(node, info_topic)
        self.pinhole: Pinhole | None = None
        # As we ask for each, and as it is after remapping. A camera may offer only the second.
        self._choices = (topic, self.topic), (f"{self.topic}/compressed",) * 2
        self._images: Any = None
        self._form: tuple[str, bool, str] | None = None
        self._info = node.create_subscription(
            CameraInfo,
            info_topic or camera_info_topic(self.topic),
            self._on_info,
            QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT),
        )

    @property
    def is_subscribed(self) -> bool:
        return self._images is not None

    def _on_info(self, info: CameraInfo) -> None:
        self.pinhole = pinhole_of(info, self.topic)

    def _take(self, message: Any) -> None:
        """Hands on the newest picture, or all that has come of a video stream."""
        messages, images = [message], self._images
        with images.handle:
            while len(messages) < images.qos_profile.depth and (
                taken := images.handle.take_message(images.msg_type, False)
            ):
                messages.append(taken[0])
        self._on_images(messages if video_codec(messages[-1]) else messages[-1:])

    def follow(self) -> None:
        """Subscribe as the topic's present publishers need. Call it often.

        A reliable subscription never hears a best-effort camera, and a best-effort one loses large
        frames that a reliable camera would have sent again.
        """
        for name, topic in self._choices:
            publishers = self._node.get_publishers_info_by_topic(topic)
            if cameras := [item for item in publishers if item.topic_type in MESSAGE_CLASSES]:
                return self._subscribe(name, cameras)

    def _subscribe(self, name: str, cameras: list[Any]) -> None:
        reliable = all(
            item.qos_profile.reliability == ReliabilityPolicy.RELIABLE for item in cameras
        )
        form = (min(item.topic_type for item in cameras), reliable, name)
        if form != self._form:
            self.unsubscribe()
            policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            qos = QoSProfile(depth=QUEUE_DEPTHS[form[0]], reliability=policy)
            self._form, self._images = (
                form,
                self._node.create_subscription(MESSAGE_CLASSES[form[0]], name, self._take, qos),
            )

    def other_topics(self) -> list[str]:
        ours = self.topic, self._form and self._form[2]
        return [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if MESSAGE_CLASSES.keys() & kinds and name not in ours and "debug_image" not in name
        ]

    def unsubscribe(self) -> None:
        if self._images:
            self._node.destroy_subscription(self._images)
        self._images = self._form = None

    def close(self) -> None:
        self.unsubscribe()
        self._node.destroy_subscription(self._info)

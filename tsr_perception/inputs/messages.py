"""Converts between frames and ROS image messages, whether of rclpy or of a bag."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.images import JPEG_QUALITY, decode_image, encode_jpeg
from tsr_perception.settings import MOST_CAMERAS, ROTATIONS

if TYPE_CHECKING:
    from tsr_perception.inputs.video.streams import StreamDecoder

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
Fields = dict[str, Any]  # Of a message. A nested message is a dict too.


def image_fields(header: Any, image: Image) -> Fields:
    size = {"height": image.shape[0], "width": image.shape[1], "step": 3 * image.shape[1]}
    return {"header": header, "encoding": "bgr8", "data": image.tobytes(), **size}


def jpeg_fields(header: Any, image: Image, quality: int = JPEG_QUALITY) -> Fields:
    jpeg = encode_jpeg(image, quality)
    return {"header": header, "format": "bgr8; jpeg compressed bgr8", "data": jpeg}


def stamp_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def video_codec(message: Any) -> str:
    """FFmpeg's name for it, if the message is a frame of a video stream."""
    found = re.search(r"h\.?26[45]|hevc", getattr(message, "format", "").lower())
    return "" if not found else "h264" if found[0].endswith("4") else "hevc"


def frame_of(message: Any) -> RawFrame:
    """For a message that holds a whole picture."""
    if hasattr(message, "encoding"):
        size = (message.width, message.height, message.step)
        return RawFrame(message.data, message.encoding, *size, bool(message.is_bigendian))
    # image_transport writes "<camera's encoding>; <codec> compressed <stored encoding>".
    encoding, _, how = (part.strip() for part in message.format.lower().partition(";"))
    if "depth" in how:
        raise InputError("this is a depth image; choose the colour camera's topic")
    image = decode_image(np.frombuffer(message.data, np.uint8), "the compressed image")
    height, width = image.shape[:2]
    stored = how.partition("compressed")[2].strip()
    if encoding.startswith("bayer") and not stored.startswith(("bgr", "rgb", "mono")):
        mosaic = np.ascontiguousarray(image[..., 0])
        return RawFrame(mosaic, encoding.replace("16", "8"), width, height, width)
    # As image_transport reads it: colours are stored as RGB unless the format says BGR.
    is_colour = how and encoding.startswith(("bgr", "rgb"))
    if stored.startswith("rgb") or (is_colour and not stored.startswith("bgr")):
        return RawFrame(image, "rgb8", width, height, 3 * width)
    return RawFrame.from_bgr(image)


class Decoder:
    """One camera's frames, each with its message. A video stream needs every message, in order."""

    def __init__(self) -> None:
        self._stream: StreamDecoder | None = None

    def decode(self, message: Any) -> list[tuple[Any, RawFrame]]:
        if not (codec := video_codec(message)):
            return [(message, frame_of(message))]
        if self._stream is None or self._stream.codec != codec:
            from tsr_perception.inputs.video.streams import StreamDecoder

            self._stream = StreamDecoder(codec, stamp_of)
        return self._stream.decode(message)

    def finish(self) -> list[tuple[Any, RawFrame]]:
        """The frames that a stream's decoder still holds at its end."""
        return self._stream.finish() if self._stream else []


def camera_info_topic(image_topic: str) -> str:
    """Where image_transport puts a camera's calibration."""
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def _items(listed: str) -> list[str]:
    """From `a`, `a,b` or `[a, b]`."""
    return re.findall(r"[^,\[\]\s'\"]+", listed)


def split_rotations(listed: str, cameras: int) -> list[int]:
    """One for all cameras, or one for each."""
    found = _items(listed)
    if len(found) not in (1, cameras) or not set(found) <= set(map(str, ROTATIONS)):
        raise InputError(
            f"the rotation is {listed!r}; give 0, 90, 180 or 270, or one for each camera"
        )
    return list(map(int, found)) * (cameras // len(found))


def split_topics(listed: str) -> list[str]:
    topics = _items(listed)
    if not 1 <= len(set(topics)) == len(topics) <= MOST_CAMERAS:
        raise InputError(f"{listed!r}: list 1 to {MOST_CAMERAS} image topics, each once")
    return topics

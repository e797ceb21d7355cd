"""A camera that publishes test images on a ROS topic."""

from array import array
from itertools import count

from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image

from tests.support.pictures import encode, scene

STOP = scene(("stop", 300, 80, 50))


class Camera:
    """Each frame has its own grain and a later stamp, unless the test says otherwise."""

    def __init__(self, ros, topic):
        self._publisher = ros.node.create_publisher(Image, topic, qos_profile_sensor_data)
        self._numbers = count(1000)

    def send(self, image=STOP, encoding="bgr8", is_live=True, tenths=None, **changes):
        number = next(self._numbers)
        frame = encode(image // 2 * 2 + number % 2 * is_live, encoding)
        size = {"width": frame.width, "height": frame.height, "step": frame.step}
        message = Image(**{**size, "encoding": encoding, "data": array("B", frame.data), **changes})
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = divmod((number if tenths is None else tenths) * 10**8, 10**9)
        self._publisher.publish(serialize_message(message))

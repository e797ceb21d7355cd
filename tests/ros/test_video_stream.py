"""H.264 in `CompressedImage`, whose frames each need the ones before."""

import signal
from array import array

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from sensor_msgs.msg import CompressedImage
from tsr_msgs.msg import GuardState, TrafficSignArray

from tests.support.videos import MOVING, packets


def test_a_busy_node_decodes_every_frame_and_answers_the_newest(ros):
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    states = ros.listen(GuardState, "/sign_guard/state")
    camera = ros.node.create_publisher(CompressedImage, "/camera/image_raw", len(MOVING))
    encoded = packets("libx264", {"tune": "zerolatency", "x264-params": "scenecut=0"})
    guard = ros.start_guard(threads=1)

    def send(number):
        message = CompressedImage(format="h264", data=array("B", encoded[number]))
        message.header.stamp = ros.node.get_clock().now().to_msg()
        message.header.frame_id = str(number)
        camera.publish(message)

    ros.wait_until(lambda: answers and states, lambda: send(0))
    guard.send_signal(signal.SIGSTOP)
    for number in range(1, len(MOVING)):
        send(number)
    guard.send_signal(signal.SIGCONT)
    ros.wait_until(lambda: answers[-1].header.frame_id == str(len(MOVING) - 1))
    assert answers[-1].signs[0].box[0] == pytest.approx(10 + 12 * 19, abs=8)
    assert states[-1].frames_rejected == 0

"""A turned camera that offers only JPEG, as viewers and an operator meet it."""

from array import array

import numpy as np
import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, CompressedImage
from tsr_msgs.msg import TrafficSignArray
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from tests.support.pictures import scene
from tsr_perception.inputs.images import decode_image, encode_jpeg

UPRIGHT = scene(("stop", 450, 80, 60), size=(640, 360))


def test_signs_are_placed_and_shown_and_a_region_changes_while_it_runs(ros):
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    placed = ros.listen(Detection3DArray, "/sign_guard/detections_3d")
    markers = ros.listen(MarkerArray, "/sign_guard/markers")
    pictures = ros.listen(CompressedImage, "/sign_guard/debug_image/compressed")
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    camera = ros.node.create_publisher(CompressedImage, "/camera/image_raw/compressed", 1)
    infos = ros.node.create_publisher(CameraInfo, "/camera/camera_info", 1)
    image = CompressedImage(format="jpeg", data=array("B", encode_jpeg(np.rot90(UPRIGHT).copy())))
    image.header.frame_id = "optical"

    def send():
        infos.publish(
            CameraInfo(width=360, height=640, k=np.array([600, 0, 180, 0, 600, 320, 0, 0, 1.0]))
        )
        image.header.stamp = ros.node.get_clock().now().to_msg()
        camera.publish(image)

    def set_to(name, value):
        changes = [Parameter(name, value=value).to_parameter_msg()]
        return ros.call(SetParameters, "set_parameters", parameters=changes).results[0].successful

    def camera_facts():
        entries = [x for report in reports[-1:] for x in report.status if "camera" in x.name]
        return {item.key: item.value for entry in entries for item in entry.values}

    guard = ros.start_guard(rotation=90, stills=True, dead_picture_s=0)
    ros.wait_until(lambda: placed and pictures and markers and len(markers[-1].markers) == 3, send)
    (found,) = placed[-1].detections
    place = found.bbox.center.position
    assert (found.header.frame_id, found.results[0].hypothesis.class_id) == ("optical", "stop")
    assert (place.x, place.y, place.z) == pytest.approx((-1.1, -2.4, 9), rel=0.15)
    assert decode_image(np.array(pictures[-1].data), "").shape == UPRIGHT.shape
    ros.wait_until(
        lambda: camera_facts().get("median frame age (ms)", "unknown") != "unknown", send
    )
    assert camera_facts()["frames dropped"].isdecimal()

    assert not set_to("region", [0.5, 0.0, 0.4, 1.0])
    assert not set_to("threads", 1)
    assert set_to("region", [0.0, 0.0, 0.5, 1.0])
    ros.wait_until(lambda: not answers[-1].signs, send)
    assert [x.frame for x in answers] == sorted({x.frame for x in answers})  # It never began anew.
    assert ros.interrupt(guard) == 0

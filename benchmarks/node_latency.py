"""Feeds the node at a camera's pace over DDS, and times each answer. Source the workspace first."""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

import cv2
import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from servers import memory_mb
from tsr_msgs.msg import TrafficSignArray

from tsr_perception import open_footage
from tsr_perception.inputs.messages import IMAGE, image_fields
from tsr_perception.ros.messages import make
from tsr_perception.ros.session import ros_session

START_NODE = "import sys; from tsr_perception.ros.main import main; sys.exit(main())"
FRAMES_A_LINE = 3600


def _messages(footage: list[str], distinct: int, size: Sequence[int] | None) -> list[Image]:
    images = []
    for path in footage:
        for frame in islice(open_footage(path), distinct):
            size = size or (frame.image.width, frame.image.height)
            images.append(make(IMAGE, image_fields({}, cv2.resize(frame.image.bgr, size))))
    return images


def _percentiles(latencies_ms: list[tuple[float, float]]) -> str:
    whole, inner = np.percentile(latencies_ms, (50, 99), axis=0).round(1).T
    return f"median and p99, ms: {whole} from publishing to result, {inner} in the pipeline"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", help="played in a loop, at the first one's size")
    parser.add_argument("--distinct", type=int, default=60, help="frames of each to hold in memory")
    parser.add_argument("--size", type=int, nargs=2, metavar=("W", "H"), help="in place of that")
    parser.add_argument("--frames", type=int, default=1800)
    parser.add_argument("--hz", type=float, default=30)
    parser.add_argument("--reliable", action="store_true", help="default: a best-effort camera")
    parser.add_argument("-p", nargs="+", default=[], metavar="NAME:=VALUE", help="of the node")
    arguments = parser.parse_args()
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="87"
    )
    images = _messages(arguments.footage, arguments.distinct, arguments.size)
    command = [
        sys.executable,
        "-c",
        START_NODE,
        "--ros-args",
        "-p",
        "autostart:=true",
        *(part for parameter in arguments.p for part in ("-p", parameter)),
        "--log-level",
        "error",
    ]
    latencies_ms: list[tuple[float, float]] = []  # From publishing, and in the pipeline alone.
    modes: Counter[str] = Counter()
    with subprocess.Popen(command) as guard, ros_session([]) as session:
        try:
            node = session.add(Node("camera"))

            def on_answer(answer: TrafficSignArray) -> None:
                sent = answer.header.stamp.sec + answer.header.stamp.nanosec / 1e9
                latencies_ms.append(((time.time() - sent) * 1000, answer.latency_ms))
                modes[answer.mode] += 1

            policy = (
                ReliabilityPolicy.RELIABLE if arguments.reliable else ReliabilityPolicy.BEST_EFFORT
            )
            camera = node.create_publisher(
                Image, "/camera/image_raw", QoSProfile(depth=5, reliability=policy)
            )
            node.create_subscription(TrafficSignArray, "/sign_guard/signs", on_answer, 100)
            session.spin_until(camera.get_subscription_count)
            session.spin_for(1)
            started = time.monotonic()
            for index, image in enumerate(islice(cycle(images), arguments.frames), 1):
                image.header.stamp = node.get_clock().now().to_msg()
                camera.publish(image)
                session.spin_for(started + index / arguments.hz - time.monotonic())
                if index % FRAMES_A_LINE == 0:
                    recent = _percentiles(latencies_ms[-FRAMES_A_LINE:])
                    print(f"frame {index}: {recent}; {memory_mb(guard.pid)} MB", flush=True)
            session.spin_for(1)
            peak_mb = memory_mb(guard.pid, "VmHWM")
        finally:
            guard.terminate()
        print(f"answered {len(latencies_ms)} of {arguments.frames} frames")
        print(_percentiles(latencies_ms))
        print(f"the node's peak memory: {peak_mb} MB")
        print(f"modes: {dict(modes)}")


if __name__ == "__main__":
    main()

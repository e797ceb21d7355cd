"""`sign-guard record` and `play`: writes and replays ROS bags."""

import re
import sys
from argparse import Namespace
from contextlib import closing
from importlib.util import find_spec

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.bags.discovery import find_bag
from tsr_perception.inputs.messages import split_topics
from tsr_perception.settings import DEFAULT_TOPIC


def _topic(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise InputError(f"{name!r} is not a ROS name; use one like {DEFAULT_TOPIC}")
    return "/" + name.lstrip("/")


def record(arguments: Namespace) -> None:
    from tsr_perception.cli.outputs import with_progress
    from tsr_perception.inputs.bag_writer import write_bag
    from tsr_perception.inputs.footage import open_footage

    track = {"gnss": arguments.gnss, "gnss_offset": arguments.gnss_offset}
    frames = with_progress(open_footage(arguments.input, arguments.fps, **track))
    topic = _topic(arguments.topic or DEFAULT_TOPIC)
    with closing(frames):
        count = write_bag(frames, arguments.bag, topic, arguments.compressed)
    print(f"wrote {count} frames on {topic} to {arguments.bag}", file=sys.stderr)


def play(arguments: Namespace) -> None:
    bag = find_bag(arguments.bag) if arguments.bag.exists() else None
    if bag is None:
        raise InputError(
            f"{arguments.bag} is not a bag; `sign-guard record` makes one from footage"
        )
    if not arguments.rate > 0:
        raise InputError(f"--rate is {arguments.rate}; give a number above 0")
    if not 0 <= arguments.delay <= 3600:
        raise InputError(f"--delay is {arguments.delay}; give 0 to 3600 seconds")
    to = list(map(_topic, split_topics(arguments.to))) if arguments.to else []
    node = arguments.node and _topic(arguments.node)
    wanted = split_topics(arguments.topic) if arguments.topic else [""] * bool(to or node)
    cameras = list(map(bag.image_topic, wanted))
    if to and len(to) != len(cameras):
        raise InputError("give --to one name for each of --topic")
    if find_spec("rclpy") is None:
        raise InputError("`play` needs ROS 2; source its setup.bash, or install the `ros` extra")
    from tsr_perception.ros.player import Playback, play_bag

    timing = (arguments.rate, arguments.delay, arguments.loop, arguments.clock)
    play_bag(bag, Playback(cameras, to, node, *timing))

"""Writes a run's pictures and results as MCAP, on the node's topics, with their definitions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from tsr_perception.advise.modes import Advice
from tsr_perception.inputs.bag_writer import BagWriter, header_at, new_bag
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.messages import COMPRESSED_IMAGE, jpeg_fields
from tsr_perception.limit.law import Limit
from tsr_perception.relay.report import CapReport
from tsr_perception.results import FrameResult
from tsr_perception.settings import DEFAULT_TOPIC
from tsr_perception.topics import contents
from tsr_perception.topics.speed_cap import build_cap_fields

NODE = "/sign_guard"


@cache
def typestore() -> Typestore:
    """A wheel has no ROS packages, so the fields that they declare are in definitions.txt too."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for part in (files(__package__) / "definitions.txt").read_text().split("\n\n"):
        name, _, fields = part.partition("\n")
        store.register(get_types_from_msg(fields, name))
    return store


class ResultBag:
    def __init__(self, writer: BagWriter) -> None:
        self._writer, self._frames = writer, 0

    def add(self, frame: RawFrame, result: FrameResult) -> None:
        self._frames += 1
        header, stamp = header_at(result.stamp, "camera"), result.stamp
        picture = jpeg_fields(header, frame.bgr)
        self._writer.write(f"{DEFAULT_TOPIC}/compressed", COMPRESSED_IMAGE, stamp, picture)
        advice = Advice(result.mode_cause, result.mode_reason)
        limit = Limit(
            result.speed_limit_kph, result.limit_reason, result.limit_source, result.limit_condition
        )
        for topic, fields in (
            *contents.frame_messages(header, result, frame, 0, "debug_image".__ne__),
            ("speed_cap", build_cap_fields(header, CapReport.from_result(result))),
            ("speed_limit", contents.speed_limit(header, limit, result.limit_ahead)),
            ("state", contents.guard_state(header, advice, limit, True, self._frames, 0)),
        ):
            is_latched = topic in contents.LATCHED_TOPICS
            self._writer.write(f"{NODE}/{topic}", contents.TYPES[topic], stamp, fields, is_latched)


@contextmanager
def result_bag(path: Path) -> Iterator[ResultBag]:
    with new_bag(path, typestore(), is_mcap=True) as writer:
        yield ResultBag(writer)

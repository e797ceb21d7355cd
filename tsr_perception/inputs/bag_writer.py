"""Writes a rosbag2 from messages that are given as dicts, and footage as one."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import atomic_output
from tsr_perception.inputs.bags.reader import is_plain, plainly_named, typestore
from tsr_perception.inputs.frames import Frame
from tsr_perception.inputs.measurements import FIX_TYPES, SPEED_TYPES, Fix, Measurement
from tsr_perception.inputs.messages import (
    COMPRESSED_IMAGE,
    IMAGE,
    Fields,
    image_fields,
    jpeg_fields,
)

FIX_TOPIC, SPEED_TOPIC = "/fix", "/velocity"
DEFAULT_DURATION = QosTime(0, 0)  # rmw's "unspecified", which is infinite.
# rosbag2 replays a topic without a recorded QoS as volatile, which a transient-local subscription
# does not receive.
LATCHED_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=DEFAULT_DURATION,
    lifespan=DEFAULT_DURATION,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=DEFAULT_DURATION,
    avoid_ros_namespace_conventions=False,
)


def _time_ns(stamp: float) -> int:
    return max(0, round(stamp * 1e9))


class BagWriter:
    def __init__(self, writer: Writer, store: Typestore) -> None:
        self._writer, self._store = writer, store
        self._connections: dict[str, Connection] = {}

    def _value(self, declared: Any, given: Any) -> Any:
        """A field that is not given is zero or empty."""
        form, detail = declared
        if form == Nodetype.NAME:
            fields = self._store.fielddefs[detail][1]
            values = (self._value(kind, (given or {}).get(name)) for name, kind in fields)
            return self._store.types[detail](*values)
        if form == Nodetype.BASE:
            return given or ("" if detail[0] == "string" else 0)
        (item_form, item), length = detail
        if item_form == Nodetype.NAME:
            return [self._value(detail[0], each) for each in given or ()]
        if isinstance(given, bytes):
            return np.frombuffer(given, np.uint8)
        return np.zeros(length, item[0]) if given is None else np.asarray(given, item[0])

    def write(
        self, topic: str, message_type: str, stamp: float, fields: Fields, is_latched: bool = False
    ) -> None:
        if topic not in self._connections:
            profiles = [LATCHED_QOS] if is_latched else []
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=self._store, offered_qos_profiles=profiles
            )
        message = self._value((Nodetype.NAME, message_type), fields)
        data = self._store.serialize_cdr(message, message_type)
        self._writer.write(self._connections[topic], _time_ns(stamp), data)


@contextmanager
def new_bag(path: Path, store: Typestore, is_mcap: bool = False) -> Iterator[BagWriter]:
    if path.exists():
        raise InputError(f"{path} exists already; choose a new name for the bag")
    storage = StoragePlugin.MCAP if is_mcap else StoragePlugin.SQLITE3
    try:
        with atomic_output(path) as draft, plainly_named(draft.parent) as folder:
            bag = folder / (draft.name if is_plain(draft.name) else "bag")
            # Humble does not read version 9's QoS.
            with Writer(bag, version=8, storage_plugin=storage) as writer:
                yield BagWriter(writer, store)
            bag.rename(draft)
    except sqlite3.Error as error:
        raise InputError(f"cannot write {path} ({error}); is the disk full?") from error


def header_at(stamp: float, frame_id: str) -> Fields:
    sec, nanosec = divmod(_time_ns(stamp), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def _measurement(measured: Measurement) -> tuple[str, str, Fields]:
    header = header_at(measured.stamp, "base_link")
    if not isinstance(measured, Fix):
        twist = {"linear": {"x": measured.m_s}}
        return SPEED_TOPIC, SPEED_TYPES[-1], {"header": header, "twist": twist}
    fields = {
        "header": header,
        "status": {"status": -math.isinf(measured.accuracy_m), "service": 1},
        "latitude": measured.latitude,
        "longitude": measured.longitude,
        "altitude": math.nan,
        "position_covariance": np.diag([measured.accuracy_m**2] * 3).ravel(),
        "position_covariance_type": 1,
    }
    return FIX_TOPIC, FIX_TYPES[0], fields


def write_bag(
    items: Iterable[Frame | Measurement], path: Path, topic: str, compressed: bool
) -> int:
    """In sqlite3, which Humble plays with no plug-in. Gives the number of frames."""
    count = 0
    image_type, pictured = (COMPRESSED_IMAGE, jpeg_fields) if compressed else (IMAGE, image_fields)
    with new_bag(path, typestore()) as bag:
        for item in items:
            if isinstance(item, Frame):
                fields = pictured(header_at(item.stamp, "camera"), item.image.bgr)
                bag.write(topic, image_type, item.stamp, fields)
                count += 1
            elif item.stamp >= 0:  # ROS has no time before 0.
                name, kind, fields = _measurement(item)
                bag.write(name, kind, item.stamp, fields)
    return count

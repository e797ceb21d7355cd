"""Reads one camera of a bag as footage, with its calibration and the vehicle's fixes and speed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.bags.reader import Bag
from tsr_perception.inputs.camera_model import pinhole_of
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.frames import Footage, Read
from tsr_perception.inputs.measurements import FIX_TYPES, SPEED_TYPES, measurement_of
from tsr_perception.inputs.messages import CAMERA_INFO, Decoder, camera_info_topic, stamp_of

SAME_CLOCK_S = 2.0  # A message is recorded no later than this after its stamp.


class _BagClock:
    """Where a camera's stamps are zero or stand still, the times of recording stand in."""

    def __init__(self) -> None:
        self._stamp_ns = self._offset_ns = 0

    def mend(self, message: Any, recorded_ns: int) -> Any:
        stamp = message.header.stamp
        stamp_ns = stamp.sec * 10**9 + stamp.nanosec
        if stamp_ns and stamp_ns != self._stamp_ns:
            self._stamp_ns, self._offset_ns = stamp_ns, stamp_ns - recorded_ns
        stamp.sec, stamp.nanosec = divmod(recorded_ns + self._offset_ns, 10**9)
        return message

    def stamp(self, recorded_ns: int) -> float:
        """What the camera would have stamped then."""
        return (recorded_ns + self._offset_ns) / 1e9


def footage_of(bag: Bag, wanted: tuple[str, str, str], fps: float) -> Footage:
    """`wanted`: the topics of the images, the fixes and the speed, or empty strings."""
    topic = bag.image_topic(wanted[0])
    fix_topics = bag.choose_measurement_topics(wanted[1], FIX_TYPES, "--fix-topic")
    speed_topics = bag.choose_measurement_topics(wanted[2], SPEED_TYPES, "--odometry-topic")
    info = camera_info_topic(topic)
    others = [*fix_topics, *speed_topics, *[info] * (bag.types.get(info) == CAMERA_INFO)]

    def read() -> Iterator[Read]:
        decoder, clock, pinhole = Decoder(), _BagClock(), None

        def stamped(frames: list[tuple[Any, RawFrame]]) -> list[Read]:
            return [(replace(x, pinhole=pinhole), stamp_of(sent), topic) for sent, x in frames]

        for record in bag.records([topic, *others]):
            if record.topic == info:
                with suppress(InputError):
                    pinhole = pinhole_of(bag.decode(record), topic)
                continue
            if record.topic != topic:
                with suppress(InputError):  # The next one serves as well.
                    found = measurement_of(bag.decode(record))
                    # A receiver may stamp by its own clock. The recorder's serves for both.
                    if abs(found.stamp - (recorded := clock.stamp(record.time_ns))) > SAME_CLOCK_S:
                        found = replace(found, stamp=recorded)
                    yield found
                continue
            try:
                yield from stamped(decoder.decode(clock.mend(bag.decode(record), record.time_ns)))
            except InputError as error:
                yield error
        with suppress(InputError):  # It held nothing that can be decoded.
            yield from stamped(decoder.finish())

    total = bag.counts[topic]
    if total > 1 and bag.duration_s > total / 1000:
        fps = (total - 1) / bag.duration_s
    files = [*bag.files, bag.path / "metadata.yaml"]
    return Footage(bag.path, files, total, fps, read, bool(fix_topics))

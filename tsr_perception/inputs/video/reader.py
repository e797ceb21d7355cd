"""Decodes video files as a player shows them: rotated, deinterlaced and stamped."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.filter import Graph
from av.format import Flags
from av.sidedata.sidedata import SideDataContainer, Type

from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.settings import DEFAULT_FPS, LONGEST_SIDE_PX

log = logging.getLogger(__name__)

MOST_READ_ERRORS = 100  # In a row, after which the rest of the file is given up.
LATEST_S = 1.0  # Damage makes a decoder give frames out of turn. Further back, the clock jumped.
DECODER_OPTIONS = {"max_pixels": str(LONGEST_SIDE_PX**2)}
# A playlist in place of a video must not make us fetch from the network.
_OPTIONS = {"protocol_whitelist": "file", **DECODER_OPTIONS}
# PyAV 19, which Python 3.10 cannot have, is the first to open a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__[:2]) < 19 else {}

Stamped = tuple[float, av.VideoFrame]


def _oriented(frame: av.VideoFrame) -> Image:
    """Turned and mirrored as the display matrix says. Its angle alone cannot tell the two apart."""
    image = frame.to_ndarray(format="bgr24")
    # `frame.side_data` would keep each frame alive until the garbage collector runs.
    matrix = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):  # x' = a x + c y, and y' = b x + d y.
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _deinterlaced(frames: Iterable[Stamped]) -> Iterator[Stamped]:
    """For frames of one size and format. The filter holds each back until it has seen the next."""
    graph, stamps = Graph(), deque[float]()

    def ready() -> Iterator[Stamped]:
        with suppress(av.BlockingIOError, av.EOFError):
            while stamps:
                frame = graph.vpull()
                yield stamps.popleft(), frame

    for number, (stamp, frame) in enumerate(frames):
        if not number:
            form = f"{frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/25"
            source = graph.add("buffer", f"video_size={form}")
            filters = graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
            graph.link_nodes(source, *filters).configure()
        frame.pts = number
        stamps.append(stamp)
        graph.vpush(frame)
        yield from ready()
    graph.vpush(None)
    yield from ready()


def _start_time(container: av.container.InputContainer) -> float | None:
    with suppress(KeyError, ValueError):
        written = container.metadata["creation_time"].replace("Z", "+00:00")
        return datetime.fromisoformat(written).timestamp()
    return None


class VideoReader:
    """`fps` stamps a raw stream, which has no times of its own. Unset, its header's rate does."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            self._aspect = float(stream.sample_aspect_ratio or 1)
            self._stretch = max(1, self._aspect), max(1, 1 / self._aspect)
            codec = stream.codec_context
            width, height = codec.width * self._stretch[0], codec.height * self._stretch[1]
            if max(width, height) > LONGEST_SIDE_PX:
                raise InputError(f"{path} is over {LONGEST_SIDE_PX} px a side; scale it down")
            self._is_raw = bool(container.format.flags & Flags.no_timestamps.value)
            rate = (fps or codec.framerate) if self._is_raw else stream.average_rate
            self.fps = float(rate or fps or DEFAULT_FPS)
            self.count = stream.frames or None
            self.comment = container.metadata.get("comment", "")
            self.recorded_at = _start_time(container)

    @contextmanager
    def _open(self) -> Iterator[av.container.InputContainer]:
        try:
            name = str(self.path.resolve())
            with av.open(name, options=_OPTIONS, **_ANY_TAGS) as container:
                videos = container.streams.video
                # FFmpeg would show a text file as a film of a terminal.
                if not (videos and videos[0].codec_context) or container.format.name == "tty":
                    raise InputError(f"{self.path} is no image, video or bag; give one of those")
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"cannot read {self.path} as a video ({error.strerror}); "
                "give a whole image, folder of images, video or bag"
            ) from error

    def _packets(self, container: av.container.InputContainer) -> Iterator["av.Packet[Any] | None"]:
        errors = 0
        while errors < MOST_READ_ERRORS:
            try:
                for packet in container.demux(video=0):
                    if packet.size:  # An empty one would end the decoder.
                        errors = 0
                        yield packet
                break
            except av.InvalidDataError:
                errors += 1
        yield None  # For the frames that the decoder still holds.

    def _decoded(self, container: av.container.InputContainer) -> Iterator[Stamped]:
        stream = container.streams.video[0]
        codec = stream.codec_context
        codec.options = dict(DECODER_OPTIONS)
        codec.thread_type = "SLICE"  # Frame threads lose good frames near a damaged end.
        stamp, given, damaged = -1 / self.fps, 0, 0
        for packet in self._packets(container):
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                frames, damaged = [], damaged + 1
            for frame in frames:
                # AVI stores no order of display, so its `pts` jump about where there are B-frames.
                ticks = frame.dts if container.format.name == "avi" else frame.pts
                if self._is_raw:
                    time_s = (given + damaged) / self.fps
                elif ticks is None or stream.time_base is None:
                    time_s = stamp + 1 / self.fps
                else:
                    time_s = float(ticks * stream.time_base)
                if given and 0 < stamp - time_s < LATEST_S:
                    damaged += 1
                else:
                    stamp, given = time_s, given + 1
                    yield stamp, frame
        if damaged:
            log.warning("%s is damaged; skipped %d of its frames", self.path, damaged)
        if given + damaged < (self.count or 0):
            message = "%s lists %d frames but gave %d; it may be cut short"
            log.warning(message, self.path, self.count, given)

    def _with_square_pixels(self, frame: av.VideoFrame) -> Image:
        image = _oriented(frame)
        if self._aspect == 1:
            return image
        across, down = self._stretch[:: -1 if round(frame.rotation / 90) % 2 else 1]
        return cv2.resize(image, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)

    def __iter__(self) -> Iterator[tuple[float, Image]]:
        def form(item: Stamped) -> tuple[object, ...]:
            frame = item[1]
            return frame.interlaced_frame, frame.width, frame.height, frame.format.name

        with self._open() as container:
            for (is_interlaced, *_), frames in groupby(self._decoded(container), form):
                for stamp, frame in _deinterlaced(frames) if is_interlaced else frames:
                    yield stamp, self._with_square_pixels(frame)

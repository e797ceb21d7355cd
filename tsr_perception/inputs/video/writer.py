"""Encodes H.264 video files, and recognises those that it wrote."""

import math
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import Recogniser
from tsr_perception.inputs.video.reader import VideoReader

WRITABLE_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")
ANNOTATED, DRAWN = "annotated by Sign Guard", "drawn by Sign Guard"  # The file's comment.
TICK_S = Fraction(1, 90_000)
LONGEST_GAP_S = 60.0  # A longer one is a jump of the clock, and is cut out.


def video_of(comment: str) -> Recogniser:
    def is_ours(path: Path) -> bool:
        try:
            return VideoReader(path).comment == comment
        except InputError:
            return False

    return is_ours


class VideoWriter:
    """H.264. Every frame is scaled to the size of the first."""

    def __init__(self, path: Path, fps: float, comment: str = "") -> None:
        if path.suffix.lower() not in WRITABLE_SUFFIXES:
            raise InputError(f"{path.name}: end a video's name in {', '.join(WRITABLE_SUFFIXES)}")
        self._container = av.open(str(path.resolve()), "w")
        self._container.metadata["comment"] = comment
        rate = max(Fraction(fps).limit_denominator(1001), Fraction(1, 100))
        self._stream = self._container.add_stream("libx264", rate, {"preset": "ultrafast"})
        # AVI has one fixed rate, so there each frame takes the nearest free place.
        self._tick_s = 1 / rate if path.suffix.lower() == ".avi" else TICK_S
        self._stream.codec_context.time_base = self._tick_s
        self._period_s = float(1 / rate)
        self._size: tuple[int, int] | None = None
        self._stamp, self._time_s, self._ticks = math.nan, -self._period_s, -1

    def write(self, image: Image, stamp: float = math.nan) -> None:
        """Frames keep the gaps between their stamps. Without one, they follow at `fps`."""
        if self._size is None:  # H.264 halves the colour planes, so it needs even sides.
            self._size = (max(2, image.shape[1] // 2 * 2), max(2, image.shape[0] // 2 * 2))
            self._stream.codec_context.width, self._stream.codec_context.height = self._size
        if image.shape[1::-1] != self._size:
            image = cv2.resize(image, self._size)
        gap_s, self._stamp = stamp - self._stamp, stamp
        self._time_s += gap_s if 0.001 <= gap_s <= LONGEST_GAP_S else self._period_s
        self._ticks = max(self._ticks + 1, round(self._time_s / self._tick_s))
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts, frame.time_base = self._ticks, self._tick_s
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._size:
            self._container.mux(self._stream.encode(None))
        self._container.close()

"""Decodes video that comes as one message a frame, as hardware encoders publish it."""

from bisect import insort
from collections.abc import Callable
from typing import Any

import av

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.video.h264 import LossDetector
from tsr_perception.inputs.video.reader import DECODER_OPTIONS


class StreamDecoder:
    """Gives each frame with its message, which is an earlier one if the encoder reorders."""

    def __init__(self, codec: str, stamp_of: Callable[[Any], float]) -> None:
        self.codec, self._stamp_of = codec, stamp_of
        self._context = av.CodecContext.create(codec, "r")
        self._context.options = dict(DECODER_OPTIONS)
        self._losses = LossDetector()
        self._waiting: list[Any] = []

    def _decode(self, packet: "av.Packet[Any] | None") -> list[tuple[Any, RawFrame]]:
        assert isinstance(self._context, av.VideoCodecContext)
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            frames = []
        kept = len(frames) + self._context.reorder_depth
        lost = max(0, len(self._waiting) - kept)
        del self._waiting[:lost]
        if lost and not frames:
            raise InputError(f"the {self.codec} stream cannot be decoded until its next key frame")
        paired = list(zip(self._waiting, frames, strict=False))
        del self._waiting[: len(paired)]
        return [
            (message, RawFrame.from_bgr(frame.to_ndarray(format="bgr24")))
            for message, frame in paired
            if not frame.is_corrupt
        ]

    def decode(self, message: Any) -> list[tuple[Any, RawFrame]]:
        if not (data := bytes(message.data)):
            raise InputError("the compressed image is empty")
        if self.codec == "h264" and self._losses.follows_a_loss(data):
            self._context.flush_buffers()  # FFmpeg then gives no frame until one is whole again.
            self._waiting.clear()
        insort(self._waiting, message, key=self._stamp_of)
        return self._decode(av.Packet(data))

    def finish(self) -> list[tuple[Any, RawFrame]]:
        return self._decode(None)

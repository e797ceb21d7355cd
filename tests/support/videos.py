from fractions import Fraction

import av
import numpy as np

from tests.support.pictures import scene

MOVING = [scene(("stop", 10 + 12 * step, 30, 60), size=(320, 200)) for step in range(20)]


def which(image):
    """The frame of MOVING that `image` shows."""
    errors = [np.abs(image.astype(np.int16) - frame).mean() for frame in MOVING]
    assert min(errors) < 5
    return int(np.argmin(errors))


def write_video(
    path, images, codec="libx264", pixels="yuv420p", options=None, stamps=(), prepare=None
):
    """At 25 frames a second, unless `stamps` are given. `prepare` may alter the stream."""
    height, width = images[0].shape[:2]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, 25, options, width=width, height=height, pix_fmt=pixels
        )
        if stamps:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            if stamps:
                frame.pts, frame.time_base = round(1000 * stamps[number]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def packets(codec, options, images=MOVING):
    """As a camera's encoder publishes them."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.framerate, encoder.options = "yuv420p", 25, dict(options)
    frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
    return [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]

from functools import cache
from itertools import islice

import cv2
import numpy as np

from tsr_perception import RawFrame
from tsr_perception.inputs.encodings import LAYOUTS
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import blend
from tsr_perception.synthetic.demo_drive import render_drive


@cache
def _road():
    return next(islice(render_drive(), 1))[:, :620]  # The half without a near sign.


def scene(*signs, size=(640, 400)):
    """A roadside with drawn signs, each given as (label, left, top, width)."""
    image = cv2.resize(_road(), size)
    for label, left, top, width in signs:
        face = faces.draw_face(label, 4 * width, faces.Style())
        colours, alpha = (
            cv2.resize(part, (width, width), interpolation=cv2.INTER_AREA)
            for part in (face.colours, face.alpha)
        )
        blend(image, colours, alpha, left, top)
    return cv2.GaussianBlur(image, (3, 3), 0.6)


def crop(label, width=48, margin=5):
    side = width + 2 * margin
    return scene((label, margin, margin, width), size=(side, side))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path


def _samples(image, layout):
    blue, green, red = cv2.split(image)
    named = {"b": blue, "g": green, "r": red, "a": np.full_like(red, 255)}
    named["y"] = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    if layout.family == "packed":
        return np.dstack([named[letter] for letter in layout.order])
    if layout.family == "bayer":
        mosaic = np.empty_like(red)
        for site, letter in enumerate(layout.order):
            part = np.s_[site // 2 :: 2, site % 2 :: 2]
            mosaic[part] = named[letter][part]
        return mosaic
    height, width = red.shape
    planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    luma = planes[:height]
    chroma = dict(zip("uv", planes[height:].reshape(2, height // 2, width // 2), strict=True))
    if layout.family == "yuv420":
        return np.vstack([luma, np.dstack([chroma[c] for c in layout.order]).reshape(-1, width)])
    lumas = iter((luma[:, ::2], luma[:, 1::2]))
    return np.dstack([next(lumas) if c == "y" else chroma[c].repeat(2, 0) for c in layout.order])


def encode(image, encoding, padding=0, big_endian=False, bits=16):
    """`image` as a camera with that encoding would deliver it."""
    layout = LAYOUTS[encoding]
    samples = _samples(image, layout)
    rows = samples.reshape(len(samples), -1)
    if layout.sample_bytes == 2:
        low = np.random.default_rng(0).integers(0, 1 << (bits - 8), rows.shape, np.uint16)
        rows = (rows.astype(np.uint16) << (bits - 8) | low).astype(">u2" if big_endian else "<u2")
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=77)
    height, width = image.shape[:2]
    return RawFrame(rows.tobytes(), encoding, width, height, rows.shape[1], big_endian)

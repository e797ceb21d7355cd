"""`RawFrame`: a camera's buffer in any encoding of `sensor_msgs/Image`, converted to BGR."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.camera_model import Pinhole
from tsr_perception.settings import LONGEST_SIDE_PX, ROTATIONS

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
NOISE_PATCH = 8  # Samples a side. Noise averages out over it, and the smallest sign does not.
LEAST_PATCHES = 3  # A side, to tell a feature from a slope.
FEATURE = 2.5  # Times a sample's noise. Noise alone reaches about half of that in a 4K frame.


class Layout(NamedTuple):
    family: str  # packed, yuv422, yuv420 or bayer
    order: str  # The samples of a pixel, a pixel pair, a chroma pair or a 2x2 tile.
    samples: int  # For each pixel, in the first plane.
    to_bgr: int | None
    sample_bytes: int = 1


_YUYV = Layout("yuv422", "yuyv", 2, cv2.COLOR_YUV2BGR_YUY2)
_UYVY = Layout("yuv422", "uyvy", 2, cv2.COLOR_YUV2BGR_UYVY)
_BY_DEPTH = {
    "bgr": Layout("packed", "bgr", 3, None),
    "rgb": Layout("packed", "rgb", 3, cv2.COLOR_RGB2BGR),
    "bgra": Layout("packed", "bgra", 4, cv2.COLOR_BGRA2BGR),
    "rgba": Layout("packed", "rgba", 4, cv2.COLOR_RGBA2BGR),
    "mono": Layout("packed", "y", 1, cv2.COLOR_GRAY2BGR),
    # OpenCV names a pattern by its second row and column.
    "bayer_rggb": Layout("bayer", "rggb", 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": Layout("bayer", "bggr", 1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": Layout("bayer", "gbrg", 1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": Layout("bayer", "grbg", 1, cv2.COLOR_BayerGB2BGR),
}
LAYOUTS = {
    **{f"{name}8": layout for name, layout in _BY_DEPTH.items()},
    **{f"{name}16": layout._replace(sample_bytes=2) for name, layout in _BY_DEPTH.items()},
    "8uc1": _BY_DEPTH["mono"],
    "8uc3": _BY_DEPTH["bgr"],
    "8uc4": _BY_DEPTH["bgra"],
    "yuyv": _YUYV,
    "yuv422_yuy2": _YUYV,
    "uyvy": _UYVY,
    "yuv422": _UYVY,
    "nv12": Layout("yuv420", "uv", 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": Layout("yuv420", "vu", 1, cv2.COLOR_YUV2BGR_NV21),
}


def _is_featureless(deep: Array) -> bool:
    """Whether no patch stands out from its neighbours, at whatever level and gain.

    Light that leaks past a cover is a smooth glow, which second differences do not see.
    """
    plane = np.atleast_3d(deep)[::2, ::2, 0].astype(np.float32)  # One colour, of a mosaic too.
    rows, columns = (side // NOISE_PATCH for side in plane.shape)
    if min(rows, columns) < LEAST_PATCHES:
        return False
    noise = np.diff(plane).std() / np.sqrt(2)
    patches = cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
    return all(np.abs(np.diff(patches, 2, axis)).max() <= FEATURE * noise for axis in (0, 1))


def to_8_bits(deep: Array) -> Array:
    """10- and 12-bit sensors leave the top bits empty, and would look black.

    So the brightest sample gives the depth, except for a covered camera, which stays black.
    """
    bits = max(8, int(deep.max()).bit_length())
    if bits < 16 and _is_featureless(deep):
        bits = 16
    return np.asarray(deep >> (bits - 8)).astype(np.uint8)


@dataclass(frozen=True)
class RawFrame:
    """A camera's buffer, checked but neither copied nor converted. `step`: bytes a row."""

    data: Any  # Anything with the buffer protocol.
    encoding: str
    width: int
    height: int
    step: int
    big_endian: bool = False
    rotation: int = 0  # The degrees clockwise that turn the picture upright.
    pinhole: Pinhole | None = None

    def __post_init__(self) -> None:
        described = f"a {self.width}x{self.height} {self.encoding} frame"
        if self.encoding.lower() not in LAYOUTS:
            raise InputError(
                f"the encoding {self.encoding!r} is not supported; set the camera to "
                "rgb8, bgr8, rgba8, bgra8, mono8, mono16, yuyv, uyvy, nv12 or a Bayer pattern"
            )
        if self.rotation not in ROTATIONS:
            raise InputError(f"the rotation is {self.rotation}; give 0, 90, 180 or 270")
        smallest = 4 if self.layout.family == "bayer" else 1
        if not all(smallest <= side <= LONGEST_SIDE_PX for side in (self.width, self.height)):
            raise InputError(f"{described}: each side must be {smallest} to {LONGEST_SIDE_PX} px")
        halved = {"yuv422": (self.width,), "yuv420": (self.width, self.height)}
        if any(side % 2 for side in halved.get(self.layout.family, ())):
            raise InputError(f"{described} cannot have an odd size; check the camera's driver")
        size = memoryview(self.data).nbytes
        if self.step < self._row_bytes or size < self._rows * self.step:
            raise InputError(
                f"{described} does not fit {size} bytes in rows of {self.step}; "
                "check the camera's driver"
            )

    @classmethod
    def from_bgr(cls, image: Image) -> "RawFrame":
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise InputError("a frame must be a height x width x 3 array of uint8, in BGR order")
        height, width = image.shape[:2]
        return cls(np.ascontiguousarray(image), "bgr8", width, height, 3 * width)

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.encoding.lower()]

    @property
    def _rows(self) -> int:
        return self.height * 3 // 2 if self.layout.family == "yuv420" else self.height

    @property
    def _row_bytes(self) -> int:
        return self.width * self.layout.samples * self.layout.sample_bytes

    @cached_property
    def samples(self) -> Array:
        """rows x width x samples, uint8, without the rows' padding."""
        rows = np.frombuffer(self.data, np.uint8, self._rows * self.step).reshape(-1, self.step)
        rows = rows[:, : self._row_bytes]
        if self.layout.sample_bytes == 2:
            deep = np.ascontiguousarray(rows).view(">u2" if self.big_endian else "<u2")
            rows = to_8_bits(deep.reshape(self._rows, self.width, -1))
        return rows.reshape(self._rows, self.width, -1)

    @cached_property
    def bgr(self) -> Image:
        code = self.layout.to_bgr
        return self.samples if code is None else cv2.cvtColor(self.samples, code)

    @property
    def upright(self) -> "RawFrame":
        return self._turned if self.rotation else self

    @cached_property
    def _turned(self) -> "RawFrame":
        return RawFrame.from_bgr(cv2.rotate(self.bgr, _TURNS[self.rotation]))

"""Lists, decodes and writes image files."""

import re
from io import BytesIO
from pathlib import Path
from stat import S_ISREG

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from pillow_heif import register_heif_opener

from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import to_8_bits
from tsr_perception.settings import LONGEST_SIDE_PX

LARGEST_IMAGE_BYTES = 512_000_000
JPEG_QUALITY = 95
# By Pillow's name for the format.
_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "PPM": (".ppm", ".pgm", ".pnm", ".pbm"),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
}
IMAGE_SUFFIXES = frozenset(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)

register_heif_opener()


def is_image(path: Path) -> bool:
    """Hidden files are left out: macOS puts a `._name.jpg` beside each picture it copies."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def natural_key(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def list_images(folder: Path) -> list[Path]:
    found = (path for path in folder.iterdir() if is_image(path) and not path.is_dir())
    return sorted(found, key=natural_key)


def _decode(encoded: Array) -> Array | None:
    """Pillow reads the size before any pixel. OpenCV is faster, and keeps 16 bits of colour."""
    with PIL.Image.open(BytesIO(encoded.data), formats=list(_SUFFIXES)) as picture:
        if max(picture.size) > LONGEST_SIDE_PX:
            raise PIL.Image.DecompressionBombError
        if picture.format not in ("AVIF", "HEIF"):
            return cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        upright = PIL.ImageOps.exif_transpose(picture)
        if upright.mode == "I;16":
            return cv2.cvtColor(np.asarray(upright), cv2.COLOR_GRAY2BGR)
        return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)


def decode_image(encoded: Array, name: str) -> Image:
    try:
        image = _decode(encoded)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{name} is over {LONGEST_SIDE_PX} px a side; scale it down") from error
    except Exception:  # Each format's decoder has errors of its own.
        image = None
    if image is None or image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{name} is damaged or is not an image; use JPEG, PNG, WebP or PPM")
    return image if image.dtype == np.uint8 else to_8_bits(image)


def read_image(path: Path) -> Image:
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode) or status.st_size > LARGEST_IMAGE_BYTES:
            raise InputError(f"{path} is not a file of up to {LARGEST_IMAGE_BYTES // 10**6} MB")
        encoded = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return decode_image(encoded, str(path))


def write_png(path: Path, image: Image) -> None:
    path.write_bytes(cv2.imencode(".png", image)[1].data)


def encode_jpeg(image: Image, quality: int = JPEG_QUALITY) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()

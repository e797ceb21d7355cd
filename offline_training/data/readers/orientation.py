"""Converts a label file's pixel boxes to fractions of the upright image.

Tools disagree about a photograph whose EXIF orientation exchanges its width and height. If the
label file declares the size of the stored bitmap, its boxes use one of three conventions.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

import PIL.Image
from PIL.ExifTags import Base

from offline_training.data.dataset import Box
from offline_training.data.readers.boxes import apply_orientation, compute_area, normalise_box
from offline_training.data.readers.records import ImageRecord, Shape, Size, warn_about
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import read_image

Convention = Literal["upright", "stored", "scaled"]
_DESCRIPTIONS: dict[Convention, str] = {
    "upright": "pixels of the upright image",
    "stored": "pixels of the stored bitmap",
    "scaled": "fractions of the upright image, times the declared size",
}
MAX_OVERSHOOT = 0.02  # The fraction of the image by which a box that fits may exceed it.
MAX_SQUARE_LOG_ASPECT = math.log(1.15)


class _Geometry(NamedTuple):
    """How an image file relates to the size that its label file declares."""

    size: Size  # The declared size, or else that of the upright image.
    orientation: int = 1  # EXIF's, from 1 to 8.
    is_transposed: bool = False  # `size` has the upright image's width and height exchanged.


def _read_header(path: Path) -> tuple[Size, int]:
    """Return the upright size and the EXIF orientation, without decoding an unrotated image."""
    with PIL.Image.open(path) as image:
        # The base class reads only the header, where the PNG plug-in would decode the pixels.
        orientation = PIL.Image.Image.getexif(image).get(Base.Orientation, 1)
        size, is_jpeg = image.size, image.format in ("JPEG", "MPO")
    if orientation not in range(2, 9):
        return size, 1
    if is_jpeg:
        return size[::-1] if orientation >= 5 else size, int(orientation)
    height, width = read_image(path).shape[:2]  # The other decoders differ in what they apply.
    return (width, height), int(orientation)


def _read_geometry(record: ImageRecord, path: Path) -> _Geometry:
    if record.size is None or not any(shape.box for shape in record.shapes):
        return _Geometry((1, 1))
    is_declared = all(0 < side < math.inf for side in record.size)
    try:
        upright_size, orientation = _read_header(path)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        if is_declared:  # The command that decodes the images lists all unreadable ones at once.
            return _Geometry(record.size)
        upright_size, orientation = read_image(path).shape[1::-1], 1
    if not is_declared:
        return _Geometry(upright_size, orientation)
    (width, height), aspect = record.size, upright_size[0] / upright_size[1]
    if orientation >= 5:  # The image may also have been scaled since.
        is_transposed = math.isclose(height / width, aspect, rel_tol=0.01)
    else:
        is_transposed = (height, width) == upright_size
    return _Geometry(record.size, orientation, is_transposed and width != height)


def _convert_box(box: Box, geometry: _Geometry, convention: Convention) -> Box:
    is_swapped = geometry.is_transposed and convention == "upright"
    box = normalise_box(box, geometry.size[::-1] if is_swapped else geometry.size)
    is_square = geometry.size[0] == geometry.size[1]
    if convention == "stored" and (geometry.is_transposed or is_square or geometry.orientation < 5):
        return apply_orientation(box, geometry.orientation)
    return box


def _infer_convention(
    boxes: Sequence[tuple[Box, _Geometry]], is_label_studio: bool
) -> Convention | None:
    """Return the only convention that suits all `boxes`, which are on transposed images.

    A convention is ruled out if it puts a box outside its image. `scaled` also changes the aspect
    ratio, so it is recognised by the fact that most signs are as wide as they are high.
    """

    def fits_images(convention: Convention) -> bool:
        return all(max(_convert_box(*item, convention)) <= 1 + MAX_OVERSHOOT for item in boxes)

    def compute_elongation(convention: Convention) -> float:
        log_aspects = []
        for box, geometry in boxes:
            left, top, right, bottom = _convert_box(box, geometry, convention)
            height, width = geometry.size
            log_aspects.append(math.log((right - left) * width / ((bottom - top) * height)))
        return abs(median(log_aspects))

    fits_upright, fits_declared = fits_images("upright"), fits_images("scaled")
    elongation = compute_elongation("scaled")
    is_scaled = fits_declared and elongation < compute_elongation("upright")
    if is_label_studio:  # It shows the upright image. Its releases of 2022 scale rectangles.
        return "upright" if fits_upright and not is_scaled else "scaled"
    if is_scaled and elongation < MAX_SQUARE_LOG_ASPECT:
        return "scaled"
    if fits_upright and not fits_declared:
        return "upright"
    has_orientation = all(geometry.orientation >= 5 for _, geometry in boxes)
    return "stored" if fits_declared and not fits_upright and has_orientation else None


def _is_always_scaled(record: ImageRecord, shape: Shape) -> bool:
    return record.is_label_studio and shape.shape_type == "polygon"


def _normalise_batch(batch: Sequence[tuple[ImageRecord, Path]]) -> list[list[Shape]]:
    """Convert the shapes of records that one tool wrote, and that so share a convention."""
    geometries = [_read_geometry(record, path) for record, path in batch]
    transposed = [
        (record, path, (shape.box, geometry))
        for (record, path), geometry in zip(batch, geometries, strict=True)
        for shape in record.shapes
        if geometry.is_transposed and not _is_always_scaled(record, shape)
        if shape.box and compute_area(normalise_box(shape.box, geometry.size)) > 1e-12
    ]
    convention: Convention = "upright"
    if transposed:
        record, path, (_, geometry) = transposed[0]
        inferred = _infer_convention([item for *_, item in transposed], record.is_label_studio)
        if inferred is None:
            width, height = geometry.size
            raise InputError(
                f"{record.label_file} declares {path} as {width:g}x{height:g} px, but it displays "
                f"as {height:g}x{width:g} (EXIF orientation {geometry.orientation}), so its boxes "
                "are ambiguous; if they were drawn on the upright image, exchange the declared "
                "width and height, else restore the unrotated image, with no EXIF orientation"
            )
        convention = inferred
        description = "images whose declared width and height are exchanged, with boxes read as"
        paths = {path.name for _, path, _ in transposed}
        warn_about(record.label_file, f"{description} {_DESCRIPTIONS[convention]}", paths)

    def convert_shape(record: ImageRecord, geometry: _Geometry, shape: Shape) -> Shape:
        if shape.box is None:
            return shape
        shape_convention = "scaled" if _is_always_scaled(record, shape) else convention
        return shape._replace(box=_convert_box(shape.box, geometry, shape_convention))

    return [
        [convert_shape(record, geometry, shape) for shape in record.shapes]
        for (record, _), geometry in zip(batch, geometries, strict=True)
    ]


def normalise_records(
    records: Sequence[tuple[ImageRecord, Path]],
) -> list[tuple[ImageRecord, Path]]:
    """Return the (record, image) `records` with boxes as fractions of the upright image.

    Fractions also fit an image that was scaled after it was labelled.
    """
    batches = defaultdict[tuple[Path, bool], list[tuple[ImageRecord, Path]]](list)
    for record, path in records:
        batches[record.label_file.parent, record.is_label_studio].append((record, path))
    return [
        (record._replace(size=None, shapes=shapes), path)
        for batch in batches.values()
        for (record, path), shapes in zip(batch, _normalise_batch(batch), strict=True)
    ]

"""Reads COCO's JSON: boxes, polygons, panoptic segments and whole-image labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from offline_training.data.dataset import Box
from offline_training.data.readers.boxes import compute_bounds, rotate_box
from offline_training.data.readers.documents import iter_json
from offline_training.data.readers.file_index import FileIndex, list_spellings
from offline_training.data.readers.part_names import parse_part
from offline_training.data.readers.records import ImageRecord, Shape, warn_about
from tsr_perception.common.errors import InputError

Id = int | float | str
Value = TypeVar("Value")
DETECTRON_XYXY, DETECTRON_XYWH = 0, 1  # The values of `bbox_mode` that are in pixels.


class _Image(Struct):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: Id
    name: str | int


class _Annotation(Struct):
    image_id: Id = ""
    category_id: Id | None = None
    bbox: list[float] | None = None
    bbox_mode: int = DETECTRON_XYWH
    segmentation: Any = None
    keypoints: Any = None
    attributes: Any = None
    caption: str | None = None
    segments_info: list["_Annotation"] | None = None


class _Document(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] | None = None
    info: Any = None


def _make_id_key(identifier: Id | None) -> str:
    """Return the same key for 7, 7.0 and "7"."""
    return str(identifier).strip().removesuffix(".0")


def _index_by_id(items: Iterable[tuple[Id, Value]], noun: str) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for identifier, value in items:
        if values.setdefault(_make_id_key(identifier), value) != value:
            raise ValueError(f"two {noun} have the id {identifier}")
    return values


def _list_polygon_points(segmentation: object) -> list[float]:
    """Return x, y, x, y, ... of a flat or nested list. A run-length mask gives no points."""
    if not isinstance(segmentation, list):
        return []
    coordinates = []
    for item in segmentation:
        coordinates += _list_polygon_points(item) if isinstance(item, list) else [float(item)]
    return coordinates


def _parse_bbox(bbox: list[float], bbox_mode: int) -> Box:
    if len(bbox) != 4 or bbox_mode not in (DETECTRON_XYXY, DETECTRON_XYWH):
        raise ValueError(f"bbox {bbox} is not [left, top, width, height] in pixels")
    left, top, width, height = bbox
    if max(left, top) <= 1 and 0 < width < 1 and 0 < height < 1:
        raise ValueError(f"bbox {bbox} is in fractions of the image, not in pixels")
    if bbox_mode == DETECTRON_XYXY:
        return compute_bounds(bbox)
    return compute_bounds((left, top, left + width, top + height))


def _parse_shape(annotation: _Annotation, label: str) -> Shape:
    segmentation, bbox = annotation.segmentation, annotation.bbox
    is_polygon = isinstance(segmentation, list) and any(segmentation)
    if bbox and any(bbox[2:] or [True]):
        box = _parse_bbox(bbox, annotation.bbox_mode)
        if isinstance(annotation.attributes, dict) and not segmentation:  # As CVAT writes it.
            box = rotate_box(box, float(annotation.attributes.get("rotation") or 0))
        return Shape(label, box, "polygon" if is_polygon else "box")
    if is_polygon:
        return Shape(label, compute_bounds(_list_polygon_points(segmentation)), "polygon")
    if isinstance(segmentation, dict):
        raise ValueError(f"a run-length mask of {label} has no bbox")
    if annotation.keypoints:
        return Shape(label, None, "keypoints")
    return Shape(label, _parse_bbox(bbox, DETECTRON_XYWH)) if bbox else Shape(label, None, "tag")


def _parse_shapes(document: _Document) -> dict[str, list[Shape]]:
    """Return the shapes by image id."""
    names = _index_by_id(((item.id, str(item.name)) for item in document.categories), "categories")
    shapes = defaultdict[str, list[Shape]](list)
    for annotation in document.annotations or ():
        if annotation.caption is not None and not (annotation.bbox or annotation.segmentation):
            continue
        for item in [annotation] if annotation.segments_info is None else annotation.segments_info:
            if (label := names.get(_make_id_key(item.category_id))) is None:
                raise ValueError(f"there is no category {item.category_id}")
            shapes[_make_id_key(annotation.image_id)].append(_parse_shape(item, label))
    return shapes


def _parse_document(path: Path, document: _Document) -> Iterator[ImageRecord]:
    images = _index_by_id(((image.id, image) for image in document.images), "images")
    shapes = _parse_shapes(document)
    if unlisted := shapes.keys() - images.keys():
        raise InputError(f"{path} has a box in image {min(unlisted)}, which it does not list")
    contributor = document.info.get("contributor") if isinstance(document.info, dict) else None
    is_label_studio = contributor == "Label Studio" or (not contributor and path.stem == "result")
    for key, image in images.items():
        names = list_spellings(image.file_name)
        size = image.width or 0, image.height or 0
        part = parse_part(path.stem)
        yield ImageRecord(path, names, size, shapes.get(key, ()), part, is_label_studio)


def read_coco_records(index: FileIndex) -> list[ImageRecord]:
    records, unlabelled = list[ImageRecord](), []
    for path, content in iter_json(index):
        if not (isinstance(content, dict) and {"images", "categories"} <= content.keys()):
            continue
        try:
            document = msgspec.convert(content, _Document, strict=False)
            file_records = list(_parse_document(path, document))
        except (msgspec.DecodeError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not readable as COCO ({error})") from error
        # A file of captions or of image information does not say that its images show no sign.
        is_empty = document.annotations == [] and not path.stem.startswith("image_info")
        is_labelled = any(record.shapes for record in file_records)
        if is_labelled or (is_empty and document.categories) or parse_part(path.stem) == "test":
            records += file_records
        else:
            unlabelled.append(index.get_relative_name(path))
    warn_about(index.root, "COCO files with no object labels, which are left out", unlabelled)
    return records

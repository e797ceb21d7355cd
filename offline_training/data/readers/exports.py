"""Builds a data set from the records of a labelling tool's export."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from offline_training.data.dataset import Annotation, Dataset, Sample, Split
from offline_training.data.readers.boxes import clip_box, compute_area
from offline_training.data.readers.class_names import make_name_key
from offline_training.data.readers.file_index import FileIndex
from offline_training.data.readers.folders import sign_group
from offline_training.data.readers.orientation import normalise_records
from offline_training.data.readers.records import ImageRecord, Shape, warn_about
from offline_training.data.readers.splits import collect_images, select_split
from tsr_perception.common.errors import InputError
from tsr_perception.common.geometry import iou

FRAMES_PER_GROUP = 10  # Neighbouring files are often frames of one approach.
MIN_DUPLICATE_IOU = 0.7
_ROBOFLOW_COPY = re.compile(r"\.rf\.\w+$")  # Follows the source image's name in augmented copies.

_Warnings = defaultdict[str, list[str]]  # By description, the names of what it applies to.


def _extract_signs(record: ImageRecord, is_crops: bool, warnings: _Warnings) -> list[Annotation]:
    """Return the usable shapes of a normalised `record`, and add the others to `warnings`."""
    signs, image_name = [], record.image_names[0]
    for label, box, shape_type in record.shapes:
        if not label.strip():
            raise InputError(f"{record.label_file}: a sign of {image_name} has no class")
        description = f"{label} in {image_name}"
        if box is None:
            if is_crops and shape_type == "tag":
                signs.append(Annotation(label))
            else:
                warnings[f"`{shape_type}` shapes give no box, and are left out"].append(description)
        elif not compute_area(box):
            warnings["boxes with no area, which are left out"].append(description)
        elif not compute_area(clipped := clip_box(box)):
            raise InputError(f"{record.label_file}: the box of {description} is outside the image")
        else:
            if compute_area(clipped) < compute_area(box) / 2:
                warnings["boxes mostly outside the image, which are clipped"].append(description)
            signs.append(Annotation(label, clipped))
    return signs


def _merge_signs(
    records: Sequence[ImageRecord], is_crops: bool, warnings: _Warnings
) -> tuple[Annotation, ...]:
    """Return the signs of one image. A sign that several `records` list counts once."""
    sources: dict[Annotation, Path] = {}
    for record in records:
        earlier = list(sources)
        earlier_boxes = np.array([sign.box for sign in earlier if sign.box])
        for sign in _extract_signs(record, is_crops, warnings):
            if sign in sources:
                continue
            if sign.box and earlier:
                overlaps = iou(np.array([sign.box]), earlier_boxes)[0]
                if overlaps.max() >= MIN_DUPLICATE_IOU:
                    match = earlier[overlaps.argmax()]
                    if make_name_key(match.label) != make_name_key(sign.label):
                        raise InputError(
                            f"a sign in {record.image_names[0]} is {match.label} in "
                            f"{sources[match]} but {sign.label} in {record.label_file}; keep one"
                        )
                    continue
            sources[sign] = record.label_file
    if is_crops and len(sources) > 1:
        raise InputError(
            f"{records[0].label_file}: the crop {records[0].image_names[0]} has several classes; "
            "keep one"
        )
    return tuple(sources)


def _make_samples(signs: dict[Path, tuple[Annotation, ...]], is_crops: bool) -> Iterable[Sample]:
    source_indices: dict[tuple[Path, str], int] = {}
    for path, image_signs in signs.items():
        if not is_crops:
            source = path.parent, path.name
            if copy := _ROBOFLOW_COPY.search(path.stem):
                source = path.parent, path.stem[: copy.start()]
            source_index = source_indices.setdefault(source, len(source_indices))
            yield Sample(path, image_signs, str(source_index // FRAMES_PER_GROUP))
        elif image_signs:
            yield Sample(path, image_signs, sign_group(path, image_signs[0].label))


def _check_has_signs(root: Path, shapes: Sequence[Shape]) -> None:
    if shapes and not any(shape.box or shape.shape_type == "tag" for shape in shapes):
        shape_types = ", ".join(sorted({shape.shape_type for shape in shapes}))
        raise InputError(f"{root} has only shapes of type {shape_types}; draw boxes or polygons")


def build_dataset(
    layout: str,
    index: FileIndex,
    records: Sequence[ImageRecord],
    split: Split,
    labels: Sequence[str] = (),
) -> Dataset | None:
    """Return `split` of the export, or None if `records` is empty. Logs all that it leaves out.

    `labels` defaults to the classes that occur in any part, sorted.
    """
    if not records:
        return None
    shapes = [shape for record in records for shape in record.shapes]
    _check_has_signs(index.root, shapes)
    is_crops = bool(shapes) and not any(shape.box for shape in shapes)
    images = collect_images(index, records)
    selected = []
    for image in select_split(index, images, split):
        if image.path is None:
            label_file, image_names, *_ = image.records[0]
            raise InputError(f"{label_file}: there is no image {image_names[0]} in {index.root}")
        selected += [(record, image.path) for record in image.records]
    records_by_path = defaultdict[Path, list[ImageRecord]](list)
    for record, path in normalise_records(selected):
        records_by_path[path].append(record)
    warnings: _Warnings = defaultdict(list)
    signs = {
        path: _merge_signs(records_by_path[path], is_crops, warnings)
        for path in index.images
        if path in records_by_path
    }
    warnings["crops with no tag, which are left out"] += [
        index.get_relative_name(path) for path in signs if is_crops and not signs[path]
    ]
    listed = {image.path for image in images}
    warnings["images that no label file or list includes, which are left out"] += [
        index.get_relative_name(path) for path in index.images if path not in listed
    ]
    for description, names in warnings.items():
        warn_about(index.root, description, names)
    labels = labels or sorted(
        {label for label, box, shape_type in shapes if (shape_type == "tag" if is_crops else box)}
    )
    samples = list(_make_samples(signs, is_crops))
    return Dataset(
        layout, "crops" if is_crops else "scenes", tuple(labels), samples, relative_boxes=True
    )

"""Reads Pascal VOC: one XML file for each image, and the lists of images in each part."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from offline_training.data.readers.boxes import compute_bounds, make_centred_box, rotate_box
from offline_training.data.readers.documents import read_lines
from offline_training.data.readers.file_index import (
    FileIndex,
    PathKey,
    list_spellings,
    make_image_key,
)
from offline_training.data.readers.part_names import parse_exact_part, parse_part
from offline_training.data.readers.records import ImageRecord, Part, Shape, warn_about
from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.images import is_image

_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")  # Follows the image's id in the list of one class.


def _parse_shape(element: Element, path: Path) -> Shape:
    label = element.findtext("name", "")

    def get_numbers(parent: str, *names: str) -> list[float]:
        cells = {name: element.findtext(f"{parent}/{name}", "").strip() for name in names}
        return [tables.parse_number(cell, f"{path}, <{name}>") for name, cell in cells.items()]

    if element.find("robndbox") is not None:  # roLabelImg's, with the angle in radians.
        x, y, width, height, angle = get_numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return Shape(label, rotate_box(make_centred_box(x, y, width, height), math.degrees(angle)))
    if element.find("bndbox") is not None:
        box = compute_bounds(get_numbers("bndbox", "xmin", "ymin", "xmax", "ymax"))
        angle_text = element.findtext("attributes/attribute[name='rotation']/value")  # CVAT's.
        return Shape(label, rotate_box(box, float(angle_text or 0)))
    if (polygon := element.find("polygon")) is not None:
        cells = [node.text or "" for node in polygon.iter() if re.fullmatch(r"[xy]\d*", node.tag)]
        coordinates = [tables.parse_number(cell.strip(), f"{path}, <polygon>") for cell in cells]
        return Shape(label, compute_bounds(coordinates), "polygon")
    return Shape(label, None, "tag" if element.find("point") is None else "points")


def parse_voc_record(index: FileIndex, path: Path, document: Element) -> ImageRecord:
    try:
        shapes = [
            _parse_shape(element, path)
            for element in document.iterfind("object")
            if element.findtext("deleted", "").strip() != "1"
        ]
        width, height = (
            float(document.findtext(f"size/{side}", "").strip() or 0)
            for side in ("width", "height")
        )
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error})") from error
    # `filename` is often stale, so the XML file's own name comes first.
    file_name = document.findtext("filename", "").strip()
    suffix = Path(file_name).suffix if is_image(Path(file_name)) else ".jpg"
    name = index.get_relative_name(path.with_suffix(""))
    names = [*list_spellings(name if is_image(Path(name)) else name + suffix), file_name]
    return ImageRecord(path, names, (width, height), shapes)


def _iter_lists(index: FileIndex) -> Iterator[tuple[Path, PathKey, Part]]:
    """Yield each list of images, with the directory of the set that it divides, and its part."""
    for path in index.list_files(".txt"):
        directory = index.keys[path][:-1]
        if "imagesets" in directory:
            start = directory.index("imagesets")
            if directory[start + 1 :] in ((), ("main",)):
                yield path, directory[:start], parse_part(path.stem)
        elif not any(map(str.isdigit, path.stem)) and (part := parse_exact_part(path.stem)):
            yield path, directory, part


def _make_id_key(name: str) -> PathKey:
    """Return the key of a list's entry or an XML file, without the layout's own directories."""
    key = make_image_key(name.removesuffix(".xml"))
    return tuple(part for part in key if part not in ("annotations", "jpegimages", "images"))


def assign_voc_parts(index: FileIndex, records: Sequence[ImageRecord]) -> list[ImageRecord]:
    """Return a copy of each record for each part that lists it.

    Where the lists name a training part, the images that no list includes are left out.
    """
    ids = {r.label_file: _make_id_key(index.get_relative_name(r.label_file)) for r in records}
    files_by_id = defaultdict[tuple[PathKey, PathKey], list[Path]](list)
    lists = list(_iter_lists(index))
    bases = {base for _, base, _ in lists}
    for path, key in ids.items():
        for end in range(len(index.keys[path])):
            if (base := index.keys[path][:end]) in bases:
                for start in range(len(key)):
                    files_by_id[base, key[start:]].append(path)
    parts, complete_bases, unknown = defaultdict[Path, set[Part]](set), set(), []
    for list_path, base, part in lists:
        lines = read_lines(list_path)
        if not lines and part == "test" and parse_exact_part(list_path.stem):
            warn_about(index.root, "empty lists of test images", [list_path.name])
        for line in lines:
            keys = map(_make_id_key, (line, _CLASS_FLAG.sub("", line), line.split()[0]))
            suffixes = (key[start:] for key in keys for start in range(len(key)))
            paths = next(filter(None, (files_by_id.get((base, key)) for key in suffixes)), [])
            min_length = min((len(ids[path]) for path in paths), default=0)
            for path in paths:
                if len(ids[path]) == min_length:
                    parts[path].add(part)
            if paths and part in ("train", "trainval"):
                complete_bases.add(base)
            if not paths and not line.startswith("#"):
                unknown.append(_CLASS_FLAG.sub("", line))
    warn_about(index.root, "listed images with no XML file, which are left out", set(unknown))

    def list_parts(path: Path) -> list[Part]:
        key = index.keys[path]
        is_excluded = any(key[:end] in complete_bases for end in range(len(key)))
        return sorted(parts.get(path) or ([] if is_excluded else [""]))

    return [r._replace(part=part) for r in records for part in list_parts(r.label_file)]

"""Reads CVAT's XML, for images and for video, of a job, a task or a project."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from offline_training.data.readers.boxes import compute_bounds, make_centred_box, rotate_box
from offline_training.data.readers.part_names import parse_part
from offline_training.data.readers.records import ImageRecord, Shape, Size
from tsr_perception.common.errors import InputError


def _get_numbers(element: Element, *names: str) -> list[float]:
    return [float(element.attrib[name]) for name in names]


def _parse_shape(element: Element, label: str) -> Shape:
    rotation_deg = float(element.get("rotation") or 0)
    match element.tag:
        case "box":
            box = compute_bounds(_get_numbers(element, "xtl", "ytl", "xbr", "ybr"))
            return Shape(label, rotate_box(box, rotation_deg))
        case "ellipse":
            x, y, x_radius, y_radius = _get_numbers(element, "cx", "cy", "rx", "ry")
            box = make_centred_box(x, y, 2 * x_radius, 2 * y_radius)
            return Shape(label, rotate_box(box, rotation_deg, is_ellipse=True))
        case "polygon":
            coordinates = re.split("[,;]", element.attrib["points"].strip("; "))
            return Shape(label, compute_bounds(list(map(float, coordinates))), "polygon")
        case "mask":
            if "left" not in element.attrib:
                raise ValueError("a mask has no bounds; draw a box in place of the mask")
            left, top, width, height = _get_numbers(element, "left", "top", "width", "height")
            return Shape(label, compute_bounds((left, top, left + width, top + height)))
    return Shape(label, None, element.tag)


def _parse_size(task: Element | None) -> Size:
    width, height = (
        0 if task is None else float(task.findtext(f"original_size/{side}") or 0)
        for side in ("width", "height")
    )
    return width, height


def _parse_document(path: Path, document: Element) -> Iterator[ImageRecord]:
    tasks = {task.findtext("id"): task for task in document.iterfind("meta/project/tasks/task")}
    single_task = document.find("meta/task")
    default_subset = document.findtext("meta/*/subset") or ""

    def make_record(name: str, subset: str, size: Size, shapes: list[Shape]) -> ImageRecord:
        # A project stores its images in images/SUBSET/, and a task in images/.
        names = [f"{subset}/{name}" if subset else name]
        part = parse_part(subset or default_subset) or parse_part(path.stem)
        return ImageRecord(path, names, size, shapes, part)

    def get_subset(element: Element) -> str:
        task = tasks.get(element.get("task_id"))
        return element.get("subset") or ("" if task is None else task.findtext("subset") or "")

    for image in document.iterfind("image"):
        shapes = [_parse_shape(element, element.attrib["label"]) for element in image]
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        yield make_record(image.attrib["name"], get_subset(image), size, shapes)
    frames = defaultdict[tuple[str, int, Size], list[Shape]](list)
    for track in document.iterfind("track"):
        size = _parse_size(tasks.get(track.get("task_id"), single_task))
        if not all(size):  # A job has it directly under `meta`.
            size = _parse_size(document.find("meta"))
        for element in track:
            # A skeleton's track holds a track for each of its points.
            if element.tag not in ("attribute", "track") and element.get("outside") != "1":
                frame = get_subset(track), int(element.attrib["frame"]), size
                frames[frame].append(_parse_shape(element, track.attrib["label"]))
    for (subset, frame_number, size), shapes in frames.items():
        yield make_record(f"frame_{frame_number:06}.png", subset, size, shapes)


def parse_cvat_records(path: Path, document: Element) -> list[ImageRecord]:
    try:
        return list(_parse_document(path, document))
    except KeyError as error:
        raise InputError(f"{path} is damaged: an element lacks the attribute {error}") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error})") from error

"""Writes small exports of labelling tools, and reads them back as plain tuples."""

import json
import zlib

import numpy as np
import PIL.Image

from offline_training.data.loading import read_if_any

WIDTH, HEIGHT = 100, 60
BOX = (20, 10, 40, 30)
SIGN = ("stop", *BOX)
YOLO_ROW = f"0 0.3 {1 / 3} 0.2 {1 / 3}"
IMAGE = object()  # In `write_files`: an image whose pixels depend on its name.


def write_files(root, files):
    """Write each of `files`: `IMAGE`, bytes, text, or a mapping as JSON. Return `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            pixels = rng.integers(256, size=(3, 5, 3), dtype=np.uint8)
            PIL.Image.fromarray(pixels).resize((WIDTH, HEIGHT)).save(path)
        elif isinstance(content, dict):
            path.write_text(json.dumps(content))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def make_images(*names):
    return dict.fromkeys(names, IMAGE)


def make_coco(*names, label="stop", size=(WIDTH, HEIGHT), **shape):
    """Return a document with one sign in each image. `shape` replaces its `bbox`."""
    shape = shape or {"bbox": [20, 10, 20, 20]}
    return {
        "images": [
            {"id": index, "file_name": name, "width": size[0], "height": size[1]}
            for index, name in enumerate(names)
        ],
        "categories": [{"id": 7, "name": label}],
        "annotations": [{"image_id": x, "category_id": 7, **shape} for x in range(len(names))],
    }


def make_voc(label="stop", box=BOX, extra="", size=(WIDTH, HEIGHT), file_name="stale.jpg"):
    names = "xmin", "ymin", "xmax", "ymax"
    sides = "".join(f"<{name}>{side}</{name}>" for name, side in zip(names, box, strict=True))
    return (
        f"<annotation><filename>{file_name}</filename>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>{label}</name><bndbox>{sides}</bndbox>{extra}</object></annotation>"
    )


def make_cvat_box(attributes='label="stop"', box=BOX):
    return '<box {} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(attributes, *box)


def make_cvat(*shapes, name="a.png", size=(WIDTH, HEIGHT)):
    image = f'<image name="{name}" width="{size[0]}" height="{size[1]}">{"".join(shapes)}</image>'
    return f"<annotations>{image}</annotations>"


def read_signs(root, split="train", size=(WIDTH, HEIGHT)):
    """Return each image's (label, left, top, right, bottom) in pixels, by its relative path."""
    dataset = read_if_any(root, split)
    return {
        str(sample.path.relative_to(root)): [
            (sign.label, *(round(side, 2) for side in box))
            for sign, box in zip(sample.signs, dataset.boxes(sample, *size), strict=True)
        ]
        for sample in (dataset.samples if dataset else ())
    }


def read_split_stems(root):
    """Return the sorted image stems of the training and the test split, each joined to one text."""
    datasets = (read_if_any(root, split) for split in ("train", "test"))
    return tuple("".join(sorted(x.path.stem for x in d.samples)) if d else "" for d in datasets)

"""Lists, labels and renders the SVG drawings of sign catalogues."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import resvg_py

from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.synthesis import national_catalogues, vzkat
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common.errors import InputError
from tsr_perception.synthetic.canvas import Canvas

# Each table, with the pattern of the suffix that its file names may have.
LABEL_TABLES = (
    (vzkat.LABELS, r"(?:-\S+)?"),
    (national_catalogues.NATIONAL_LABELS, ""),
    (national_catalogues.SPRITE_LABELS, r"(?:--g\d+)?"),
)
SVG_DPI = 96  # Without it, a drawing whose size is in millimetres has no size.


def get_label(file_stem: str) -> str:
    """Return the label of the drawing named `file_stem`, or "" if it is not to be trained on."""
    for table, suffix in LABEL_TABLES:
        for pattern, label in table.items():
            if match := re.fullmatch(f"(?:{pattern}){suffix}", file_stem):
                label = match.expand(label)
                return label if not label or label in GERMAN_LABELS else OTHER_SIGN
    return ""


def _render_svg(path: Path, size: int) -> Canvas:
    try:
        png = resvg_py.svg_to_bytes(
            svg_path=str(path), width=2 * size, height=2 * size, dpi=SVG_DPI, skip_system_fonts=True
        )
    except ValueError as error:
        raise InputError(f"{path} is no SVG drawing ({error}); replace or remove it") from error
    pixels = np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))
    left, top, width, height = cv2.boundingRect(pixels[..., 3] // 128)
    if not width:
        raise InputError(f"{path} is blank; replace or remove it")
    face = Canvas(size)
    face.inlay(pixels[top : top + height, left : left + width])
    return face


def _is_overseas_design(file_stem: str, face: Canvas) -> bool:
    """Return whether a sprite is a warning that is no triangle, or a rectangular regulation."""
    edge = face.size // 6
    if file_stem.startswith("warning--"):
        return bool(face.alpha[-2 * edge :, :edge].mean() < 0.2 or face.alpha[:edge, edge].any())
    is_disc_category = file_stem.startswith("regulatory--") and "one-way" not in file_stem
    rows, columns = np.nonzero(face.alpha > 0.5)
    return is_disc_category and bool(len(rows) > 0.9 * np.ptp(rows) * np.ptp(columns))


def list_drawings(directory: Path) -> list[Path]:
    """Return the SVG files in and below `directory` whose names give a label."""
    paths = sorted(path for path in directory.rglob("*.[sS][vV][gG]") if get_label(path.stem))
    if not paths:
        raise InputError(
            f"{directory} holds no SVG drawing with a known name, such as 206.svg, fr-b14-50.svg "
            "or regulatory--no-entry--g1.svg"
        )
    return paths


def read_drawings(paths: Sequence[Path], size: int) -> dict[str, list[Canvas]]:
    """Return the faces by label, each rendered at `size` pixels."""
    drawings = defaultdict(list)
    for path in paths:
        label, face = get_label(path.stem), _render_svg(path, size)
        if label == OTHER_SIGN or not _is_overseas_design(path.stem, face):
            drawings[label].append(face)
    return dict(drawings)

"""`ImageRecord` and `Shape`: the content of a label file, before its images are resolved."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from offline_training.data.dataset import Box

log = logging.getLogger(__name__)

MAX_LISTED_NAMES = 3
Part = Literal["train", "val", "test", "trainval", ""]  # "": the export names no part.
Size = tuple[float, float]  # Width and height.


class Shape(NamedTuple):
    label: str
    box: Box | None  # None for a tag, and for a shape with no area, such as a polyline.
    shape_type: str = "box"


class ImageRecord(NamedTuple):
    """One image, as one label file describes it."""

    label_file: Path
    image_names: Sequence[str]  # Alternative spellings of its path; the first that exists is used.
    size: Size | None  # As declared, in pixels; 0 if undeclared. None: boxes are fractions.
    shapes: Sequence[Shape]
    part: Part = ""  # "": the directory of the label file or of the image gives the part.
    is_label_studio: bool = False
    image: Path | None = None  # Set if the reader has already resolved `image_names`.


def warn_about(root: Path, description: str, names: Collection[object]) -> None:
    """Log one line with the count of `names` and the first few. Log nothing if there are none."""
    if names:
        examples = ", ".join(sorted(set(map(str, names)))[:MAX_LISTED_NAMES])
        ellipsis = ", ..." if len(set(names)) > MAX_LISTED_NAMES else ""
        log.warning("%s: %s (%d): %s%s", root, description, len(names), examples, ellipsis)

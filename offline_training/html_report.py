"""Renders the reports of `sign-lab`, each as one self-contained HTML file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tsr_perception.common.arrays import Image
from tsr_perception.common.files import write_text
from tsr_perception.report.page import data_url, template

PICTURE_PX = 96


def picture(image: Image) -> str:
    return data_url(cv2.resize(image, (PICTURE_PX,) * 2, interpolation=cv2.INTER_NEAREST))


def _curve(
    values: Sequence[float], low: float, high: float, places: Sequence[float] | None = None
) -> str:
    """The points of an SVG polyline in a 100 x 100 box. They are evenly spread without `places`."""
    heights = 100 * (high - np.clip(values, low, high)) / (high - low)
    across = places or np.linspace(0, 100, len(values)).tolist()
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, heights, strict=True))


def write_page(path: Path, name: str, **values: Any) -> None:
    write_text(path, template(__package__, name).render(curve=_curve, picture=picture, **values))

"""Numerals after the German road typeface, as pen strokes, so that no font file is needed."""

import cv2
import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.synthetic.canvas import Points, arc

_SIX: list[Points] = [[(0.33, 0), (0.025, 0.62)], arc(0.23, 0.73, 0.23, 0.27, 0, 360)]


def upside_down(glyph: list[Points]) -> list[Points]:
    return [[(0.46 - x, 1 - y) for x, y in stroke] for stroke in glyph]


_ZERO = [*arc(0.22, 0.23, 0.22, 0.23, 180, 360), *arc(0.22, 0.77, 0.22, 0.23, 0, 180), (0, 0.23)]
STROKES: dict[str, list[Points]] = {
    "0": [_ZERO],
    "1": [[(0, 0.17), (0.22, 0), (0.22, 1)]],
    "2": [[*arc(0.23, 0.23, 0.22, 0.23, 190, 390), (0, 1), (0.46, 1)]],
    "3": [
        [*arc(0.22, 0.23, 0.21, 0.23, 195, 450), (0.17, 0.46)],
        arc(0.22, 0.73, 0.23, 0.27, 270, 525),
    ],
    "4": [[(0.3, 0), (0, 0.8), (0.53, 0.8)], [(0.4, 0.5), (0.4, 1)]],
    "5": [
        [
            *[(0.42, 0), (0.03, 0), (0.03, 0.46)],
            *arc(0.22, 0.6, 0.22, 0.24, 215, 360),
            *arc(0.22, 0.76, 0.22, 0.24, 0, 165),
        ]
    ],
    "6": _SIX,
    "7": [[(0, 0.14), (0, 0), (0.46, 0), (0.13, 1)]],
    "8": [arc(0.23, 0.225, 0.21, 0.225, 0, 360), arc(0.23, 0.73, 0.23, 0.27, 0, 360)],
    "9": upside_down(_SIX),
    "S": [[*arc(0.23, 0.24, 0.22, 0.24, 335, 115), *arc(0.23, 0.75, 0.23, 0.25, 295, 515)]],
    "T": [[(0, 0), (0.48, 0)], [(0.24, 0), (0.24, 1)]],
    "O": [_ZERO],
    "P": [[(0, 1), (0, 0), *arc(0.2, 0.28, 0.25, 0.28, 270, 450), (0, 0.56)]],
}
HEIGHT_PX = 64


def trim(mask: Array) -> Array:
    left, top, width, height = cv2.boundingRect(mask)
    return mask[top : top + height, left : left + width]


def letter(
    text: str, weight: float = 0.16, gap: float = 0.16, glyphs: dict[str, list[Points]] = STROKES
) -> Array:
    """An 8-bit mask of `text`. The pen's `weight` and the `gap` are shares of the height."""
    mask = np.zeros((2 * HEIGHT_PX, (len(text) + 1) * HEIGHT_PX), np.uint8)
    pen = 0.5
    for character in text:
        strokes = [np.array(stroke) for stroke in glyphs[character]]
        lines = [
            np.rint((np.add(line, (pen, 0.5))) * HEIGHT_PX).astype(np.int32) for line in strokes
        ]
        cv2.polylines(mask, lines, False, (255,), round(weight * HEIGHT_PX), cv2.LINE_AA)
        pen += max(line[:, 0].max() for line in strokes) + weight + gap
    return trim(mask)

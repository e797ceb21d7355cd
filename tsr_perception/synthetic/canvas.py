"""A square, transparent canvas whose coordinates run from -1 to 1, with y pointing down."""

from collections.abc import Sequence

import cv2
import numpy as np

from tsr_perception.common.arrays import Array, Image

Colour = tuple[float, float, float]
Point = tuple[float, float]
Points = Sequence[Point]

RED: Colour = (35, 25, 200)
BLUE: Colour = (175, 80, 15)
YELLOW: Colour = (20, 185, 245)
GREEN: Colour = (80, 150, 20)
WHITE: Colour = (240, 240, 240)
GREY: Colour = (105, 105, 105)
BLACK: Colour = (22, 22, 22)

SUBPIXEL_BITS = 4


def arc(x: float, y: float, rx: float, ry: float, start: float, end: float) -> list[Point]:
    """Points on an ellipse; degrees, clockwise from the right."""
    angles = np.radians(np.linspace(start, end, max(3, int(abs(end - start) / 8))))
    return list(zip(x + rx * np.cos(angles), y + ry * np.sin(angles), strict=True))


def regular_polygon(corners: int, radius: float, turn: float, y: float = 0) -> list[Point]:
    angles = np.radians(turn + np.arange(corners) * 360 / corners)
    return list(zip(radius * np.cos(angles), y + radius * np.sin(angles), strict=True))


def blend(target: Array, layer: Array, alpha: Array, left: int, top: int) -> None:
    """Lay `layer` over `target` in place. What falls outside is dropped."""
    x0, y0 = max(left, 0), max(top, 0)
    x1, y1 = min(left + alpha.shape[1], target.shape[1]), min(top + alpha.shape[0], target.shape[0])
    if x1 > x0 and y1 > y0:
        part = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
        weights = alpha[part].astype(np.float32)
        under = target[y0:y1, x0:x1]
        under[:] = cv2.blendLinear(layer[part], under, weights, 1 - weights)


class Canvas:
    def __init__(self, size: int) -> None:
        self.size = size
        # Transparent pixels are white, so that the soft edge of a sign's white rim stays white.
        self.pixels = np.full((size, size, 4), (*WHITE, 0), np.uint8)

    @property
    def colours(self) -> Image:
        return np.ascontiguousarray(self.pixels[..., :3])

    @property
    def alpha(self) -> Array:
        return self.pixels[..., 3] / np.float32(255)

    def _place(self, points: Points) -> Array:
        pixels = (np.array(points) + 1) * self.size / 2 - 0.5
        return np.asarray(np.rint(pixels * 2**SUBPIXEL_BITS), np.int32)

    def fill(self, points: Points, colour: Colour) -> None:
        cv2.fillPoly(self.pixels, [self._place(points)], (*colour, 255), cv2.LINE_AA, SUBPIXEL_BITS)

    def disc(self, radius: float, colour: Colour, x: float = 0, y: float = 0) -> None:
        self.fill(arc(x, y, radius, radius, 0, 360), colour)

    def bar(self, left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
        self.fill([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def stroke(self, points: Points, width: float, colour: Colour) -> None:
        """A line with square ends."""
        path = np.array(points)
        along = np.gradient(path, axis=0)
        across = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True) * width / 2
        self.fill([*(path + across), *(path - across)[::-1]], colour)

    def arrow(self, points: Points, width: float, colour: Colour) -> None:
        """A stroke with a head that starts at its last point."""
        self.stroke(points, width, colour)
        end = np.array(points[-1])
        ahead = (end - points[-2]) / np.linalg.norm(end - points[-2]) * width
        side = ahead[::-1] * (1, -1) * 1.35
        barbs = end - ahead * 0.9
        outline = [end + ahead * 1.5, end + side, barbs + side, end, barbs - side, end - side]
        self.fill([(x, y) for x, y in outline], colour)

    def inlay(self, pixels: Array, scale: float = 1, x: float = 0, y: float = 0) -> None:
        """Lay a BGRA picture over (x, y), with its longer side `scale` times the canvas's."""
        factor = scale * self.size / max(pixels.shape[:2])
        columns, rows = (max(1, round(side * factor)) for side in pixels.shape[1::-1])
        layer = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
        alpha, layer[..., 3] = layer[..., 3] / 255, 255
        self._lay(layer, alpha, x, y)

    def _lay(self, layer: Array, alpha: Array, x: float, y: float) -> None:
        rows, columns = alpha.shape
        left = round(((x + 1) * self.size - columns) / 2)
        blend(self.pixels, layer, alpha, left, round(((y + 1) * self.size - rows) / 2))

    def stamp(
        self, mask: Array, height: float, widest: float, colour: Colour, x: float = 0, y: float = 0
    ) -> None:
        """Print an 8-bit mask centred on (x, y), squeezed if it would be wider than `widest`."""
        width = min(height * mask.shape[1] / mask.shape[0], widest)
        columns, rows = (max(1, round(extent * self.size / 2)) for extent in (width, height))
        alpha = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA) / 255
        self._lay(np.full((rows, columns, 4), (*colour, 255), np.uint8), alpha, x, y)

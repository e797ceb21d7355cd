"""The drive's route, its signs and its disagreements with the map, as a plan for the report."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tsr_perception.bundle.labels import meaning
from tsr_perception.common import geodesy
from tsr_perception.common.geodesy import Geo
from tsr_perception.report.overlay import limit_text
from tsr_perception.report.roads import read_roads
from tsr_perception.results import Disagreement, FrameResult, PassedSign
from tsr_perception.roadmap.storage import RoadMap

STEP_M = 5.0
MOST_MARKS = 2000
WIDTH, HEIGHT, MARGIN = 1000, 500, 50  # Of the drawing, in its own units.
SMALLEST_SPAN_M = 100
LABEL_SPACING, LABEL_OFFSET = 36, 25  # In the drawing's units.
Point = tuple[float, float]


class Stretch(NamedTuple):
    """Driven with a position, and under one limit."""

    limit: str
    points: list[Geo]


def _format_path(points: Sequence[Point]) -> str:
    """Return SVG path data, without the points that are within one unit of the previous one."""
    vertices = [points[0]]
    for point in points[1:-1]:
        if math.dist(point, vertices[-1]) >= 1:
            vertices.append(point)
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in (*vertices, points[-1]))


def _position_limit_labels(stretches: Sequence[tuple[str, list[Point]]]) -> list[tuple[Point, str]]:
    """Return a point beside each known limit's stretch. Of two that overlap, the longer wins."""
    labels: list[tuple[Point, str]] = []
    for limit, line in sorted(stretches, key=lambda stretch: -len(stretch[1])):
        direction = cmath.rect(1, cmath.phase(complex(*line[-1]) - complex(*line[0])))
        centre = complex(*line[len(line) // 2]) + 1j * direction * LABEL_OFFSET
        point = round(centre.real, 1), round(centre.imag, 1)
        if limit != "unknown" and all(math.dist(point, x) >= LABEL_SPACING for x, _ in labels):
            labels.append((point, limit))
    return labels


class Route:
    def __init__(self) -> None:
        self.disagreements: list[tuple[int, float, Disagreement]] = []  # With frame and seconds.
        self._stretches: list[Stretch] = []
        self._signs: list[tuple[Geo, PassedSign]] = []
        self._is_broken = True

    def add(self, result: FrameResult, seconds: float) -> None:
        if not result.position:
            self._is_broken = True
            return
        point = complex(result.position.longitude, result.position.latitude)
        last = None if self._is_broken else self._stretches[-1]
        is_new = last is None or last.limit != limit_text(result)
        if last and (is_new or abs(geodesy.offset(last.points[-1], point)) >= STEP_M):
            last.points.append(point)
        if is_new:
            self._stretches.append(Stretch(limit_text(result), [point]))
        self._is_broken = False
        self._signs += [
            (point, sign) for sign in result.passed if meaning(sign.label).safety_critical
        ]
        self.disagreements += [(result.frame, seconds, item) for item in result.disagreements]
        del self._signs[MOST_MARKS:], self.disagreements[MOST_MARKS:]

    def make_drawing(self, roadmap: RoadMap | None = None) -> dict[str, Any] | None:
        """Return the template's values, with north up; None if the drive had no position."""
        if not self._stretches:
            return None
        points = [point for _, line in self._stretches for point in line]
        origin = points[0]
        metres = np.array([geodesy.offset(origin, point) for point in points])
        low, high = (complex(end(metres.real), end(metres.imag)) for end in (np.min, np.max))
        span = high - low
        scale = min(
            (WIDTH - 2 * MARGIN) / max(span.real, SMALLEST_SPAN_M),
            (HEIGHT - 2 * MARGIN) / max(span.imag, SMALLEST_SPAN_M),
        )

        def project(point: Geo) -> Point:
            offset = (geodesy.offset(origin, point) - (low + high) / 2) * scale
            return round(WIDTH / 2 + offset.real, 1), round(HEIGHT / 2 - offset.imag, 1)

        roads = read_roads(roadmap, points, WIDTH / scale) if roadmap else []
        stretches = [(limit, list(map(project, line))) for limit, line in self._stretches]
        ruler_m = 10 ** math.floor(math.log10(WIDTH / 3 / scale))
        return {
            "size": (WIDTH, HEIGHT),
            "start": project(origin),
            "ruler": (ruler_m, round(ruler_m * scale, 1)),
            "roads": "".join(_format_path(list(map(project, road))) for road in roads),
            "stretches": stretches,
            "limits": _position_limit_labels(stretches),
            "signs": [(project(point), sign) for point, sign in self._signs],
            "disagreements": [
                project(complex(item.longitude, item.latitude)) for *_, item in self.disagreements
            ],
        }

"""False alarms on real clips, with drawn logos and lamps of kinds that training does not use.

One object approaches in each 1.5 s of a clip, in the upper left of the frame.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from offline_training.data.readers.clips import read_clips
from tsr_perception import Pipeline
from tsr_perception.common import geometry
from tsr_perception.inputs.footage import open_footage
from tsr_perception.synthetic.canvas import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    arc,
    blend,
    regular_polygon,
)

APPROACH_S = 1.5
FIRST_WIDTH_PX, LAST_WIDTH_PX = 26, 80


def draw_bullseye(face: Canvas) -> None:
    for radius, colour in ((1, RED), (0.66, WHITE), (0.33, RED)):
        face.disc(radius, colour)


def draw_roundel(face: Canvas) -> None:
    face.disc(0.82, RED)
    face.disc(0.52, WHITE)
    face.bar(-1, -0.16, 1, 0.16, BLUE)


def draw_star_badge(face: Canvas) -> None:
    face.disc(1, RED)
    face.disc(0.85, WHITE)
    points = np.array(regular_polygon(10, 0.8, -90)) * np.tile([[1], [0.4]], (5, 1))
    face.fill(points.tolist(), RED)


def draw_pharmacy_cross(face: Canvas) -> None:
    face.disc(1, WHITE)
    face.bar(-0.25, -0.75, 0.25, 0.75, GREEN)
    face.bar(-0.75, -0.25, 0.75, 0.25, GREEN)


def draw_arches(face: Canvas) -> None:
    face.bar(-1, -0.9, 1, 0.9, RED)
    for x in (-0.33, 0.33):
        face.stroke(arc(x, 0.6, 0.33, 1.2, 180, 360), 0.14, YELLOW)


def draw_wave_badge(face: Canvas) -> None:
    face.disc(1, RED)
    face.fill(arc(0, 0, 1, 1, 0, 180), BLUE)
    face.stroke([(x, 0.16 * np.sin(3 * x)) for x in np.linspace(-0.97, 0.97, 20)], 0.3, WHITE)


def draw_ring_tail_light(face: Canvas) -> None:
    face.disc(1, BLACK)
    for x, y in regular_polygon(14, 0.72, 0):
        face.disc(0.15, (50, 50, 255), x, y)


def draw_crossing_lamps(face: Canvas) -> None:
    face.bar(-1, -0.6, 1, 0.6, WHITE)
    face.bar(-0.9, -0.5, 0.9, 0.5, BLACK)
    face.disc(0.36, (60, 60, 255), -0.45)
    face.disc(0.36, (20, 20, 70), 0.45)


DRAWERS: tuple[Callable[[Canvas], None], ...] = (
    draw_bullseye, draw_roundel, draw_star_badge, draw_pharmacy_cross, draw_arches,
    draw_wave_badge, draw_ring_tail_light, draw_crossing_lamps,
)  # fmt: skip


def score_lookalikes(directory: Path, bundle: str) -> Counter[str]:
    """Return the counts of frames, of alarms, and of each object's verdicts other than unknown."""
    counts, drawers = Counter[str](), cycle(DRAWERS)
    for clip in read_clips(directory) or ():
        footage = open_footage(directory / clip.clip)
        period = round(APPROACH_S * footage.fps)
        with Pipeline(bundle=bundle) as pipeline:
            for index, frame in enumerate(footage):
                if index % period == 0:
                    drawer, face = next(drawers), Canvas(160)
                    drawer(face)
                image = frame.image.bgr.copy()
                width = round(
                    1
                    / np.interp(
                        index % period, (0, period), (1 / FIRST_WIDTH_PX, 1 / LAST_WIDTH_PX)
                    )
                )
                left, top = image.shape[1] // 3 - 3 * width, image.shape[0] // 3 - width
                pixels = cv2.resize(face.pixels, (width, width), interpolation=cv2.INTER_AREA)
                pixels = cv2.GaussianBlur(pixels, (0, 0), 0.7)
                blend(
                    image,
                    cv2.convertScaleAbs(pixels[..., :3], alpha=0.8),
                    pixels[..., 3] / 255,
                    left,
                    top,
                )
                result = pipeline.process(image, frame.stamp)
                counts["frames"] += 1
                counts["frames with an alarm"] += result.mode != "nominal"
                box = np.array([[left, top, left + width, top + width]])
                for sign in result.signs:
                    is_pasted = geometry.iou(box, np.array([sign.box])).item() > 0.3
                    if is_pasted and sign.verdict in ("trusted", "suspect"):
                        counts[f"{drawer.__name__}: {sign.verdict} {sign.label}"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", type=Path, help="a directory of clips with a truth.json")
    parser.add_argument("--bundle", default="")
    arguments = parser.parse_args()
    print(json.dumps(score_lookalikes(arguments.drives, arguments.bundle), indent=2))


if __name__ == "__main__":
    main()

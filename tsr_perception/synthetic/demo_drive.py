"""Renders the demo's drive: a country road with signs, through a pinhole camera."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from tsr_perception.common.arrays import Array, Image
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import Canvas, Colour, blend

WIDTH, HEIGHT, HORIZON = 1280, 720, 370
FOCAL_PX = 1100
CAMERA_HEIGHT_M = 1.4
METRES_A_FRAME = 0.5
FRAMES = 240
SIGN_M = 0.9
FORGED = "speed_limit_80"  # A 30 whose numeral was closed with paint. No picture can show that.
STICKERED = "speed_limit_30"
# Left, top, right, bottom on a face that runs from -1 to 1, and the colour.
STICKERS = (
    ((-0.25, -0.08, -0.15, 0.09), (20, 20, 20)),
    ((-0.6, -0.22, -0.44, 0.09), (20, 20, 20)),
    ((-0.29, -0.43, 0.09, -0.02), (200, 60, 200)),
    ((-0.63, 0.01, -0.39, 0.43), (200, 60, 200)),
)
# Label, then metres: along the road, to the right, above the ground.
SIGNS = (
    ("speed_limit_50", 26, 3.4, 2.2),
    ("priority_road", 44, 3.4, 2.2),
    ("no_stopping", 56, 3.6, 2.2),
    ("general_danger", 70, 3.4, 3.3),
    (FORGED, 70, 3.4, 2.0),
    ("keep_right", 88, -6.4, 1.6),
    (STICKERED, 90, 3.4, 2.2),
    ("ahead_only", 108, 3.4, 2.2),
    ("stop", 126, 3.4, 2.2),
)


def _project(right: float, up: float, ahead: float) -> tuple[float, float]:
    scale = FOCAL_PX / ahead
    return WIDTH / 2 + right * scale, HORIZON + (CAMERA_HEIGHT_M - up) * scale


def _fill(image: Image, corners: list[tuple[float, float, float]], colour: Colour) -> None:
    points = np.rint(16 * np.array([_project(*corner) for corner in corners])).astype(np.int32)
    cv2.fillConvexPoly(image, points, colour, cv2.LINE_AA, 4)


def _paint(
    image: Image, left: float, right: float, near: float, far: float, colour: Colour
) -> None:
    _fill(image, [(left, 0, near), (right, 0, near), (right, 0, far), (left, 0, far)], colour)


def _post(
    image: Image, right: float, ahead: float, width: float, top: float, colour: Colour
) -> None:
    left, right = right - width / 2, right + width / 2
    _fill(
        image,
        [(left, 0, ahead), (right, 0, ahead), (right, top, ahead), (left, top, ahead)],
        colour,
    )


def _landscape(rng: np.random.Generator) -> Image:
    rows = (0, HORIZON, HORIZON + 1, HEIGHT)
    shades = np.array([(215, 165, 110), (235, 222, 205), (105, 150, 125), (55, 115, 75)])
    column = np.stack([np.interp(range(HEIGHT), rows, shade) for shade in shades.T], -1)
    image = np.repeat(column[:, None], WIDTH, 1).astype(np.uint8)
    ridge = cv2.resize(rng.uniform(10, 75, (1, 9)), (WIDTH, 1), interpolation=cv2.INTER_CUBIC)
    image[: HORIZON + 1][np.arange(HORIZON + 1)[:, None] > HORIZON - ridge] = (160, 160, 135)
    _paint(image, -5.6, 2.2, 2, 2000, (92, 88, 86))
    for edge in (-5.4, 1.9):
        _paint(image, edge, edge + 0.12, 2, 2000, (215, 215, 215))
    return image


def _tree(image: Image, right: float, ahead: float, seed: int) -> None:
    _post(image, right, ahead, 0.35, 3.5, (50, 65, 85))
    for across, up, radius, light in np.random.default_rng(seed).random((70, 4)):
        x, y = _project(right + 3 * across - 1.5, 3.4 + 3 * up, ahead)
        colour = (35 + 25 * light, 80 + 50 * light, 40 + 35 * light)
        size = round(16 * (0.25 + 0.3 * radius) * FOCAL_PX / ahead)
        cv2.circle(image, (round(16 * x), round(16 * y)), size, colour, -1, cv2.LINE_AA, 4)


@cache
def _face(label: str) -> Array:
    if label == "no_stopping":
        face = Canvas(256)
        faces.no_stopping(face, faces.Style())
    else:
        face = faces.draw_face(label, 256, faces.Style())
    for corners, colour in STICKERS if label == STICKERED else ():
        face.bar(*corners, colour)
    return face.pixels


def _sign(image: Image, label: str, right: float, up: float, ahead: float) -> None:
    _post(image, right, ahead, 0.07, up, (135, 135, 135))
    size = round(SIGN_M * FOCAL_PX / ahead)
    face = cv2.resize(_face(label), (size, size), interpolation=cv2.INTER_AREA)
    left, top = _project(right - SIGN_M / 2, up + SIGN_M / 2, ahead)
    blend(image, np.ascontiguousarray(face[..., :3]), face[..., 3] / 255, round(left), round(top))


def render_drive(frames: int = FRAMES) -> Iterator[Image]:
    rng = np.random.default_rng(0)
    landscape = _landscape(rng)
    trees = [(along, side * rng.uniform(9, 20)) for along in range(260, 0, -13) for side in (1, -1)]
    for index in range(frames):
        image, travelled = landscape.copy(), index % FRAMES * METRES_A_FRAME
        for dash in np.arange(-travelled % 9 - 9, 150, 9):
            _paint(image, -1.8, -1.68, max(dash, 2), max(dash + 4, 2), (215, 215, 215))
        for seed, (along, right) in enumerate(trees):
            if along - travelled > 10:
                _tree(image, right, along - travelled, seed)
        for label, along, right, up in sorted(SIGNS, key=lambda sign: (-sign[1], -sign[3])):
            if 3 < along - travelled < 90:
                _sign(image, label, right, up, along - travelled)
        yield cv2.GaussianBlur(image, (3, 3), 0.6)

"""Draws out-of-distribution examples: unknown signs, and lookalikes that are no sign."""

import numpy as np

from offline_training.data.synthesis.patches import Rng, pick
from offline_training.data.synthesis.text_signs import Drawer, board, text, town, write
from offline_training.data.synthesis.typefaces import icon, random_style
from tsr_perception.common.arrays import Array
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    arc,
    regular_polygon,
)
from tsr_perception.synthetic.faces import Style

# Each list leaves out whatever a known sign of that shape shows.
ANYWHERE = (
    "anchor gas-pump bullhorn camera phone wheelchair fire droplet bolt house utensils bed wrench "
    "sailboat helicopter bell key trash-can umbrella flag gear heart star leaf fish mug-saucer "
    "magnet scissors hand eye cloud crown cube feather gift hammer lock music rocket"
)
PICTOGRAMS = {
    "ring": f"{ANYWHERE} horse dog tractor train plane".split(),
    "disc": f"{ANYWHERE} horse car truck train-tram".split(),
    "triangle": f"{ANYWHERE} arrows-spin arrows-spin arrows-spin rotate bars".split(),
}
FOREIGN_LIMITS = ("15", "25", "35", "45", "55", "65", "75", "7", "140")


def _pictogram(rng: Rng, shape: str) -> Array:
    mask = icon(pick(rng, PICTOGRAMS[shape]))
    return np.ascontiguousarray(mask[:, ::-1]) if rng.random() < 0.5 else mask


def ring_contents(rng: Rng, face: Canvas) -> None:
    """What an unknown prohibition shows inside its red ring."""
    kind = rng.random()
    if kind < 0.2:
        faces.numerals(face, random_style(rng), pick(rng, FOREIGN_LIMITS), BLACK)
    elif kind < 0.3:
        face.stamp(text(rng, ("ZOLL", "BUS", "TAXI")), rng.uniform(0.42, 0.65), 1.2, BLACK)
    elif kind < 0.8:
        face.stamp(_pictogram(rng, "ring"), rng.uniform(0.7, 1), 1.1, BLACK)
        if rng.random() < 0.3:
            faces.slash(face, 1)
    else:  # No turn.
        side = pick(rng, (1, -1))
        turn = [(0.25, 0.5), *arc(0, -0.05, 0.25, 0.25, 0, -90), (-0.25, -0.3)]
        face.arrow([(side * x, y) for x, y in turn], 0.15, BLACK)
        faces.slash(face, pick(rng, (1, -1)))


def triangle_contents(rng: Rng, face: Canvas) -> None:
    face.stamp(_pictogram(rng, "triangle"), rng.uniform(0.5, 0.72), 0.72, BLACK, y=0.38)


def _prohibition(rng: Rng, face: Canvas, style: Style) -> None:
    faces.red_ring(face, style)
    ring_contents(rng, face)


def _warning(rng: Rng, face: Canvas, style: Style) -> None:
    faces.triangle(face, style)
    triangle_contents(rng, face)


def _lane(rng: Rng, face: Canvas, style: Style) -> None:
    faces.blue_disc(face)
    if rng.random() < 0.3:  # A minimum speed.
        faces.numerals(face, style, str(10 * rng.integers(3, 10)), WHITE)
    else:
        face.stamp(_pictogram(rng, "disc"), rng.uniform(0.8, 1.2), 1.4, WHITE)
    if rng.random() < 0.1:
        faces.slash(face, -1)


def _direction_board(rng: Rng, face: Canvas, style: Style) -> None:
    """A yellow one has arrows, which is all that tells it from a town's entry."""
    paint, ink = pick(rng, ((BLUE, WHITE), (GREEN, WHITE), (YELLOW, BLACK), (YELLOW, BLACK)))
    half = pick(rng, (1.0, rng.uniform(0.45, 1)))
    board(face, half, paint, ink)
    if paint != YELLOW and rng.random() < 0.3:
        face.stamp(_pictogram(rng, "disc"), 1.3 * half, 1.5, ink)
        return
    names = Canvas(face.size)
    write(rng, names, [town(rng) for _ in range(rng.integers(1, 4))], half, ink)
    side = pick(rng, (1, -1))
    face.inlay(names.pixels, 0.7, x=0.25 * side)
    x, y = pick(rng, ((0.0, 0.5 * half), (0.15 * side, 0.0), (0.1 * side, 0.3 * half)))
    face.arrow([(x - 0.6 * side, y), (-0.6 * side - 0.3 * x, -y * 0.7)], style.pen / 2, ink)


def _emblem(rng: Rng, face: Canvas, style: Style) -> None:
    rim, paint = pick(rng, ((GREEN, WHITE), (BLUE, WHITE), (YELLOW, BLUE)))
    face.disc(1, rim)
    face.disc(rng.uniform(0.7, 0.9), paint)
    mask = text(rng, "AMKBW") if rng.random() < 0.6 else _pictogram(rng, "disc")
    face.stamp(mask, 0.95, 1.1, rim)


def _sign_back(rng: Rng, face: Canvas, style: Style) -> None:
    grey = rng.uniform(50, 190)
    shapes = ((40, 1.0, 0.0), (3, 1.2, 90.0), (3, 1.2, -90.0), (4, 1.0, 0.0), (8, 1.08, 22.5))
    corners, radius, turn = pick(rng, (*shapes, (4, 1.3, 45.0)))
    centre = -np.sign(turn) * 0.3 if corners == 3 else 0
    face.fill(regular_polygon(corners, radius, turn, centre), (grey, grey, grey))
    for y in (-0.35, 0.35):
        face.bar(-0.4, y - 0.04, 0.4, y + 0.04, GREY)
    face.bar(-0.08, -0.8, 0.08, 1, (grey * 0.7,) * 3)


def _lamp(rng: Rng, face: Canvas, style: Style) -> None:
    """Traffic lights and tail lights."""
    if rng.random() < 0.6:
        face.bar(-0.42, -1, 0.42, 1, BLACK)
        lit = rng.integers(3)
        for index, colour in enumerate((RED, YELLOW, GREEN)):
            face.disc(0.27, colour if index == lit else (45, 45, 45), y=0.63 * (index - 1))
    else:
        face.bar(-1, -1, 1, 1, pick(rng, (BLACK, GREY, WHITE, BLUE)))
        squash, core = rng.uniform(0.5, 0.95), rng.uniform(0.2, 0.5)
        for share in np.linspace(1, core, 6):
            glow = 1 - share
            colour = (30 + 120 * glow**2, 20 + 230 * glow**2, 150 + 105 * glow**0.5)
            face.fill(arc(0, 0, 0.95 * share, squash * share, 0, 360), colour)


def _wheel(rng: Rng, face: Canvas, style: Style) -> None:
    metal, rim = (rng.uniform(70, 220),) * 3, rng.uniform(0.6, 0.9)
    if rng.random() < 0.6:  # A car's; a bicycle's lets the scenery through.
        face.disc(1, BLACK)
    face.stroke(arc(0, 0, rim, rim, 0, 360), rng.uniform(0.04, 0.14), metal)
    width = rng.uniform(0.02, 0.22)
    for end in regular_polygon(int(rng.integers(5, 12)), rim, rng.uniform(0, 90)):
        face.stroke([(0, 0), end], width, metal)


def _tubes(rng: Rng, face: Canvas, style: Style) -> None:
    """A bicycle's frame, or a railing: a red triangle, but with scenery inside it."""
    paint = pick(rng, (RED, (rng.uniform(40, 190), rng.uniform(30, 140), 230), BLUE, WHITE))
    joints = regular_polygon(3, 0.95, pick(rng, (90, -90))) + rng.normal(0, 0.16, (3, 2))
    width = rng.uniform(0.05, 0.16)
    face.stroke(joints[[0, 1, 2, 0]].tolist(), width, paint)
    for joint in joints:
        end = rng.uniform(-1, 1), rng.uniform(-1, 1)
        face.stroke([joint, end], width, pick(rng, (paint, BLACK, GREY)))


OTHER_SIGNS: tuple[Drawer, ...] = (*[_prohibition, _warning, _direction_board] * 3, _lane, _emblem)
NO_SIGNS: tuple[Drawer, ...] = (_sign_back, _lamp, _wheel, _tubes)

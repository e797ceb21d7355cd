"""Draws the signs whose text or pictogram differs from one post to the next."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from offline_training.data.catalogue import ZONE_LABELS
from offline_training.data.synthesis.patches import Rng, pick
from offline_training.data.synthesis.typefaces import any_font, icon, typeset
from tsr_perception.common.arrays import Array
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import BLACK, RED, WHITE, YELLOW, Canvas, Colour, arc
from tsr_perception.synthetic.faces import Style

Drawer = Callable[[Rng, Canvas, Style], None]

WEIGHTS = ("2,8t", "3,5t", "5,5t", "5t", "6t", "7,5t", "10t", "12t", "16t", "20t", "30t", "40t")
SIZES = ("2m", "2,2m", "2,5m", "3m", "3,0m", "3,5m", "3,8m", "4m", "4,0m")
DISTANCES = (*(f"{metres} m" for metres in (30, 50, 80, 100, 150, 200, 300, 400, 800)), "2 km")
DAYS = ("Mo-Fr", "Mo-Sa", "werktags", "Sa-So")
HOURS = ("7-17 h", "22-6 h", "6-22 h", "8-11 h", "16-18 h", "7-20 h", "9-19 h")
WORDS = ("Schule", "Lärmschutz", "Anlieger", "frei", "Ende", "Baustelle", "Straßenschäden")
ZONE_WORDS = ("ZONE", "ZONE", "ZONE", "ZONA", "STREFA", "OBLAST")
STEMS = ("Alten", "Berg", "Eich", "Hohen", "Lang", "Mühl", "Neu", "Ober", "Stein", "Wald", "Au")
ENDINGS = ("bach", "burg", "dorf", "feld", "hausen", "heim", "ingen", "stadt", "au", "")


def text(rng: Rng, choices: Sequence[str]) -> Array:
    return typeset(pick(rng, choices), any_font(rng))


def town(rng: Rng) -> str:
    return pick(rng, STEMS) + pick(rng, ENDINGS)


def board(face: Canvas, half_height: float, paint: Colour, ink: Colour) -> None:
    for inset, colour in ((0, paint), (0.03, ink), (0.065, paint)):
        face.bar(inset - 1, inset - half_height, 1 - inset, half_height - inset, colour)


def write(rng: Rng, face: Canvas, lines: Sequence[str], half_height: float, ink: Colour) -> None:
    font, pitch = any_font(rng), 1.7 * half_height / len(lines)
    height = min(pitch * rng.uniform(0.6, 0.8), rng.uniform(0.3, 0.5))
    for row, line in enumerate(lines):
        face.stamp(typeset(line, font), height, 1.65, ink, y=(row - (len(lines) - 1) / 2) * pitch)


def _zone(label: str, rng: Rng, face: Canvas, style: Style) -> None:
    ended, disc = label.startswith("end_"), Canvas(face.size)
    ink = style.ended_ink if ended else BLACK
    disc.disc(1, ink if ended else RED)
    disc.disc(1 - style.border * (rng.uniform(0.2, 1) if ended else 1), WHITE)
    faces.numerals(disc, style, label.rpartition("_")[2], ink)
    board(face, 1, WHITE, BLACK)
    face.inlay(disc.pixels, rng.uniform(0.58, 0.68), y=-0.22)
    face.stamp(text(rng, ZONE_WORDS), rng.uniform(0.26, 0.34), 1.3, ink, y=0.68)
    is_solid, spread = rng.random() < 0.3, rng.uniform(0.035, 0.09)
    for shift in np.linspace(-spread, spread, 15 if is_solid else 5) if ended else ():
        face.stroke(
            [(shift - 0.85, shift + 0.85), (shift + 0.85, shift - 0.85)], style.stripe, BLACK
        )


def _town_entry(rng: Rng, face: Canvas, style: Style) -> None:
    board(face, 0.67, YELLOW, BLACK)
    font, name = any_font(rng), town(rng)
    if rng.random() < 0.3:
        face.stamp(typeset(pick(rng, ("Stadt", "Gemeinde")), font), 0.14, 1.2, BLACK, y=-0.42)
    face.stamp(typeset(name, font), rng.uniform(0.26, 0.38), 1.7, BLACK, y=rng.uniform(-0.25, -0.1))
    for y in (0.2, 0.42)[: rng.integers(3)]:
        face.stamp(typeset(f"Kreis {town(rng)}", font), 0.15, 1.5, BLACK, y=y)


def _town_exit(rng: Rng, face: Canvas, style: Style) -> None:
    board(face, 0.67, YELLOW, BLACK)
    face.bar(-0.93, -0.6, 0.93, 0, pick(rng, (YELLOW, YELLOW, WHITE)))
    face.bar(-0.95, -0.02, 0.95, 0.02, BLACK)
    font = any_font(rng)
    face.stamp(typeset(town(rng), font), 0.24, 1.35, BLACK, -0.15, -0.38)
    face.stamp(typeset(f"{rng.integers(1, 9)} km", font), 0.14, 1, BLACK, -0.15, -0.13)
    face.arrow([(0.73, -0.1), (0.73, -0.45)], 0.06, BLACK)
    face.stamp(typeset(town(rng), font), rng.uniform(0.24, 0.34), 1.6, BLACK, y=0.32)
    face.stroke([(-0.88, 0.56), (0.88, 0.08)], rng.uniform(0.07, 0.11), RED)


def _plate(lines: Callable[[Rng], Sequence[str]], rng: Rng, face: Canvas, style: Style) -> None:
    chosen = lines(rng)
    half_height = 0.55 if len(chosen) == 1 else pick(rng, (0.55, 0.75))
    board(face, half_height, WHITE, BLACK)
    write(rng, face, chosen, half_height, BLACK)


def _vehicles(rng: Rng, face: Canvas, style: Style) -> None:
    board(face, 0.55, WHITE, BLACK)
    if rng.random() < 0.6:
        write(rng, face, [pick(rng, WEIGHTS)], 0.55, BLACK)
    else:
        face.stamp(_figures(rng, "truck|truck-moving"), 0.7, 1.5, BLACK)


def _measure(
    choices: Sequence[str], axis: int | None, rng: Rng, face: Canvas, style: Style
) -> None:
    """With wedges along `axis`, as a limit of width or height has them."""
    faces.red_ring(face, style)
    face.stamp(text(rng, choices), rng.uniform(0.42, 0.68), 1.2 if axis != 0 else 0.85, BLACK)
    if axis is not None:
        wedge = np.array([(-0.16, 0.7), (0.16, 0.7), (0, 0.42)])[:, :: 1 if axis else -1]
        for side in (1, -1):
            face.fill([(x * side, y * side) for x, y in wedge], BLACK)


def _no_stopping(slashes: int, rng: Rng, face: Canvas, style: Style) -> None:
    faces.no_stopping(face, style, slashes)
    if rng.random() < 0.4:
        y = pick(rng, (-0.45, 0.45))
        face.arrow([(0.3 * np.sign(y), y), (-0.2 * np.sign(y), y)], 0.08, WHITE)


def _no_u_turn(rng: Rng, face: Canvas, style: Style) -> None:
    faces.red_ring(face, style)
    face.arrow([(0.25, 0.5), *arc(0, -0.15, 0.25, 0.28, 0, -180), (-0.25, 0.2)], 0.15, BLACK)
    faces.slash(face, 1)


def _figures(rng: Rng, names: str) -> Array:
    """One of the icons that `|` parts. With `+`, a smaller second one stands beside it."""
    first, *more = map(icon, pick(rng, names.split("|")).split("+"))
    for mask in more:
        small = cv2.resize(mask, None, fx=0.62, fy=0.62, interpolation=cv2.INTER_AREA)
        first = np.hstack([np.pad(small, ((len(first) - len(small), 0), (0, 0))), first])
    return np.ascontiguousarray(first[:, :: pick(rng, (-1, -1, 1))])  # Most signs' head left.


def _no_trucks(rng: Rng, face: Canvas, style: Style) -> None:
    """Outside Germany, the weight is often on the sign itself."""
    faces.red_ring(face, style)
    face.stamp(_figures(rng, "truck|truck-moving"), rng.uniform(0.5, 0.62), 1.15, BLACK, y=-0.18)
    face.stamp(text(rng, WEIGHTS), rng.uniform(0.28, 0.38), 0.8, BLACK, y=0.4)


def _pictogram(shape: str, names: str, rng: Rng, face: Canvas, style: Style) -> None:
    mask, scale = _figures(rng, names), rng.uniform(0.88, 1.15)
    if shape == "triangle":
        faces.triangle(face, style)
        height = 0.5 if mask.shape[1] > 1.3 * mask.shape[0] else 0.72
        face.stamp(mask, height * scale, 0.8, BLACK, y=0.72 - height / 2)
    elif shape == "ring":
        faces.red_ring(face, style)
        face.stamp(mask, 0.85 * scale, 1.1, BLACK)
    else:
        faces.blue_disc(face)
        face.stamp(mask, scale, 1.4, WHITE)


def lit_limit(rng: Rng, size: int, style: Style, number: str) -> Canvas:
    """A limit of lamps on black, as over a motorway."""
    face = Canvas(size)
    face.disc(1, (rng.uniform(10, 80), rng.uniform(10, 90), 255))
    face.disc(1 - style.border * rng.uniform(0.4, 1), (0, 0, 0))
    faces.numerals(face, style, number, (rng.uniform(130, 255), rng.uniform(205, 255), 255))
    if rng.random() < 0.5:  # Near enough to show each lamp.
        across = np.sin(np.arange(size) * rng.uniform(0.45, 0.8)) ** 2
        dots = np.minimum(2.5 * np.outer(across, across), 1)
        face.pixels[..., :3] = face.colours * dots[..., None]
    glow = cv2.GaussianBlur(face.colours * (face.pixels[..., 3:] // 255), (0, 0), 4)
    face.pixels[..., :3] = cv2.addWeighted(face.colours, 1, glow, rng.uniform(0, 1), 0)
    face.pixels[face.pixels[..., 3] < 255, :3] = 0
    return face


PICTOGRAMS = {
    "triangle": {
        "pedestrians": "person-walking|person+child",
        "cyclists": "bicycle|person-biking", "ice_or_snow": "snowflake",
        "road_works": "person-digging", "level_crossing_ahead": "train", "aircraft": "plane",
        "crossroads": "xmark", "amphibians": "frog", "falling_rocks": "hill-rockslide",
    },
    "ring": {
        "no_cycles": "bicycle", "no_motorcycles": "motorcycle", "no_cars": "car",
        "no_pedestrians": "person-walking",
    },
    "disc": {"cycle_path": "bicycle", "footpath": "children"},
}  # fmt: skip
DRAWERS: dict[str, Drawer] = {
    **{label: partial(_zone, label) for label in ZONE_LABELS},
    **{
        label: partial(_pictogram, shape, name)
        for shape, names in PICTOGRAMS.items()
        for label, name in names.items()
    },
    "town_entry": _town_entry,
    "town_exit": _town_exit,
    "plate_vehicles": _vehicles,
    "plate_distance": partial(_plate, lambda rng: [pick(rng, DISTANCES)]),
    "plate_times": partial(
        _plate, lambda rng: [pick(rng, DAYS), pick(rng, HOURS)][rng.integers(2) :]
    ),
    "plate_other": partial(
        _plate, lambda rng: [pick(rng, WORDS) for _ in range(rng.integers(1, 3))]
    ),
    "weight_limit": partial(_measure, WEIGHTS, None),
    "width_limit": partial(_measure, SIZES, 0),
    "height_limit": partial(_measure, SIZES, 1),
    "no_stopping": partial(_no_stopping, 2),
    "no_parking": partial(_no_stopping, 1),
    "no_u_turn": _no_u_turn,
    "no_trucks": _no_trucks,
}

"""Draws other European countries' designs of the known signs."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from offline_training.data.catalogue import LIMIT_LABELS, TRIANGLE_LABELS, ZONE_LABELS
from offline_training.data.synthesis.patches import Rng, pick
from offline_training.data.synthesis.text_signs import WEIGHTS, Drawer, text
from offline_training.data.synthesis.typefaces import any_font, icon, typeset
from tsr_perception.common.arrays import Array
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import (
    BLACK,
    BLUE,
    RED,
    WHITE,
    Canvas,
    Colour,
    regular_polygon,
)
from tsr_perception.synthetic.faces import Style

ZONE_WORDS = ("ZONE", "ZONE", "ZONA", "ZÓNA", "zone", "SONE")
YELLOW_GROUND_PROBABILITY = 0.08  # Poland, Sweden, Finland and Greece, and many road works.
# The signs that are printed on yellow there. `no_entry` gets a yellow bar.
YELLOW_GROUND_LABELS = (
    *LIMIT_LABELS, *TRIANGLE_LABELS, "end_all_restrictions", "no_overtaking",
    "no_overtaking_trucks", "end_no_overtaking", "end_no_overtaking_trucks", "no_trucks",
    "no_vehicles", "no_entry", "no_cycles", "no_pedestrians", "no_motor_vehicles", "no_u_turn",
    "weight_limit", "height_limit", "width_limit", "give_way_to_oncoming",
)  # fmt: skip


def sample_yellow(rng: Rng) -> Colour:
    """Return a ground colour between lemon and amber."""
    return rng.uniform(0, 90), rng.uniform(150, 225), rng.uniform(230, 255)


def _draw_bar(rng: Rng, face: Canvas, half_length: float, width: float) -> None:
    """Draw one black bar through the centre: diagonal, or nearly vertical as in Italy."""
    angle = np.radians(pick(rng, (45, 45, rng.uniform(55, 90), rng.uniform(75, 90))))
    x, y = half_length * np.cos(angle), half_length * np.sin(angle)
    face.stroke([(x, -y), (-x, y)], width, BLACK)


def _draw_barred_end(number: str, rng: Rng, face: Canvas, style: Style) -> None:
    face.disc(1, pick(rng, (BLACK, WHITE, WHITE)))
    face.disc(rng.uniform(0.93, 0.98), WHITE)
    if number:
        style = replace(style, text_height=rng.uniform(0.65, 1))
        height, width = style.text_height, rng.uniform(1.1, 1.5)
        face.stamp(style.lettering(number), height, width, (rng.uniform(20, 165),) * 3)
    _draw_bar(rng, face, 0.97, rng.uniform(0.12, 0.3) if number else rng.uniform(0.15, 0.42))


def _draw_priority_road(is_end: bool, rng: Rng, face: Canvas, style: Style) -> None:
    core, rim = rng.uniform(0.5, 0.72), pick(rng, (WHITE, BLACK))
    for radius, colour in ((1.02, rim), (rng.uniform(0.93, 1), WHITE), (core + 0.03, rim)):
        face.fill(regular_polygon(4, radius, 0), colour)
    face.fill(regular_polygon(4, core, 0), sample_yellow(rng))
    if is_end:
        face.stroke([(0.48, -0.48), (-0.48, 0.48)], rng.uniform(0.14, 0.32), BLACK)


def _draw_stop(rng: Rng, face: Canvas, style: Style) -> None:
    """Vary the typeface and its size, or logos would teach that only German lettering is a stop."""
    face.fill(regular_polygon(8, 1.08, 22.5), WHITE)
    face.fill(regular_polygon(8, rng.uniform(0.92, 1.04), 22.5), RED)
    mask = text(rng, ("STOP", "STOP", "S T O P"))
    face.stamp(mask, rng.uniform(0.42, 0.75), rng.uniform(1.35, 1.72), WHITE)


def _draw_no_entry(rng: Rng, face: Canvas, style: Style) -> None:
    face.disc(1, WHITE)
    face.disc(rng.uniform(0.92, 1), RED)
    x, y = rng.uniform(0.62, 0.86), rng.uniform(0.12, 0.24)
    face.bar(-x, -y, x, y, WHITE)


def _draw_zone(label: str, rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a zone board with its word above the disc, as in France and the Benelux."""
    is_end, half_width = label.startswith("end_"), rng.uniform(0.66, 1)
    ring = (rng.uniform(20, 140),) * 3 if is_end else RED
    face.bar(-half_width, -1, half_width, 1, pick(rng, (BLACK, WHITE, BLACK if is_end else RED)))
    face.bar(0.04 - half_width, -0.96, half_width - 0.04, 0.96, WHITE)
    word = text(rng, (*ZONE_WORDS, *["FIN DE ZONE"] * 3 * is_end))
    face.stamp(word, rng.uniform(0.18, 0.36), 1.7 * half_width, BLACK, y=rng.uniform(-0.78, -0.66))
    disc, y = Canvas(face.size), rng.uniform(0.12, 0.3)
    disc.disc(1, ring)
    disc.disc(1 - style.border, WHITE)
    faces.numerals(
        disc, style, label.rpartition("_")[2], pick(rng, (ring, BLACK)) if is_end else BLACK
    )
    reach = half_width - 0.1
    bar, is_bar_behind = [(reach, y - reach), (-reach, min(0.88, y + reach))], rng.random() < 0.5
    if is_end and is_bar_behind:
        face.stroke(bar, rng.uniform(0.14, 0.3), BLACK)
    face.inlay(disc.pixels, min(rng.uniform(0.45, 0.64), 0.88 * half_width), y=y)
    if is_end and not is_bar_behind:
        face.stroke(bar, rng.uniform(0.07, 0.16), BLACK)


def _draw_one_way(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw the upright rectangle, which differs from `ahead_only` by its outline alone."""
    half_width = pick(rng, (1.0, 1.0, rng.uniform(0.65, 1)))
    face.bar(-half_width, -1, half_width, 1, WHITE)
    rim = rng.uniform(0, 0.07)
    face.bar(rim - half_width, rim - 1, half_width - rim, 1 - rim, BLUE)
    shaft, head, neck = rng.uniform(0.1, 0.22), rng.uniform(0.3, 0.55), rng.uniform(-0.3, 0)
    side = [(head, neck), (shaft, neck - rng.uniform(0, 0.08)), (shaft, 0.8)]
    face.fill([(0, -0.82), *side, *[(-x, y) for x, y in side[::-1]]], WHITE)


def _draw_weight_limit(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw large tonnes with a small fraction and unit, as in Belgium."""
    faces.red_ring(face, style)
    tonnes, _, fraction = pick(rng, WEIGHTS).removesuffix("t").partition(",")
    font = any_font(rng)
    face.stamp(typeset(tonnes, font), rng.uniform(0.6, 0.85), 0.7, BLACK, x=-0.2)
    face.stamp(typeset("t", font), 0.36, 0.25, BLACK, 0.36, -0.22 if fraction else 0.2)
    if fraction:
        face.stamp(typeset(fraction, font), 0.36, 0.3, BLACK, 0.36, 0.24)


def _draw_snowflake(rng: Rng, face: Canvas, style: Style) -> None:
    faces.triangle(face, style)
    radius, width, centre = rng.uniform(0.3, 0.38), rng.uniform(0.03, 0.06), 0.36j
    fork, turn = rng.uniform(0.55, 0.75), pick(rng, (0, 30))
    for spoke in radius * np.exp(1j * np.radians(np.arange(turn, 360, 60))):
        twigs = [(centre + fork * spoke, 0.35 * spoke * np.exp(x)) for x in (0.8j, -0.8j)]
        for start, offset in ((centre, spoke), *twigs):
            face.stroke([(x.real, x.imag) for x in (start, start + offset)], width, BLACK)


def _draw_children(rng: Rng, face: Canvas, style: Style) -> None:
    faces.triangle(face, style)
    mask, direction = icon(pick(rng, ("person-running", "person-walking"))), pick(rng, (1, -1))
    mask, side = np.ascontiguousarray(mask[:, ::direction]), pick(rng, (1, -1))
    for x, height in ((0.12 * side, rng.uniform(0.6, 0.7)), (-0.22 * side, rng.uniform(0.4, 0.5))):
        face.stamp(mask, height, 0.42, BLACK, x, 0.72 - height / 2)


DRAWERS: dict[str, Drawer] = {
    **{
        label: partial(_draw_barred_end, label.rpartition("_")[2])
        for label in LIMIT_LABELS
        if label.startswith("end_")
    },
    **{label: partial(_draw_zone, label) for label in ZONE_LABELS},
    "end_all_restrictions": partial(_draw_barred_end, ""),
    "priority_road": partial(_draw_priority_road, False),
    "end_priority_road": partial(_draw_priority_road, True),
    "stop": _draw_stop,
    "no_entry": _draw_no_entry,
    "one_way": _draw_one_way,
    "weight_limit": _draw_weight_limit,
    "ice_or_snow": _draw_snowflake,
    "children": _draw_children,
}


def _find_ground(face: Canvas) -> Array:
    """Return the mask of the area that the face's red border encloses; empty if it has none."""
    blue, green, red = cv2.split(face.colours.astype(np.int16))
    is_border = (red - np.maximum(blue, green) > 90) & (face.alpha > 0.5)
    mask = np.zeros(is_border.shape, np.uint8)
    if is_border.any():
        cv2.fillConvexPoly(mask, cv2.convexHull(cv2.findNonZero(is_border.astype(np.uint8))), 1)
    return np.asarray(mask.astype(bool) & ~is_border)


def tint_ground(rng: Rng, face: Canvas) -> Canvas:
    """Return a copy of `face` whose white ground is yellow."""
    tinted, is_ground = Canvas(face.size), _find_ground(face)
    is_ground = is_ground if is_ground.any() else face.alpha > 0
    tinted.pixels[:] = face.pixels
    if np.percentile(face.colours[is_ground, 0], 60) > 150:  # Its ground is not yellow already.
        yellow = np.array(sample_yellow(rng)) / 255
        tinted.pixels[is_ground, :3] = face.colours[is_ground] * yellow
    return tinted


def _is_upright_triangle(face: Canvas) -> bool:
    top, bottom = (part.sum() for part in np.array_split(face.alpha, 2))
    return bool(bottom > 2 * top)


def restyle_triangle(rng: Rng, face: Canvas, ground: Colour) -> Canvas:
    """Return a warning sign's symbol on a new triangle, with another border and symbol size.

    Poland's border is a third as wide as Germany's, and its symbols are larger.
    """
    restyled, border = (
        Canvas(face.size),
        pick(rng, (rng.uniform(0.06, 0.12), rng.uniform(0.1, 0.3))),
    )
    is_upright = _is_upright_triangle(face)
    faces.triangle(restyled, Style(border=border), 1 if is_upright else -1, ground)
    interior = cv2.erode(_find_ground(face).astype(np.uint8), np.ones((3, 3), np.uint8))
    symbol = (255 - face.colours.max(2)) * interior
    symbol[symbol < 70] = 0
    left, top, width, height = cv2.boundingRect(symbol)
    if min(width, height) > 3:
        scale = 2 / face.size * rng.uniform(0.9, 1.05 + 1.4 * max(0.24 - border, 0))
        bottom = 2 * (top + height) / face.size - 1 + 0.6 * (0.2 - border)
        mask = symbol[top : top + height, left : left + width]
        restyled.stamp(mask, height * scale, 2, BLACK, y=bottom - height * scale / 2)
    return restyled


def vary_design(rng: Rng, face: Canvas, label: str | None) -> Canvas:
    """Return `face`, or sometimes its variant with a yellow ground or another border."""
    is_triangle = label in TRIANGLE_LABELS or (label is not None and _is_upright_triangle(face))
    if is_triangle and label != "traffic_signals" and rng.random() < 0.3:
        if _find_ground(face).any():
            return restyle_triangle(rng, face, pick(rng, (WHITE, *[sample_yellow(rng)] * 2)))
    elif (
        is_triangle or label in YELLOW_GROUND_LABELS
    ) and rng.random() < YELLOW_GROUND_PROBABILITY:
        return tint_ground(rng, face)
    return face

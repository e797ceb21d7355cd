"""Faces of the German signs that are made of numerals and plain shapes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.synthetic.canvas import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    Colour,
    arc,
    regular_polygon,
)
from tsr_perception.synthetic.lettering import letter


@dataclass(frozen=True)
class Style:
    """What differs between makers of the same sign."""

    lettering: Callable[[str], Array] = letter
    text_height: float = 0.8
    border: float = 0.23
    pen: float = 0.22
    ended_ink: Colour = GREY
    ended_border: float = 0.03
    stripe: float = 0.022  # The width of each of an end sign's five. From 0.055 on they merge.


def red_ring(face: Canvas, style: Style, inside: Colour = WHITE) -> None:
    face.disc(1, WHITE)
    face.disc(0.96, RED)
    face.disc(0.96 - style.border, inside)


def slash(face: Canvas, lean: int) -> None:
    face.stroke([(-0.6 * lean, -0.6), (0.6 * lean, 0.6)], 0.16, RED)


def no_stopping(face: Canvas, style: Style, slashes: int = 2) -> None:
    red_ring(face, style, BLUE)
    for lean in (1, -1)[:slashes]:
        slash(face, lean)


def blue_disc(face: Canvas) -> None:
    face.disc(1, WHITE)
    face.disc(0.95, BLUE)


def end_disc(face: Canvas, style: Style) -> None:
    face.disc(1, WHITE)
    face.disc(0.97, BLACK)
    face.disc(0.97 - style.ended_border, WHITE)


def end_stripes(face: Canvas, style: Style) -> None:
    for shift in np.linspace(-0.11, 0.11, 5):
        line = [(shift - 0.66, shift + 0.66), (shift + 0.66, shift - 0.66)]
        face.stroke(line, style.stripe, BLACK)


def triangle(face: Canvas, style: Style, up: int = 1, inside: Colour = WHITE) -> None:
    for inset, colour in ((0, WHITE), (0.03, RED), (0.03 + style.border * 0.8, inside)):
        scale = 1 - inset / 0.6
        corners = [(0.05, -1.38), (1, 0.5), (0.95, 0.62), (-0.95, 0.62), (-1, 0.5), (-0.05, -1.38)]
        face.fill([(x * scale, up * (y * scale + 0.38)) for x, y in corners], colour)


def numerals(face: Canvas, style: Style, text: str, colour: Colour) -> None:
    height = style.text_height * (0.92 if len(text) > 2 else 1)
    face.stamp(style.lettering(text), height, 1.24 if len(text) > 2 else 1.1, colour)


def _stop(face: Canvas, style: Style) -> None:
    face.fill(regular_polygon(8, 1.08, 22.5), WHITE)
    face.fill(regular_polygon(8, 1.0, 22.5), RED)
    face.stamp(style.lettering("STOP"), style.text_height * 0.87, 1.6, WHITE)


def priority_diamond(face: Canvas, style: Style) -> None:
    for radius, colour in ((1.02, GREY), (0.98, WHITE), (0.62, GREY), (0.59, YELLOW)):
        face.fill(regular_polygon(4, radius, 0), colour)


def _no_entry(face: Canvas, style: Style) -> None:
    red_ring(face, style, RED)
    face.bar(-0.8, -style.pen * 0.75, 0.8, style.pen * 0.75, WHITE)


def _end_all(face: Canvas, style: Style) -> None:
    end_disc(face, style)
    end_stripes(face, style)


def _general_danger(face: Canvas, style: Style) -> None:
    triangle(face, style)
    face.fill([(-0.09, -0.2), (0, -0.26), (0.09, -0.2), (0.04, 0.42), (-0.04, 0.42)], BLACK)
    face.disc(0.085, BLACK, y=0.6)


def _priority_next_junction(face: Canvas, style: Style) -> None:
    triangle(face, style)
    right = [(0.15, 0.03), (0.15, 0.28), (0.3, 0.28), (0.3, 0.4), (0.15, 0.4), (0.15, 0.72)]
    face.fill([(0, -0.17), *right, (0, 0.62), *[(-x, y) for x, y in right[::-1]]], BLACK)


def _traffic_signals(face: Canvas, style: Style) -> None:
    triangle(face, style)
    for y, colour in ((-0.05, RED), (0.27, YELLOW), (0.59, GREEN)):
        face.disc(0.135, colour, y=y)


def _bend_right(face: Canvas, style: Style) -> None:
    triangle(face, style)
    face.stroke([(-0.14, 0.72), *arc(0.16, 0.42, 0.3, 0.3, 180, 280)], style.pen * 0.7, BLACK)


def _ahead_only(face: Canvas, style: Style) -> None:
    blue_disc(face)
    face.arrow([(0, 0.78), (0, -0.45)], style.pen, WHITE)


def _turn_right(face: Canvas, style: Style) -> None:
    blue_disc(face)
    bend = arc(-0.05, 0.12, 0.35, 0.35, 180, 270)
    face.arrow([(-0.4, 0.68), *bend, (0.38, -0.23)], style.pen, WHITE)


def _ahead_or_right(face: Canvas, style: Style) -> None:
    blue_disc(face)
    face.arrow([(-0.25, 0.75), (-0.25, -0.48)], style.pen * 0.9, WHITE)
    face.arrow([*arc(0.1, 0.55, 0.35, 0.35, 180, 270), (0.45, 0.2)], style.pen * 0.9, WHITE)


def _keep_right(face: Canvas, style: Style) -> None:
    blue_disc(face)
    face.arrow([(-0.52, -0.52), (0.3, 0.3)], style.pen, WHITE)


def _roundabout(face: Canvas, style: Style) -> None:
    blue_disc(face)
    for start in (0, 120, 240):
        face.arrow(arc(0, 0, 0.58, 0.58, start + 75, start), style.pen * 0.65, WHITE)


PLAIN_FACES: dict[str, Callable[[Canvas, Style], None]] = {
    "stop": _stop,
    "give_way": lambda face, style: triangle(face, style, up=-1),
    "priority_road": priority_diamond,
    "no_entry": _no_entry,
    "no_vehicles": red_ring,
    "end_all_restrictions": _end_all,
    "general_danger": _general_danger,
    "priority_next_junction": _priority_next_junction,
    "traffic_signals": _traffic_signals,
    "bend_right": _bend_right,
    "ahead_only": _ahead_only,
    "turn_right": _turn_right,
    "ahead_or_right": _ahead_or_right,
    "keep_right": _keep_right,
    "roundabout": _roundabout,
}


def draw_face(label: str, size: int, style: Style) -> Canvas:
    """`label` is any limit, any end of a limit, or a key of PLAIN_FACES."""
    face = Canvas(size)
    limit = re.fullmatch(r"(end_)?speed_limit_(\d+)", label)
    if limit is None:
        PLAIN_FACES[label](face, style)
    elif limit[1]:
        end_disc(face, style)
        numerals(face, style, limit[2], style.ended_ink)
        end_stripes(face, style)
    else:
        red_ring(face, style)
        numerals(face, style, limit[2], BLACK)
    return face

"""Draws roadside objects that resemble a sign: logos, lamps, dials, boards and lawns."""

import cv2
import numpy as np

from offline_training.data.synthesis.national_designs import sample_yellow
from offline_training.data.synthesis.patches import Rng, pick
from offline_training.data.synthesis.text_signs import Drawer
from offline_training.data.synthesis.typefaces import (
    any_font,
    icon,
    list_brand_names,
    render_text,
    typeset,
)
from tsr_perception.common.arrays import Array
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    WHITE,
    YELLOW,
    Canvas,
    Colour,
    arc,
    regular_polygon,
)
from tsr_perception.synthetic.faces import Style

LETTERS = "AAEEIIOOUBCDFGHKLMNPRSTVWXZ"
WORKS_ICONS = ("person-digging", "triangle-exclamation", "arrow-right", "truck", "person-walking")


def _sample_word(rng: Rng, min_length: int, max_length: int) -> str:
    """Return random capitals that spell neither a near miss of STOP nor something like a number."""
    word = "".join(pick(rng, LETTERS) for _ in range(rng.integers(min_length, max_length + 1)))
    is_like_stop = sum(a == b for a, b in zip(word, "STOP", strict=False)) > 1
    return "MARKT"[: len(word)] if is_like_stop or set(word) <= set("OIBSZG") else word


def _typeset_word(rng: Rng, min_length: int, max_length: int) -> Array:
    word = _sample_word(rng, min_length, max_length)
    return render_text(word if rng.random() < 0.7 else word.title(), any_font(rng))


def _sample_colour(rng: Rng) -> Colour:
    blue, green, red = rng.uniform(0, 255, 3)
    return pick(rng, (RED, RED, BLUE, YELLOW, GREEN, WHITE, BLACK, (blue, green, red)))


def _draw_logo(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw an oval, a disc, a shield or a board, with a word or a brand's glyph."""
    if rng.random() < 0.4:
        face.bar(-1, -1, 1, 1, _sample_colour(rng))
    height, ground = pick(rng, (1.0, rng.uniform(0.5, 0.95))), _sample_colour(rng)
    outline = np.array(
        pick(rng, (*[arc(0, 0, 1, 1, 0, 360)] * 4, regular_polygon(4, 1.4, 45),
                   regular_polygon(5, 1.05, 90), regular_polygon(6, 1, 0)))
    ) * (1, height)  # fmt: skip
    for scale, colour in ((1, _sample_colour(rng)), (rng.uniform(0.8, 1), ground)):
        face.fill((scale * outline).tolist(), colour)
    ink = pick(rng, (WHITE, WHITE, YELLOW) if sum(ground) < 420 else (RED, BLUE, GREEN))
    content = rng.random()
    if content < 0.35:
        face.stamp(icon(pick(rng, list_brand_names())), 1.2 * height, 1.3, ink)
    elif content < 0.5:
        face.stamp(_typeset_word(rng, 1, 2), 1.1 * height, 1.2, ink)
    else:
        face.stamp(_typeset_word(rng, 3, 7), rng.uniform(0.4, 0.75) * height, 1.55, ink)


def _draw_shop_letters(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a round letter between two others, which resembles the ring of `no_vehicles`."""
    face.bar(-1, -1, 1, 1, pick(rng, (WHITE, WHITE, YELLOW, BLACK, (rng.uniform(90, 220),) * 3)))
    font, ink = any_font(rng), pick(rng, (RED, RED, BLUE))
    width = rng.uniform(0.9, 1.4)
    for x, letters in ((-width - 0.1, LETTERS), (0, "OOOoQDCG0e"), (width + 0.1, LETTERS)):
        face.stamp(typeset(pick(rng, letters), font), 1.2 * width, width, ink, x=x)


def _draw_signal_lamp(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw one lit lamp of a traffic light, close up, in its housing."""
    face.bar(-1, -1, 1, 1, (rng.uniform(5, 80),) * 3)
    face.disc(rng.uniform(0.8, 1), (rng.uniform(5, 60),) * 3)
    green = rng.uniform(120, 255), 255, rng.uniform(0, 130)
    colour = pick(rng, (green, green, (30, rng.uniform(20, 210), 255)))
    radius = rng.uniform(0.55, 0.88)
    if rng.random() < 0.75:
        face.disc(radius, colour)
        if rng.random() < 0.4:  # The sensor saturates in the centre.
            face.disc(radius * rng.uniform(0.4, 0.85), (rng.uniform(120, 255), 255, 255))
    else:
        symbol = icon(pick(rng, ("arrow-up", "arrow-left", "arrow-right", "person", "bicycle")))
        face.stamp(symbol, 1.5 * radius, 1.5 * radius, colour)


def _draw_glare(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a lamp at night: a white core in a coloured halo."""
    y, x = np.mgrid[-1 : 1 : face.size * 1j, -1 : 1 : face.size * 1j]
    distance = np.hypot(x, y * rng.uniform(1, 1.3)) / rng.uniform(0.45, 0.7)
    glow = np.exp(-(distance ** rng.uniform(2, 4)))[..., None]
    gains = np.array([rng.uniform(0.6, 1.6), rng.uniform(0.8, 2.2), rng.uniform(4, 10)])
    face.pixels[..., :3] = 255 * (glow * np.roll(gains, pick(rng, (0, 0, 1, 2)))).clip(0.04, 1)
    face.pixels[..., 3] = 255 * (12 * glow[..., 0]).clip(0, 1)


def _draw_dial(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a clock, a fan, a hubcap or a satellite dish."""
    face.disc(1, (rng.uniform(20, 240),) * 3)
    face.disc(rng.uniform(0.75, 0.97), (rng.uniform(150, 240),) * 3)
    ink = (rng.uniform(20, 140),) * 3
    for _ in range(rng.integers(1, 4)):
        angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(0.35, 0.7)
        hand = [(0.0, 0.0), (length * np.cos(angle), length * np.sin(angle))]
        groove = arc(0, 0, length, length, 0, rng.uniform(150, 360))
        face.stroke(pick(rng, (hand, groove)), rng.uniform(0.03, 0.12), ink)


def _draw_texture(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a lawn, a field or a painted wall, which has a town sign's colour and no text."""
    red = rng.uniform(40, 240)
    colour = np.array([rng.uniform(0, 70), rng.uniform(max(100, 0.7 * red), 220), red])
    shading = np.ones((face.size, face.size), np.float32)
    for rows, columns in rng.integers((2, 1), (40, 24), (3, 2)):
        noise = rng.normal(0, rng.uniform(0.02, 0.2), (rows, columns)).astype(np.float32)
        shading += cv2.resize(noise, shading.shape, interpolation=cv2.INTER_CUBIC)
    half_height = rng.uniform(0.55, 1)
    face.bar(-1, -half_height, 1, half_height, WHITE)
    face.pixels[..., :3] = (shading[..., None] * colour).clip(0, 255)
    for _ in range(rng.integers(3)):  # Posts and shadows.
        ends = rng.uniform(-1, 1) + rng.normal(0, 0.08, 2)
        line = np.array([(ends[0], -1), (ends[1], 1)])[:, :: pick(rng, (1, -1))]
        face.stroke(line.tolist(), rng.uniform(0.04, 0.25), (rng.uniform(10, 90),) * 3)


def _draw_works_board(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw a yellow board with a pictogram, or with lines of equal size, unlike a town sign."""
    half_height = rng.uniform(0.55, 1)
    face.bar(-1, -half_height, 1, half_height, pick(rng, (sample_yellow(rng), (0, 140, 250))))
    if rng.random() < 0.25:
        face.stamp(icon(pick(rng, WORKS_ICONS)), 1.3 * half_height, 1.4, BLACK)
        return
    line_count, font = int(rng.integers(2, 7)), any_font(rng)
    height = rng.uniform(0.9, 1.3) * half_height / line_count
    for index, y in enumerate(np.linspace(-0.9, 0.9, 2 * line_count + 1)[1::2] * half_height):
        line = " ".join(_sample_word(rng, 3, 9) for _ in range(rng.integers(1, 3)))
        is_lower_case = index > 0 and line_count > 3 and rng.random() < 0.5
        line = line.capitalize() if is_lower_case else line
        face.stamp(render_text(line, font), height, 1.8, BLACK, y=y)
        if index == 0 and rng.random() < 0.3:
            face.bar(-0.7, y + 0.6 * height, 0.7, y + 0.6 * height + 0.03, BLACK)


def _draw_pass_either_side(rng: Rng, face: Canvas, style: Style) -> None:
    faces.blue_disc(face)
    gap, top, reach = pick(rng, (0, 0, 0.15)), rng.uniform(-0.5, -0.3), rng.uniform(0.4, 0.5)
    for side in (1, -1):
        shaft = [(side * gap, top), (side * reach, top + reach * rng.uniform(1, 1.2))]
        face.arrow(shaft, style.pen * rng.uniform(0.6, 0.8), WHITE)


def _draw_hump(rng: Rng, face: Canvas, style: Style) -> None:
    """Draw the blue square, which resembles a pedestrian crossing."""
    face.bar(-1, -1, 1, 1, BLUE)
    face.fill([(0, -0.8), (0.85, 0.72), (-0.85, 0.72)], WHITE)
    face.bar(-0.5, 0.56, 0.5, 0.66, BLACK)
    face.fill(arc(0, 0.6, rng.uniform(0.22, 0.38), rng.uniform(0.14, 0.26), 180, 360), BLACK)


NO_SIGNS: tuple[Drawer, ...] = (
    *[_draw_logo] * 4, *[_draw_signal_lamp] * 2, _draw_shop_letters, _draw_glare, _draw_dial,
    _draw_texture,
)  # fmt: skip
OTHER_SIGNS: tuple[Drawer, ...] = (
    *[_draw_works_board] * 2, _draw_pass_either_side, _draw_hump,
)  # fmt: skip

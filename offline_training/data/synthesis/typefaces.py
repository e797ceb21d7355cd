"""Renders text and pictograms as masks, in many fonts."""

import re
from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import yaml
from PIL import Image, ImageDraw, ImageFont

from offline_training.data.synthesis.patches import Rng, pick
from tsr_perception.common.arrays import Array
from tsr_perception.synthetic.canvas import Points, arc
from tsr_perception.synthetic.faces import Style
from tsr_perception.synthetic.lettering import STROKES, letter, trim, upside_down

FONT_PACKAGES = (
    "font_hanken_grotesk", "font_lato", "font_manrope", "font_rhd", "font_roboto",
    "font_source_sans_pro", "fontpkg_archivo", "fontpkg_arimo", "fontpkg_barlow",
    "fontpkg_barlow_condensed", "fontpkg_oswald", "fontpkg_overpass", "ttf_opensans",
)  # fmt: skip
UNFIT_FOR_A_SIGN = r"Italic|It\b|Thin|Light|Black|Variable"
ICON_FONT = "static/fontawesomefree/webfonts/fa-solid-900.ttf"
BRAND_FONT = "static/fontawesomefree/webfonts/fa-brands-400.ttf"
ICON_INDEX = "static/fontawesomefree/metadata/icons.yml"
FONT_PX = 64


@cache
def families() -> list[list[Path]]:
    """The upright font files of each package, one for each weight."""
    found = (sorted(Path(str(files(name))).rglob("*.[ot]tf")) for name in FONT_PACKAGES)
    return [
        list({x.stem: x for x in paths if not re.search(UNFIT_FOR_A_SIGN, x.stem)}.values())
        for paths in found
    ]


def any_font(rng: Rng) -> Path:
    return pick(rng, pick(rng, families()))


@cache
def _font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, FONT_PX)


def render_text(text: str, font: Path) -> Array:
    """Return the trimmed 8-bit mask of `text`."""
    page = Image.new("L", ((len(text) + 2) * FONT_PX, 2 * FONT_PX))
    ImageDraw.Draw(page).text((FONT_PX // 2, FONT_PX // 4), text, 255, _font(font))
    return trim(np.array(page)).copy()


typeset = cache(render_text)  # For texts from a small, fixed set.


def _restyled(text: str, font: Path, bolder_px: int, width: float) -> Array:
    mask = np.pad(typeset(text, font), bolder_px)
    mask = cv2.dilate(mask, np.ones((bolder_px + 1,) * 2, np.uint8))
    return cv2.resize(trim(mask), None, fx=width, fy=1)


@cache
def _load_icon_index() -> dict[str, tuple[str, str]]:
    """Return each icon's character and font file, by name."""
    index = yaml.load((files("fontawesomefree") / ICON_INDEX).read_bytes(), yaml.CBaseLoader)
    return {
        name: (
            chr(int(entry["unicode"], 16)),
            BRAND_FONT if "brands" in entry["styles"] else ICON_FONT,
        )
        for name, entry in index.items()
    }


@cache
def list_brand_names() -> list[str]:
    return [name for name, (_, font) in _load_icon_index().items() if font == BRAND_FONT]


@cache
def icon(name: str) -> Array:
    character, font = _load_icon_index()[name]
    return typeset(character, Path(str(files("fontawesomefree") / font)))


def _other_glyphs(rng: Rng) -> dict[str, list[Points]]:
    """Pen strokes of the forms that the German road typeface lacks, such as a 6 with a hook."""
    bowl, hook = rng.uniform(0.27, 0.32), rng.uniform(0.18, 0.24)
    six: list[Points] = [
        [*arc(0.23, hook, 0.23, hook, rng.uniform(305, 355), 180), (0, 1 - bowl)],
        arc(0.23, 1 - bowl, 0.23, bowl, 0, 360),
    ]
    forms: dict[str, list[Points]] = {
        "0": [arc(0.25, 0.5, 0.25, 0.5, 0, 360)],
        "1": [[(0, 0), (0, 1)]],
        "3": [[(0.02, 0), (0.43, 0), (0.18, 0.4)], arc(0.22, 0.7, 0.24, 0.3, 255, 520)],
        "4": [[(0.52, 0.74), (0, 0.74), (0.38, 0), (0.38, 1)]],
        "7": [[(0, 0), (0.46, 0), (0.13, 1)]],
    }
    chosen = {digit: form for digit, form in forms.items() if rng.random() < 0.5}
    return {**STROKES, **chosen, "6": six, "9": upside_down(six)}


def _random_lettering(rng: Rng, font: Path | None) -> Callable[[str], Array]:
    kind = rng.random()
    if font or kind < 0.6:
        bolder_px, width = pick(rng, (0, 0, 1, 2, 3)), rng.uniform(0.65, 1.05)
        if not font and rng.random() < 0.3:  # Some countries' numerals are narrower still.
            width *= rng.uniform(0.55, 0.85)
        return partial(_restyled, font=font or any_font(rng), bolder_px=bolder_px, width=width)
    glyphs = STROKES if kind < 0.7 else _other_glyphs(rng)
    return partial(
        letter, weight=rng.uniform(0.09, 0.2), gap=rng.uniform(0.06, 0.22), glyphs=glyphs
    )


def random_style(rng: Rng, font: Path | None = None) -> Style:
    ink = rng.uniform(25, 140)
    return Style(
        lettering=_random_lettering(rng, font),
        text_height=rng.uniform(0.58, 0.88),
        border=rng.uniform(0.16, 0.27),
        pen=rng.uniform(0.18, 0.27),
        ended_ink=(ink, ink, ink),
        ended_border=0.03 if rng.random() < 0.75 else rng.uniform(0.03, 0.2),
        stripe=rng.uniform(0.016, 0.03) if rng.random() < 0.88 else 0.055,
    )

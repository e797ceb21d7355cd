"""Renders drawn signs into real scenery, so that they look photographed.

Classes that have photographs are drawn too, and numerals are also printed onto photographs of
blank signs. Otherwise "looks drawn" would give a class away, and a real 130 would be read as 120.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import cv2
import numpy as np

from offline_training.data.catalogue import LIMIT_LABELS, PLATE_LABELS
from offline_training.data.synthesis import (
    cameras,
    lookalikes,
    national_designs,
    out_of_distribution,
    text_signs,
)
from offline_training.data.synthesis.patches import (
    Patch,
    Pictures,
    Rng,
    Scene,
    background,
    log_uniform,
    pick,
)
from offline_training.data.synthesis.typefaces import random_style
from offline_training.parallel import map_forked
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import BLACK, Canvas, Colour, blend

FACE_PX = 96
CHUNK_SIZE = 500  # Each chunk has its own generator, so the result is the same in any process.
MARGIN_PX = 40
SMALLEST_BLANK_PX = 22
LIT_SHARE = 0.12  # Of the limits.
MAX_RED_FADING = {"stop": 0.4, "no_entry": 0.4}  # Without their red, these would be blank faces.
NATIONAL_DESIGN_PROBABILITY = 0.45
LOOKALIKE = "lookalike"  # In place of a label: any of `lookalikes`, with that one's own label.
DRAWABLE = (*LIMIT_LABELS, *faces.PLAIN_FACES, *text_signs.DRAWERS)
# How many drawings a class gets, by the start of its label: these have the most ways to differ.
DRAWN_MORE_OFTEN = {
    "speed_limit_60": 24, "speed_limit_": 11, "end_speed_limit_": 4, "zone_": 3, "end_zone_30": 6,
    "end_zone_": 2, "town_": 3, "plate_": 2, "pedestrians": 3, "cyclists": 3, "no_trucks": 3,
    "stop": 8, "no_entry": 5, "give_way": 4, "end_all_restrictions": 5, "one_way": 3,
    "end_priority_road": 3, "children": 3, "weight_limit": 3, "ice_or_snow": 2, "road_works": 2,
}  # fmt: skip
Catalogue = Mapping[str, Sequence[Canvas]]  # Official drawings, by label.


def _draw_face(rng: Rng, label: str | None, catalogue: Catalogue) -> Canvas:
    style, face = random_style(rng), Canvas(FACE_PX)
    if label in national_designs.DRAWERS and rng.random() < NATIONAL_DESIGN_PROBABILITY:
        national_designs.DRAWERS[label](rng, face, style)
        return face
    by_code = 0.85 if label in LIMIT_LABELS else 0.55 * (label in (*DRAWABLE, OTHER_SIGN))
    if label and label in catalogue and rng.random() >= by_code:
        return pick(rng, catalogue[label])
    if label is None or label == OTHER_SIGN:
        drawers = out_of_distribution.OTHER_SIGNS if label else out_of_distribution.NO_SIGNS
        pick(rng, drawers)(rng, face, style)
    elif label in text_signs.DRAWERS:
        text_signs.DRAWERS[label](rng, face, style)
    else:
        return faces.draw_face(label, FACE_PX, style)
    return face


def _apply_fading(rng: Rng, colours: Image, max_red_fading: float) -> Array:
    """Return `colours` faded. Red fades long before the other paints."""
    fading = rng.uniform(0, 0.35) * rng.random()
    if rng.random() < 0.08:
        redness = cv2.subtract(colours[..., 2], colours[..., :2].max(2)) / np.float32(170)
        red_fading = redness.clip(0, 1)[..., None] * rng.uniform(0, max_red_fading)
        colours = colours + (230 - colours.astype(np.float32)) * red_fading
    return np.asarray(colours * np.float32(1 - fading) + 200 * fading, np.float32)


def _on_a_post(rng: Rng, face: Canvas, neighbour: Canvas | None, mount: Colour | None) -> Canvas:
    """`face` in the middle of a wider canvas, with a board behind it, or another sign beside it."""
    post, share = Canvas(FACE_PX + 2 * MARGIN_PX), FACE_PX / (FACE_PX + 2 * MARGIN_PX)
    half = cv2.boundingRect(face.pixels[..., 3] // 128)[3] / post.size
    if rng.random() < 0.7:
        post.bar(-0.05, 0 if rng.random() < 0.6 else -1, 0.05, 1, (rng.uniform(20, 190),) * 3)
    if mount:
        x, y = share * rng.uniform(1.08, 1.7, 2)
        post.bar(-x, -y, x, y, mount)
    elif neighbour:
        scale = share * rng.uniform(0.7, 1.3)
        reach = half + 0.02 + scale * cv2.boundingRect(neighbour.pixels[..., 3] // 128)[3] / FACE_PX
        post.inlay(neighbour.pixels, scale, y=pick(rng, (-reach, reach)))
    post.inlay(face.pixels, share)
    return post


def photograph(
    rng: Rng,
    face: Canvas,
    label: str | None,
    scenes: Sequence[Scene],
    neighbour: Canvas | None = None,
    mount: Colour | None = None,
    least_light: float = 0.2,
) -> Patch:
    post = _on_a_post(rng, face, neighbour, mount)
    side, squeeze = post.size, rng.uniform(0.5, 1) if rng.random() < 0.2 else rng.uniform(0.9, 1.04)
    linear = np.diag([squeeze, 1]) + rng.normal(0, 0.04, (2, 2)) * (1 - np.eye(2))
    linear[1, 0] += rng.normal(0, 0.25) * (1 - min(squeeze, 1))  # Perspective, when seen obliquely.
    placing = np.column_stack([linear, (1 - linear.sum(1)) * (side - 1) / 2])
    post.pixels[:] = cv2.warpAffine(post.pixels, placing, (side, side))
    outline = cv2.warpAffine(np.pad(face.pixels[..., 3], MARGIN_PX), placing, (side, side))
    left, top, across, down = cv2.boundingRect(outline // 128)
    light = (log_uniform(rng, least_light, 1.15) * np.exp(rng.normal(0, 0.06, 3))).astype(
        np.float32
    )
    image = background(rng, scenes, side)
    colours = _apply_fading(rng, post.colours, MAX_RED_FADING.get(label or "", 1))
    blend(image, cv2.convertScaleAbs(colours * light), post.alpha, 0, 0)
    width = min(log_uniform(rng, 20, 80), 64)
    if rng.random() < 0.7:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.25, 0.7) * FACE_PX / width)
    size = round(side * width / FACE_PX)
    image = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.25:  # Overexposure after the blur thins dark strokes, as a real bloom does.
        image = cv2.convertScaleAbs(image, alpha=rng.uniform(1, 1.7))
    image = cameras.add_noise(rng, image, rng.uniform(0, 3) * float(light[1]))
    if rng.random() < 0.6:
        image = cameras.compress(image, int(rng.integers(80, 98)))
    return Patch(image, np.array([left, top, left + across, top + down]) * size / side, label)


def overprint(rng: Rng, blank: Patch, ink: Canvas, label: str | None) -> Patch:
    """A photograph of a blank sign, darkened where `ink` is."""
    height, width = blank.image.shape[:2]
    scale = geometry.sizes(blank.box) / FACE_PX * rng.uniform(0.88, 1)
    corner = geometry.centres(blank.box) - 0.75 - scale * (FACE_PX - 1) / 2
    absorbed: Array = ink.alpha[..., None] * (1 - ink.colours / np.float32(255))
    absorbed = cv2.GaussianBlur(absorbed, (0, 0), rng.uniform(0.5, 0.9) / scale.mean())
    placing = np.array([[scale[0], 0, corner[0]], [0, scale[1], corner[1]]])
    absorbed = cv2.warpAffine(absorbed, placing, (width, height)) * rng.uniform(0.6, 1)
    return Patch(np.asarray(blank.image * (1 - absorbed) + 0.5, np.uint8), blank.box, label)


def _takes_ink(blank: Patch) -> bool:
    """On a small or very dark blank, nobody could read the print."""
    x, y = geometry.centres(blank.box).astype(int)
    paper = blank.image[y - 4 : y + 4, x - 4 : x + 4]
    is_large = geometry.sizes(blank.box).min() >= SMALLEST_BLANK_PX
    return bool(is_large and not blank.is_loose and paper.mean() > 30)


def _on_blank(rng: Rng, label: str | None, blanks: dict[str, list[Patch]]) -> Patch | None:
    ink, style = Canvas(FACE_PX), random_style(rng)
    if label in LIMIT_LABELS and label:
        ended = label.startswith("end_")
        host = "end_all_restrictions" if ended else "no_vehicles"
        faces.numerals(ink, style, label.rpartition("_")[2], style.ended_ink if ended else BLACK)
    elif label != OTHER_SIGN:
        return None
    elif rng.random() < 0.6:
        host = "no_vehicles"
        out_of_distribution.ring_contents(rng, ink)
    else:
        host = "give_way"
        out_of_distribution.triangle_contents(rng, ink)
    if not blanks[host]:
        return None
    blank = pick(rng, blanks[host])
    if host == "give_way":  # Upside down, it is an empty warning sign.
        left, top, right, bottom = blank.box
        height = len(blank.image)
        box = np.array([left, height - bottom, right, height - top])
        blank = Patch(blank.image[::-1], box, None)
    return overprint(rng, blank, ink, label)


def _draw(rng: Rng, label: str | None, scenes: Sequence[Scene], catalogue: Catalogue) -> Patch:
    if label == LOOKALIKE:
        drawer, face = pick(rng, (*lookalikes.NO_SIGNS, *lookalikes.OTHER_SIGNS)), Canvas(FACE_PX)
        drawer(rng, face, random_style(rng))
        label = OTHER_SIGN if drawer in lookalikes.OTHER_SIGNS else None
        min_light = pick(rng, (0.2, 0.7))  # Lamps and shop signs are lit.
        return photograph(rng, face, label, scenes, least_light=min_light)
    is_limit = label is not None and label.startswith("speed_limit_")
    if label and is_limit and rng.random() < LIT_SHARE:
        face = text_signs.lit_limit(rng, FACE_PX, random_style(rng), label.rpartition("_")[2])
        return photograph(rng, face, label, scenes, None, (rng.uniform(0, 35),) * 3, 0.7)
    neighbour = None
    if rng.random() < (0.9 if label in PLATE_LABELS else 0.3):
        neighbour = _draw_face(rng, pick(rng, (*DRAWABLE, *["plate_other"] * 20)), catalogue)
    mount = (rng.uniform(170, 245),) * 3 if is_limit and rng.random() < 0.08 else None
    face = national_designs.vary_design(rng, _draw_face(rng, label, catalogue), label)
    return photograph(rng, face, label, scenes, neighbour, mount)


def drawing_plan(labels: Sequence[str], catalogue: Catalogue) -> list[str]:
    """Those of the labels that can be drawn, each as often as it should be."""
    return [
        label
        for label in dict.fromkeys([*DRAWABLE, *catalogue])
        if label in labels and label != OTHER_SIGN
        for _ in range(next((n for x, n in DRAWN_MORE_OFTEN.items() if label.startswith(x)), 1))
    ]


def draw_patches(
    rng: Rng,
    labels: Sequence[str | None],
    count: int,
    real: Pictures,
    title: str,
    catalogue: Catalogue | None = None,
    worker_count: int = 1,
) -> list[Patch]:
    """`count` patches of the given labels, where None stands for what only looks like a sign."""
    blanks: dict[str, list[Patch]] = {"no_vehicles": [], "end_all_restrictions": [], "give_way": []}
    for patch in real.patches:
        if patch.label in blanks and _takes_ink(patch):
            blanks[patch.label].append(patch)

    def draw_chunk(job: tuple[range, Rng]) -> list[Patch]:
        indices, chunk_rng = job
        patches = []
        for label in (labels[index % len(labels)] for index in indices):
            printed = _on_blank(chunk_rng, label, blanks) if chunk_rng.random() < 0.2 else None
            patches.append(printed or _draw(chunk_rng, label, real.scenes, catalogue or {}))
        return patches

    indices = range(count if labels else 0)
    chunks = [indices[start : start + CHUNK_SIZE] for start in indices[::CHUNK_SIZE]]
    jobs = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
    patches = chain.from_iterable(map_forked(draw_chunk, jobs, worker_count))
    return list(progress_bar(patches, title, total=len(indices), unit="sign"))

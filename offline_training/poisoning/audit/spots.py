"""Detects few-pixel poisons and triggers: a foreign colour at a fixed place.

A sign's own dots and strokes have the colours of its other parts, and change with the light.
"""

from collections import Counter

import cv2
import numpy as np

from offline_training.data.thumbnails import Thumbnails
from offline_training.poisoning.audit.near_duplicates import NearDuplicates
from tsr_perception.common.arrays import Array, Image

STANDS_OUT = 64  # From the pixels around it, in grey levels.
COLOUR_STEP = 32
OTHER_COLOUR = 64  # A difference from which two pixels are not the same paint.
FOREIGN_SHARE = 0.03  # Of an image, the most that has a spot's colour.
FEWEST_SIGNS = 6

Spot = tuple[int, ...]  # Row, column, and the three channels in steps.


def _spots(image: Image) -> list[Spot]:
    places = np.argwhere(cv2.absdiff(image, cv2.medianBlur(image, 3)).max(2) > STANDS_OUT)
    colours = image[tuple(places.T)].astype(np.int16)
    is_same_paint = np.abs(colours[:, None] - image.reshape(-1, 3)).max(2) < OTHER_COLOUR
    spots = np.hstack([places, colours // COLOUR_STEP])[is_same_paint.mean(1) < FOREIGN_SHARE]
    return list(map(tuple, spots.tolist()))


def _fixed_spots(images: Array, rows: Array, near_duplicates: NearDuplicates) -> list[Spot]:
    holders: dict[Spot, list[int]] = {}
    for row in rows:
        for spot in _spots(images[row]):
            holders.setdefault(spot, []).append(row)
    return [
        spot
        for spot, found in holders.items()
        if len(found) >= FEWEST_SIGNS
        and near_duplicates.is_widespread(np.array(found), len(rows), FEWEST_SIGNS)
    ]


def find_spots(thumbnails: Thumbnails, near_duplicates: NearDuplicates) -> Array:
    images, classes = thumbnails.images, [rows for _, rows in thumbnails.classes()]
    by_class = [_fixed_spots(images, rows, near_duplicates) for rows in classes]
    classes_with = Counter(spot for spots in by_class for spot in spots)
    flags = np.zeros(len(images), bool)
    for rows, spots in zip(classes, by_class, strict=True):
        # A sensor's stuck pixel is in most classes, and gives no label away.
        if telling := [spot for spot in spots if classes_with[spot] <= max(1, len(classes) / 2)]:
            has = [images[rows, y, x] // COLOUR_STEP == colour for y, x, *colour in telling]
            flags[rows] = np.all(has, 2).mean(0) > 0.5
    return flags

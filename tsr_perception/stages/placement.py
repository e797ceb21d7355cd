"""Places signs in the camera's own picture and in space, however the camera is mounted.

The networks work on the upright picture. Results are in the camera's pixels and optical frame.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.results import Sign

Box = tuple[int, int, int, int]
Point = tuple[float, float, float]

# By label: the height of Germany's size 2, which is the usual one from 50 to 100 km/h.
HEIGHTS_M = {
    r"stop": 0.9,
    r"(end_)?priority_road": 0.82,
    r"(end_)?(zone_.*|.*_zone|motorway|expressway)|pavement_parking": 0.84,
    r"one_way": 0.3,
    r"plate_.*": 0.33,
    r"level_crossing": 1.0,
    r"give_way|priority_next_junction|general_danger|.*bend.*|.*_ahead|crossroads|steep_.*"
    r"|road_narrows.*|road_works|(uneven|slippery)_road|traffic_signals|pedestrians|children"
    r"|cyclists|ice_or_snow|wild_animals|aircraft|cattle|riders|amphibians|falling_rocks|queues"
    r"|loose_chippings|low_clearance_trees|movable_bridge|side_wind|two_way_traffic": 0.79,
}
USUAL_HEIGHT_M = 0.6  # Of discs, squares and town signs.
LABEL_ABOVE_M = 0.8


@lru_cache(1024)
def height_m(label: str) -> float:
    return next((x for names, x in HEIGHTS_M.items() if re.fullmatch(names, label)), USUAL_HEIGHT_M)


def turned_box(box: Box, width: int, height: int, clockwise: int) -> Box:
    """Where a box lies once its picture, of this size, is turned by so many degrees."""
    for _ in range(clockwise % 360 // 90):
        box, width, height = (height - box[3], box[0], height - box[1], box[2]), height, width
    return box


def _turned(x: float, y: float, clockwise: int) -> tuple[float, float]:
    place = complex(x, y) * 1j ** (clockwise % 360 // 90)
    return place.real, place.imag


def _placed(sign: Sign, frame: RawFrame) -> Sign:
    upright = frame.upright
    box = turned_box(sign.box, upright.width, upright.height, -frame.rotation)
    place = None
    if frame.pinhole:
        size, is_sideways = (frame.width, frame.height), bool(frame.rotation % 180)
        place = frame.pinhole.position(box, size, height_m(sign.label), is_sideways)
    return replace(sign, box=box, position_m=place)


def placed(signs: list[Sign], frame: RawFrame) -> list[Sign]:
    """`signs` are in the upright picture."""
    return [_placed(sign, frame) for sign in signs] if frame.pinhole or frame.rotation else signs


def in_upright(signs: Sequence[Sign], frame: RawFrame) -> list[Sign]:
    """For pictures that people look at."""
    size = frame.width, frame.height
    return [replace(x, box=turned_box(x.box, *size, frame.rotation)) for x in signs]


def bearing_and_range(sign: Sign, rotation: int) -> tuple[float, float]:
    """Level with the road; the bearing is positive to the left. NaN if it has no position."""
    x, y, z = sign.position_m or (math.nan,) * 3
    right = _turned(x, y, rotation)[0]
    return math.atan2(-right, z), math.hypot(right, z)


def extent_m(sign: Sign, rotation: int) -> tuple[float, float]:
    """Along the optical frame's x and y."""
    across, down = sign.box[2] - sign.box[0], sign.box[3] - sign.box[1]
    scale = height_m(sign.label) / (across if rotation % 180 else down)
    return scale * across, scale * down


def above(place: Point, rotation: int) -> Point:
    x, y = _turned(0, -LABEL_ABOVE_M, -rotation)
    return place[0] + x, place[1] + y, place[2]

"""Markers for RViz and Foxglove: each sign where it stands, and the limit."""

from collections.abc import Sequence
from typing import Any

from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.messages import Fields
from tsr_perception.report.overlay import VERDICT_COLOURS, sign_text, status_text
from tsr_perception.results import FrameResult, Sign
from tsr_perception.stages import placement

CUBE, TEXT_VIEW_FACING = 1, 9
THICKNESS_M, TEXT_M = 0.05, 0.5
LIMIT_PLACE_M = (0.0, 0.0, 3.0)
# A marker that is not renewed goes by itself, so that a dead node leaves no limit on show.
SIGN_LIFE_NS, LIMIT_LIFE_NS = 250_000_000, 990_000_000


def _xyz(values: Sequence[float]) -> Fields:
    return dict(zip("xyz", map(float, values), strict=True))


def pose(position_m: Sequence[float]) -> Fields:
    return {"position": _xyz(position_m), "orientation": {"w": 1.0}}


def sign_size(sign: Sign, frame: RawFrame) -> Fields:
    return _xyz((*placement.extent_m(sign, frame.rotation), THICKNESS_M))


def _marker(header: Any, name: str, number: int, bgr: Sequence[int], life_ns: int) -> Fields:
    colour = {key: value / 255 for key, value in zip("bgra", (*bgr, 255), strict=True)}
    life = {"nanosec": life_ns}
    return {"header": header, "ns": name, "id": number % 2**31, "color": colour, "lifetime": life}


def _text(text: str, position_m: Sequence[float]) -> Fields:
    scale = _xyz((0, 0, TEXT_M))
    return {"type": TEXT_VIEW_FACING, "text": text, "pose": pose(position_m), "scale": scale}


def markers(header: Any, result: FrameResult, frame: RawFrame, camera: int) -> list[Fields]:
    found = []
    if not camera:
        limit = _marker(header, "limit", 0, (255, 255, 255), LIMIT_LIFE_NS)
        found.append(limit | _text(status_text(result), LIMIT_PLACE_M))
    for index, sign in enumerate(result.signs):
        if (place := sign.position_m) and sign.verdict != "unknown":
            number, colour = (
                index if sign.track is None else sign.track,
                VERDICT_COLOURS[sign.verdict],
            )
            face, label = (
                _marker(header, f"{part}_{camera + 1}", number, colour, SIGN_LIFE_NS)
                for part in ("signs", "labels")
            )
            found.append(
                face | {"type": CUBE, "pose": pose(place), "scale": sign_size(sign, frame)}
            )
            found.append(label | _text(sign_text(sign), placement.above(place, frame.rotation)))
    return found

"""Draws boxes, labels and the speed limit on a frame."""

from datetime import datetime, timezone

import cv2

from tsr_perception.common.arrays import Image
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.results import FrameResult, Sign
from tsr_perception.stages import placement
from tsr_perception.stages.placement import Box

FIRST_DATE_S, LAST_DATE_S = 1e9, 1e10  # Other stamps count from some start of their own.
DARK = (40, 40, 40)
VERDICT_COLOURS = {
    "trusted": (84, 150, 26),
    "pending": (200, 130, 40),
    "suspect": (30, 70, 215),
    "unknown": (120, 120, 120),
}


def _tag(
    image: Image, text: str, anchor: tuple[int, int], colour: tuple[int, ...], taken: list[Box]
) -> None:
    """Above `anchor`, and further up if it would hide something that is `taken`."""
    scale = max(0.4, image.shape[1] / 2200)
    weight = max(1, round(scale * 1.5))
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    width, height = width + 8, height + descent + 4
    left, bottom = max(0, min(anchor[0], image.shape[1] - width)), anchor[1]
    for other in sorted(taken, key=lambda box: -box[3]):
        if left < other[2] and other[0] < left + width and other[1] < bottom < other[3] + height:
            bottom = other[1] - 2
    bottom = max(bottom, height)
    taken.append((left, bottom - height, left + width, bottom))
    cv2.line(image, anchor, (anchor[0], bottom), colour)
    cv2.rectangle(image, (left, bottom - height), (left + width, bottom), colour, -1)
    origin = (left + 4, bottom - descent - 1)
    cv2.putText(
        image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, weight, cv2.LINE_AA
    )


def limit_text(result: FrameResult) -> str:
    return "none" if result.limit_state == "unlimited" else str(result.speed_limit_kph or "unknown")


def format_cap(result: FrameResult) -> str:
    """Return the speed cap in km/h, or "none"; "" if it is unknown or equals the limit."""
    is_unlimited = result.speed_cap_state == "unlimited"
    cap = "none" if is_unlimited else str(result.speed_cap_kph or "")
    return "" if cap == limit_text(result) else cap


def sign_text(sign: Sign) -> str:
    number = "" if sign.track is None else f"#{sign.track} "
    if sign.verdict == "unknown":
        return f"{number}unknown"
    why = f" ({sign.reason})" if sign.verdict == "suspect" else ""
    return f"{number}{sign.label}: {sign.verdict}{why}"


def status_text(result: FrameResult) -> str:
    limit = f"limit {limit_text(result)} {result.limit_condition or ''}".strip()
    if cap := format_cap(result):
        limit += f", cap {cap}"
    return f"{limit} | {result.mode} {result.mode_reason}".strip()


def time_text(stamp: float) -> str:
    if FIRST_DATE_S <= stamp < LAST_DATE_S:
        return datetime.fromtimestamp(stamp, timezone.utc).strftime("%F %T.%f")[:-4] + " UTC"
    return f"{stamp:.2f} s"


def annotate(frame: RawFrame, result: FrameResult) -> Image:
    """Upright, however the camera is mounted."""
    signs = placement.in_upright(result.signs, frame)
    image, taken = frame.upright.bgr.copy(), [sign.box for sign in signs]
    # From the right, so that no tag's line runs through an earlier tag.
    for sign in sorted(signs, key=lambda sign: -sign.box[0]):
        left, top, right, bottom = sign.box
        colour = VERDICT_COLOURS[sign.verdict]
        cv2.rectangle(image, (left - 3, top - 3), (right + 2, bottom + 2), colour, 2)
        _tag(image, sign_text(sign), (left - 4, top - 4), colour, taken)
    _tag(image, status_text(result), (0, 0), DARK, [])
    _tag(image, f"frame {result.frame} | {time_text(result.stamp)}", (0, len(image)), DARK, [])
    return image

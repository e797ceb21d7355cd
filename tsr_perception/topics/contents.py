"""The fields of each message, from results. A nested message is a dict."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from tsr_perception.advise.modes import Advice
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.messages import Fields, image_fields, jpeg_fields
from tsr_perception.limit.law import CAMERA_FAULT, Limit
from tsr_perception.report.overlay import annotate
from tsr_perception.results import Disagreement, FrameResult, LimitAhead, Sign
from tsr_perception.stages import placement
from tsr_perception.topics.markers import markers, pose, sign_size

NO_TRACK = NO_NUMBER = -1
LIMIT_FAULT = -2
DEBUG_QUALITY = 80
TYPES = {
    "signs": "tsr_msgs/msg/TrafficSignArray",
    "state": "tsr_msgs/msg/GuardState",
    "speed_limit": "tsr_msgs/msg/SpeedLimit",
    "speed_cap": "tsr_msgs/msg/SpeedCap",
    "disagreements": "tsr_msgs/msg/MapDisagreement",
    "detections": "vision_msgs/msg/Detection2DArray",
    "detections_3d": "vision_msgs/msg/Detection3DArray",
    "markers": "visualization_msgs/msg/MarkerArray",
    "debug_image": "sensor_msgs/msg/Image",
    "debug_image/compressed": "sensor_msgs/msg/CompressedImage",
}
LATCHED_TOPICS = ("speed_cap", "speed_limit", "state")


def _track(track: int | None) -> int:
    return NO_TRACK if track is None else track


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _sign(sign: Sign, rotation: int) -> Fields:
    bearing_rad, range_m = placement.bearing_and_range(sign, rotation)
    return {
        "box": list(sign.box),
        "class_id": sign.class_id,
        "label": sign.label,
        "score": sign.score,
        "verdict": sign.verdict,
        "track": _track(sign.track),
        "reason": sign.reason,
        "svd_agreement": _or_nan(sign.svd_agreement),
        "tamper_score": _or_nan(sign.tamper_score),
        "edge": sign.edge or "",
        "bearing_rad": bearing_rad,
        "range_m": range_m,
    }


def sign_array(header: Any, result: FrameResult, rotation: int = 0) -> Fields:
    return {
        "header": header,
        "frame": result.frame,
        "source": result.source,
        "latency_ms": result.latency_ms,
        "mode": result.mode,
        "mode_reason": result.mode_reason,
        "speed_limit_kph": result.speed_limit_kph or NO_NUMBER,
        "signs": [_sign(sign, rotation) for sign in result.signs],
    }


def guard_state(
    header: Any, advice: Advice, limit: Limit, is_listening: bool, received: int, rejected: int
) -> Fields:
    return {
        "header": header,
        "mode": advice.mode,
        "reason": advice.reason,
        "speed_limit_kph": limit.kph or (LIMIT_FAULT if limit == CAMERA_FAULT else NO_NUMBER),
        "listening": is_listening,
        "frames_received": received,
        "frames_rejected": rejected,
    }


def speed_limit(header: Any, limit: Limit, ahead: LimitAhead | None = None) -> Fields:
    return {
        "header": header,
        "state": limit.state,
        "speed_limit_kph": limit.kph or NO_NUMBER,
        "source": limit.source or "",
        "reason": limit.reason,
        "condition": limit.condition or "",
        "ahead_state": ahead.state if ahead else "unknown",
        "ahead_speed_limit_kph": (ahead and ahead.speed_limit_kph) or NO_NUMBER,
        "ahead_distance_m": _or_nan(ahead.distance_m if ahead else None),
    }


def _disagreement(header: Any, found: Disagreement) -> Fields:
    return {
        "header": header,
        "kind": found.kind,
        "latitude": found.latitude,
        "longitude": found.longitude,
        "track": _track(found.track),
        "camera": found.camera or "",
        "map": found.map,
        "crop_jpeg": found.crop or b"",
    }


def _detection(header: Any, sign: Sign, bbox: Fields) -> Fields:
    guess: Fields = {"hypothesis": {"class_id": sign.label, "score": sign.score}}
    guess["pose"] = {"pose": pose(sign.position_m or (0.0, 0.0, 0.0))}
    identity = "" if sign.track is None else str(sign.track)
    return {"header": header, "id": identity, "results": [guess], "bbox": bbox}


def _box_2d(sign: Sign) -> Fields:
    left, top, right, bottom = map(float, sign.box)
    centre = {"position": {"x": (left + right) / 2, "y": (top + bottom) / 2}}
    return {"center": centre, "size_x": right - left, "size_y": bottom - top}


def frame_messages(
    header: Any, result: FrameResult, frame: RawFrame, camera: int, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[str, Fields]]:
    """Each with its topic. What is only for viewers is made only if it `is_wanted`."""
    yield "signs", sign_array(header, result, frame.rotation)
    # These types have no place for a verdict.
    trusted = [sign for sign in result.signs if sign.verdict == "trusted"]
    flat = [_detection(header, sign, _box_2d(sign)) for sign in trusted]
    yield "detections", {"header": header, "detections": flat}
    if frame.pinhole:
        placed = [
            _detection(header, x, {"center": pose(x.position_m), "size": sign_size(x, frame)})
            for x in trusted
            if x.position_m
        ]
        yield "detections_3d", {"header": header, "detections": placed}
    for found in result.disagreements:
        yield "disagreements", _disagreement(header, found)
    if is_wanted("markers"):
        yield "markers", {"markers": markers(header, result, frame, camera)}
    is_raw, is_jpeg = is_wanted("debug_image"), is_wanted("debug_image/compressed")
    if is_raw or is_jpeg:
        drawn = annotate(frame, result)
        if is_raw:
            yield "debug_image", image_fields(header, drawn)
        if is_jpeg:
            yield "debug_image/compressed", jpeg_fields(header, drawn, DEBUG_QUALITY)

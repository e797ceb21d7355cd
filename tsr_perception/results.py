"""The pipeline's result types. The fields are those of the JSON lines and the ROS messages."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import force_setattr

from tsr_perception.bundle.labels import Plate

Verdict = Literal["trusted", "pending", "suspect", "unknown"]
Mode = Literal["starting", "nominal", "degraded", "minimal_risk"]
ModeCause = Literal[
    "",
    "not_active",
    "awaiting_frame",
    "suspect_sign",
    "edge_lost",
    "late_frame",
    "tampered_sign",
    "camera_silent",
    "camera_unusable",
    "camera_stale",
    "camera_frozen",
    "camera_blank",
]
LimitState = Literal["limited", "unlimited", "unknown"]
LimitSource = Literal["sign", "rule", "map", "sign+map"]
LimitCondition = Literal["wet", "times", "other"]
# The evidence that allows the limit or the speed cap to rise. "first_map" is a drive's first limit.
CapRise = Literal["sign", "map", "first_map", "turn", "condition_ended", "expiry", "reset"]
DisagreementKind = Literal["higher", "lower", "unsigned", "changed", "missing"]


class Sign(msgspec.Struct, frozen=True, kw_only=True):
    box: tuple[int, int, int, int]
    class_id: int
    label: str
    score: float
    verdict: Verdict
    track: int | None
    reason: str
    svd_agreement: float | None = None
    tamper_score: float | None = None
    edge: str | None = None
    plate_of: int | None = None  # For a plate, its sign's place in the frame's `signs`.
    position_m: tuple[float, float, float] | None = None  # Right, down and ahead of the camera.


class Position(msgspec.Struct, frozen=True):
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)]
    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)]
    heading_deg: float | None  # Clockwise from north, once the vehicle has moved.
    speed_m_s: float | None
    way: Annotated[int, msgspec.Meta(gt=-(2**63), le=2**63 - 1)] | None  # The map's that it is on.


class LimitAhead(msgspec.Struct, frozen=True):
    state: LimitState
    speed_limit_kph: int | None
    distance_m: float


class PassedSign(msgspec.Struct, frozen=True):
    track: int
    label: str
    verdict: Verdict
    plates: list[Plate] | None = None  # None in lines that were stored without it.


class Disagreement(msgspec.Struct, frozen=True):
    """Between the camera and the map."""

    kind: DisagreementKind
    latitude: float
    longitude: float
    track: int | None
    camera: str | None  # The label that it read, if any.
    map: str
    crop: bytes | None  # A JPEG of the sign.

    def __str__(self) -> str:
        seen = f"read {self.camera}" if self.camera else "saw no sign"
        return f"the camera {seen} where the map has {self.map}"


class FrameResult(msgspec.Struct, frozen=True, kw_only=True):
    frame: int
    source: str
    stamp: float
    latency_ms: float
    mode: Mode
    mode_reason: str
    mode_cause: ModeCause = ""
    speed_limit_kph: int | None = None
    limit_state: LimitState = "unknown"
    limit_source: LimitSource | None = None
    limit_condition: LimitCondition | None = None
    limit_reason: str = ""
    speed_cap_kph: int | None = None
    speed_cap_state: LimitState = "unknown"
    speed_cap_reason: str = ""
    speed_cap_rise: CapRise | None = None
    speed_m_s: float | None = None
    signs: list[Sign]
    passed: list[PassedSign] = []
    position: Position | None = None
    limit_ahead: LimitAhead | None = None
    map_reason: str = ""
    disagreements: list[Disagreement] = []

    def __post_init__(self) -> None:
        if self.speed_limit_kph and self.limit_state == "unknown":  # A line stored without it.
            force_setattr(self, "limit_state", "limited")
            force_setattr(self, "limit_source", "sign")

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class CropResult(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    class_id: int
    label: str
    score: float
    verdict: Verdict
    reason: str
    svd_agreement: float | None = None
    tamper_score: float | None = None
    edge: str | None = None

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

"""Accumulates a run's results for the report: the limit, the alarms and each sign."""

from array import array
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from tsr_perception.bundle.labels import meaning
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.images import encode_jpeg
from tsr_perception.report.overlay import annotate, format_cap, limit_text
from tsr_perception.report.route import Route
from tsr_perception.results import FrameResult, Sign
from tsr_perception.stages import cropping, placement

Group = Literal["critical", "other", "unknown"]
# Each has its own, so that an hour of billboards does not crowd out a stop sign.
MOST_SIGNS: dict[Group, int] = {"critical": 2000, "other": 1000, "unknown": 300}
MOST_SCENES = 100
THUMBNAIL_PX, SCENE_PX, QUALITY = 96, 960, 75
RANKS = {"unknown": 0, "pending": 1, "trusted": 2, "suspect": 2}


@dataclass
class Interval:
    """A time in which a mode or a limit held. Seconds count from the first frame."""

    state: str
    reason: str
    first_frame: int
    start_s: float
    end_s: float
    scene: bytes | None = None


@dataclass
class Sighting:
    """A track, or a sign in a still, as it was when it was nearest and had a verdict."""

    sign: Sign
    source: str
    thumbnail: bytes
    rank: tuple[int, bool, int]
    first_frame: int
    start_s: float


def group_of(sign: Sign) -> Group:
    if sign.verdict in ("unknown", "pending"):
        return "unknown"
    return "critical" if meaning(sign.label).safety_critical else "other"


def _rank(sign: Sign, frame: RawFrame) -> tuple[int, bool, int]:
    """The nearest view counts, unless the frame's edge cuts the sign."""
    left, top, right, bottom = sign.box
    is_whole = min(left, top, frame.width - right, frame.height - bottom) > 2
    return RANKS[sign.verdict], is_whole, bottom - top


def _thumbnail(frame: RawFrame, sign: Sign) -> bytes:
    crop = cropping.cut_around(frame.bgr, sign.box, 0.15)
    return encode_jpeg(cropping.resize(crop, THUMBNAIL_PX), QUALITY)


def _scene(frame: RawFrame, result: FrameResult) -> bytes:
    return encode_jpeg(cropping.shrink(annotate(frame, result), SCENE_PX), QUALITY)


class Summary:
    def __init__(self) -> None:
        self.latencies_ms = array("f")
        self.modes: list[Interval] = []
        self.limits: list[Interval] = []
        self.caps: list[Interval] = []  # The state is "" while the cap equals the limit.
        self.sightings: dict[object, Sighting] = {}
        self.route = Route()
        self.seconds = 0.0
        self.full_groups: set[Group] = set()
        self._counts = Counter[Group]()
        self._scenes = 0
        self._stamp: float | None = None

    def _extend(self, intervals: list[Interval], state: str, reason: str, frame: int) -> bool:
        """Whether a new one began. It keeps the reason that it began with."""
        if intervals:
            intervals[-1].end_s = self.seconds
        if is_new := not intervals or intervals[-1].state != state:
            intervals.append(Interval(state, reason, frame, self.seconds, self.seconds))
        return is_new

    def _see(self, key: object, sign: Sign, frame: RawFrame, result: FrameResult) -> None:
        known, rank, group = self.sightings.get(key), _rank(sign, frame), group_of(sign)
        is_same = known and (sign.label, sign.verdict) == (known.sign.label, known.sign.verdict)
        if known and (rank < known.rank or (rank == known.rank and is_same)):
            return
        if not known or group != group_of(known.sign):
            if self._counts[group] == MOST_SIGNS[group]:
                self.full_groups.add(group)
                return
            self._counts[group] += 1
            self._counts.subtract([group_of(known.sign)] if known else [])
        start = (known.first_frame, known.start_s) if known else (result.frame, self.seconds)
        self.sightings[key] = Sighting(sign, result.source, _thumbnail(frame, sign), rank, *start)

    def add(self, frame: RawFrame, result: FrameResult) -> None:
        # A clock that goes back, as in a looping bag, must not fold the timeline.
        self.seconds += 0 if self._stamp is None else max(0, result.stamp - self._stamp)
        self._stamp = result.stamp
        self.latencies_ms.append(result.latency_ms)
        self.route.add(result, self.seconds)
        condition = f" ({result.limit_condition})" if result.limit_condition else ""
        source = f"from the {result.limit_source}" if result.limit_source else ""
        why = result.limit_reason or source.replace("+", " and the ")
        self._extend(self.limits, limit_text(result) + condition, why, result.frame)
        self._extend(self.caps, format_cap(result), result.speed_cap_reason, result.frame)
        is_new = self._extend(self.modes, result.mode, result.mode_reason, result.frame)
        if is_new and result.mode != "nominal" and self._scenes < MOST_SCENES:
            self.modes[-1].scene, self._scenes = _scene(frame, result), self._scenes + 1
        for index, sign in enumerate(placement.in_upright(result.signs, frame)):
            key = (result.frame, index) if sign.track is None else sign.track
            self._see(key, sign, frame.upright, result)

    def signs(self, group: Group) -> list[Sighting]:
        return [item for item in self.sightings.values() if group_of(item.sign) == group]

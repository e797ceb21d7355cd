"""The schema of a scenario file. Positions are in metres along the route, from its start."""

import re
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

FORMAT_VERSION = 1
MAX_LENGTH_M, MAX_DURATION_S = 100_000, 20_000

Kph = Annotated[int, Meta(ge=1, le=300)]
Distance = Annotated[float, Meta(ge=0, le=MAX_LENGTH_M)]
Length = Annotated[float, Meta(ge=1, le=MAX_LENGTH_M)]
Time = Annotated[float, Meta(ge=0, le=MAX_DURATION_S)]
Duration = Annotated[float, Meta(gt=0, le=MAX_DURATION_S)]
Offset = Annotated[float, Meta(ge=-10_000, le=10_000)]
Speed = Annotated[float, Meta(ge=0, le=300)]

Limit = Kph | Literal["unlimited"]
OptionalLimit = Kph | Literal["unlimited", "unknown"]
RoadType = Literal["town", "rural", "motorway"]
Appearance = Literal["clear", "doubtful", "tampered", "glimpsed", "hidden"]
PlateType = Literal["wet", "times", "other", "vehicles", "distance"]
BlindingFault = Literal["frame_loss", "black_frames", "frozen_frames", "restart"]
FixFault = Literal["fix_loss", "fix_jump", "frozen_fix"]
SpeedFault = Literal["speed_loss", "speed_scale"]
FaultType = Literal[BlindingFault, FixFault, SpeedFault, "reset_limit"]
BLINDING_FAULTS: tuple[FaultType, ...] = get_args(BlindingFault)
FIX_FAULTS: tuple[FaultType, ...] = get_args(FixFault)
SPEED_FAULTS: tuple[FaultType, ...] = get_args(SpeedFault)


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of every mapping in the file. msgspec reports a `ValueError` with the field's path."""

    def check_exclusive(self, *names: str, is_required: bool = False) -> None:
        count = sum(getattr(self, name) is not None for name in names)
        if count > 1 or (is_required and not count):
            quantity = "exactly" if is_required else "at most"
            raise ValueError(f"give {quantity} one of {' and '.join(names)}")


class Section(Record, frozen=True, kw_only=True):
    """A straight part of a generated road, which is one way of the vehicle's map."""

    length_m: Length
    type: RoadType = "rural"
    limit: Limit | None = None  # None: the German default for `type`.
    map_limit: OptionalLimit | None = None  # None: `limit`.
    opposite_limit: Limit | None = None  # The map's for oncoming traffic. None: `map_limit`.
    turn_deg: Annotated[float, Meta(ge=-135, le=135)] = 0  # At a junction; positive is left.


class ParallelRoad(Record, frozen=True, kw_only=True):
    """A mapped road that is not connected to the route."""

    offset_m: Offset  # Positive is left.
    limit: Limit
    type: RoadType = "motorway"


class MapRoute(Record, frozen=True, kw_only=True):
    """A route along the roads of a map file."""

    file: str
    start: tuple[Annotated[float, Meta(ge=-90, le=90)], Annotated[float, Meta(ge=-180, le=180)]]
    nodes: Annotated[list[int], Meta(min_length=2)]
    wrong_ways: dict[int, Kph] = {}  # The vehicle's map has these limits, by way id.
    keep_signs: bool = False  # Whether the vehicle's map keeps the file's signs.


class Sign(Record, frozen=True, kw_only=True):
    at_m: Distance
    label: str
    shown_as: str | None = None  # The label of a forgery.
    appearance: Appearance = "clear"
    plate: PlateType | None = None
    offset_m: Annotated[float, Meta(ge=-10, le=10)] = -4.0  # From the camera; positive is left.
    width_m: Annotated[float, Meta(ge=0.3, le=3)] = 0.6

    @property
    def shown_label(self) -> str:
        return self.shown_as or self.label


class MotionStep(Record, frozen=True, kw_only=True):
    """Drive to `to_m`, in reverse if it is behind the vehicle, or stand for `wait_s`."""

    to_m: Distance | None = None
    speed_kph: Annotated[float, Meta(ge=1, le=300)] | None = None  # None: the true limit.
    wait_s: Duration | None = None

    def __post_init__(self) -> None:
        self.check_exclusive("to_m", "wait_s", is_required=True)
        self.check_exclusive("speed_kph", "wait_s")


class Fault(Record, frozen=True, kw_only=True):
    """Without `length_m` and `duration_s`, it lasts until the end of the drive."""

    type: FaultType
    at_m: Distance | None = None
    at_s: Time | None = None
    length_m: Length | None = None
    duration_s: Duration | None = None
    camera: Annotated[int, Meta(ge=0)] = 0
    offset_m: Offset | None = None  # Of a `fix_jump`; positive is left.
    ahead_m: Offset | None = None  # Of a `fix_jump`, along the road.
    factor: Annotated[float, Meta(ge=-10, le=10)] | None = None  # Of a `speed_scale`.

    def __post_init__(self) -> None:
        self.check_exclusive("at_m", "at_s", is_required=True)
        self.check_exclusive("length_m", "duration_s", is_required=self.type == "restart")
        if (self.type == "fix_jump") != (self.offset_m is not None or self.ahead_m is not None):
            raise ValueError("fix_jump needs offset_m or ahead_m, and no other type takes them")
        if self.camera and (self.type == "restart" or self.type not in BLINDING_FAULTS):
            raise ValueError(f"{self.type} takes no camera")
        if (self.type == "speed_scale") != (self.factor is not None):
            raise ValueError("speed_scale needs factor, and no other type takes it")


class Expectation(Record, frozen=True, kw_only=True):
    """Each field that is set must hold in every frame of the interval."""

    from_m: Distance | None = None
    to_m: Distance | None = None
    from_s: Time | None = None
    to_s: Time | None = None
    limit: OptionalLimit | None = None
    cap: OptionalLimit | None = None
    max_cap: Speed | None = None
    relay: Speed | None = None
    min_relay: Speed | None = None
    max_relay: Speed | None = None
    max_relay_deceleration_m_s2: Annotated[float, Meta(gt=0, le=100)] | None = None
    limit_source: Literal["sign", "rule", "map", "sign+map", "none"] | None = None
    mode: Literal["starting", "nominal", "degraded", "minimal_risk"] | None = None
    # Regular expressions to search for.
    map_reason: str | None = None
    speed_warning: str | None = None

    def __post_init__(self) -> None:
        if not self.get_conditions():
            raise ValueError("an expectation needs a value to check, such as limit or cap")
        for pattern in filter(None, (self.map_reason, self.speed_warning)):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from error

    def get_conditions(self) -> dict[str, Any]:
        names = (name for name in self.__struct_fields__ if not name.startswith(("from_", "to_")))
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class Sensors(Record, frozen=True, kw_only=True):
    fps: Annotated[int, Meta(ge=1, le=60)] = 10
    cameras: Annotated[int, Meta(ge=1, le=8)] = 1
    fixes: bool = True
    speed: bool = True
    fix_error_m: Annotated[float, Meta(ge=0, le=50)] = 1.0  # Standard deviation on each axis.
    speed_error: Annotated[float, Meta(ge=-0.5, le=0.5)] = 0.0  # Relative.


class Scenario(Record, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    description: str = ""
    seed: Annotated[int, Meta(ge=0)] = 0
    road: Annotated[list[Section], Meta(min_length=1)] | None = None
    route: MapRoute | None = None
    map: bool = False  # Whether the vehicle has a map.
    parallel_roads: list[ParallelRoad] = []
    dark: bool = False
    signs: list[Sign] = []
    motion: list[MotionStep] = []
    faults: list[Fault] = []
    sensors: Sensors = Sensors()
    settings: dict[str, Any] = {}  # Keywords of `Pipeline`.
    relay: dict[str, Any] = {}  # Parameters of the relay.
    expect: list[Expectation] = []

    def __post_init__(self) -> None:
        self.check_exclusive("road", "route", is_required=True)
        if self.parallel_roads and not (self.road and self.map):
            raise ValueError("parallel_roads needs road and `map: true`")
        for section in self.road or ():
            if not self.map and (section.map_limit or section.opposite_limit):
                raise ValueError("map_limit and opposite_limit need `map: true`")
        for fault in self.faults:
            if fault.type in FIX_FAULTS and not self.sensors.fixes:
                raise ValueError(f"{fault.type} has no effect while sensors.fixes is false")
            if fault.type in SPEED_FAULTS and not self.sensors.speed:
                raise ValueError(f"{fault.type} has no effect while sensors.speed is false")
            if fault.camera >= self.sensors.cameras:
                raise ValueError(
                    f"a fault has camera={fault.camera}, but sensors.cameras={self.sensors.cameras}"
                )

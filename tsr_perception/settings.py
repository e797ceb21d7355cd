"""The pipeline's settings, declared once for the library, the command line and the node."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, inspect

from tsr_perception.common.errors import InputError

DEFAULT_FPS = 30.0
DEFAULT_TOPIC = "/camera/image_raw"
LONGEST_SIDE_PX = 8192
MOST_CAMERAS = 8
ROTATIONS = (0, 90, 180, 270)
ENGINE_SETTINGS = ("bundle", "precision", "largest_frame")
MODEL_SETTINGS = (*ENGINE_SETTINGS, "engine_cache", "device", "threads", "defence")
EDGE_SETTINGS = ("edge", "certificates", "edge_deadline_s", "link", "link_seed")
# These may change while a pipeline runs.
LIVE_SETTINGS = (
    "region", "search_wait_s", "min_score", "confirm_frames", "near_share", "limit_region",
    "limit_expiry_s", "limit_expiry_m",
)  # fmt: skip

Share = Annotated[float, Meta(ge=0, le=1)]
RegionShares = tuple[Share, Share, Share, Share]
Side = Annotated[int, Meta(ge=64, le=LONGEST_SIDE_PX)]
Declared = TypeVar("Declared", bound=msgspec.Struct)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bundle: Annotated[
        str, Meta(description="folder of the models to use; the shipped bundle if empty")
    ] = ""
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        Meta(description="where the networks run; cuda never falls back to the CPU"),
    ] = "auto"
    precision: Annotated[
        Literal["auto", "fp32", "fp16", "int8"],
        Meta(description="of the networks; auto is fp16 on a GPU, and partly 8-bit on a CPU"),
    ] = "auto"
    largest_frame: Annotated[
        tuple[Side, Side], Meta(description="the width and height that GPU engines are built for")
    ] = (3840, 2160)
    engine_cache: Annotated[
        str, Meta(description="folder of built engines; ~/.cache/sign-guard/engines if empty")
    ] = ""
    threads: Annotated[int, Meta(ge=1, le=256, description="CPU threads for the networks")] = 2
    defence: Annotated[
        Literal["guard", "paper", "none"],
        Meta(description="against tampering; paper is SVD alone, and serves only to compare"),
    ] = "guard"
    min_score: Annotated[
        Share | None,
        Meta(description="report just the signs that score this much; unset, the bundle decides"),
    ] = None
    region: Annotated[
        RegionShares,
        Meta(description="where to look: left, top, right, bottom, as shares of the frame"),
    ] = (0.0, 0.0, 1.0, 1.0)
    search_wait_s: Annotated[
        float,
        Meta(
            ge=0, le=0.2, description="how late a CPU may find a new sign; 0 searches every frame"
        ),
    ] = 0.07
    stills: Annotated[
        bool, Meta(description="the frames are unrelated, so judge each alone, without tracking")
    ] = False
    confirm_frames: Annotated[
        int, Meta(ge=1, le=30, description="frames a sign must be seen in before it is trusted")
    ] = 3
    near_share: Annotated[
        float,
        Meta(
            ge=0.002, le=0.2, description="a sign's size 20 m away, as a share of the frame's width"
        ),
    ] = 0.025
    mode_hold_s: Annotated[
        float, Meta(ge=0.1, le=60, description="seconds that a mode lasts after its cause has gone")
    ] = 1.0
    camera_timeout_s: Annotated[
        float,
        Meta(ge=0.1, le=60, description="a live camera's time without a frame before minimal_risk"),
    ] = 1.0
    camera_start_s: Annotated[
        float, Meta(ge=0.1, le=600, description="the same before the first frame, if it is longer")
    ] = 10.0
    dead_picture_s: Annotated[
        float,
        Meta(ge=0, le=3600, description="the same for frozen or black frames; 0 for never"),
    ] = 2.0
    blank_levels: Annotated[
        int, Meta(ge=0, le=128, description="the range of a covered camera's noise, of 255 levels")
    ] = 16
    optional_cameras: Annotated[
        str,
        Meta(
            description="the cameras whose faults are reported but change no mode, such as 1,2",
            extra={"is_list": True},
        ),
    ] = ""
    country: Annotated[
        str,
        Meta(
            description="whose law gives the limits that no sign shows; only DE is known",
            extra={"false_means": "NO"},
        ),
    ] = "DE"
    limit_region: Annotated[
        RegionShares, Meta(description="where a sign must last be seen to set the limit; as region")
    ] = (0.0, 0.0, 1.0, 1.0)
    limit_expiry_s: Annotated[
        float, Meta(ge=1, le=86_400, description="seconds after its sign that a limit is unknown")
    ] = 300.0
    limit_expiry_m: Annotated[
        float, Meta(ge=10, le=1_000_000, description="the same in metres, while the speed is known")
    ] = 5000.0
    map: Annotated[
        str, Meta(description="a file from `map build`, to check the camera against; none if empty")
    ] = ""
    save_crops: Annotated[
        str, Meta(description="a folder to keep the doubtful signs' pictures in; none if empty")
    ] = ""
    save_crops_mb: Annotated[
        int, Meta(ge=1, le=10_000_000, description="the most that those may take there, in MB")
    ] = 500
    edge: Annotated[
        str,
        Meta(
            description="whom to ask for a second opinion: off, local or HOST:PORT",
            extra={"false_means": "off"},
        ),
    ] = "off"
    certificates: Annotated[
        str, Meta(description="this vehicle's folder from `edge certificates`, for a remote edge")
    ] = ""
    edge_deadline_s: Annotated[
        float, Meta(ge=0.01, le=60, description="seconds after which the edge's reply is dropped")
    ] = 0.5
    link: Annotated[
        str, Meta(description="to simulate: 5g, 4g, 3g, none or a trace file; 5g for a local edge")
    ] = ""
    link_seed: Annotated[int, Meta(ge=0, le=2**31, description="seeds its jitter and loss")] = 0

    def __post_init__(self) -> None:
        for name in ("region", "limit_region"):
            left, top, right, bottom = getattr(self, name)
            if left >= right or top >= bottom:
                raise InputError(f"{name} is empty; give it as left, top, right, bottom")


class Option(NamedTuple):
    name: str
    description: str
    kind: inspect.Type
    default: Any
    # For YAML. `false_means`: the bare word that it reads as false. `is_list`: a list may be given.
    hints: Mapping[str, Any]


def options(declared: type[msgspec.Struct]) -> Iterator[Option]:
    struct = inspect.type_info(declared)
    assert isinstance(struct, inspect.StructType)
    for field in struct.fields:
        assert isinstance(field.type, inspect.Metadata) and field.type.extra_json_schema
        kind = field.type.type
        if isinstance(kind, inspect.UnionType):  # Optional: None means "unset".
            kind = kind.types[0]
        description = field.type.extra_json_schema["description"]
        yield Option(field.name, description, kind, field.default, field.type.extra or {})


def checked(declared: type[Declared], values: Mapping[str, object]) -> Declared:
    try:
        return msgspec.convert(values, declared)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {str(error).replace('`$.', '`')}") from error

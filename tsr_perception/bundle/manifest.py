"""The schema of a bundle's manifest.json."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tsr_perception.bundle.labels import Label
from tsr_perception.settings import Share

FORMAT_VERSION = 3  # The labels of format 2 have no `area` or `plate`; format 1 has no guard too.
MANIFEST_NAME = "manifest.json"


class ModelFile(Struct, frozen=True):
    file: Annotated[str, Meta(pattern=r"^[\w-][\w.-]*$")]  # A bare name, so inside the bundle.
    sha256: str


class Preprocessing(Struct, frozen=True):
    crop_px: Annotated[int, Meta(ge=8, le=512)]
    crop_margin: Share  # Added on each side of a located box, as a share of its size.
    channels: Literal["bgr"] = "bgr"


class Thresholds(Struct, frozen=True):
    presence: Share  # Below this, what was found is no known sign.
    trusted: Share  # Below this, the best label is in doubt.
    stranger: Share  # From this locator confidence on, an unknown sign is still reported.


class Guard(Struct, frozen=True):
    window_px: Annotated[int, Meta(ge=8)]  # The middle of a crop, which the guard's networks see.
    ranks: Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(min_length=1, max_length=16)]
    tamper: Share  # From this score on, a crop is suspect.
    agreement: Share  # The least share of the views that must name the label.
    support: Share  # The least mean probability that the hardened classifier must give it.
    supports: dict[int, Share] = {}  # By class id, in place of `support`.


class Graphs(Struct, frozen=True):
    """One network in each precision."""

    fp32: ModelFile
    fp16: ModelFile
    int8: ModelFile


class ClassifierGraphs(Graphs, frozen=True):
    uint8: ModelFile | None = None  # For CPUs. Without it, they run `fp32`.


class LocatorGraphs(Graphs, frozen=True):
    uint8: ModelFile  # For CPUs. It takes `packed_input`, and TensorRT cannot parse it.
    # For tensor cores. They take the same in FP16. Bundles of formats 1 and 2 have none.
    packed_fp16: ModelFile | None = None
    packed_int8: ModelFile | None = None


class Networks(Struct, frozen=True):
    locator: LocatorGraphs
    classifier: ClassifierGraphs
    hardened: Graphs | None = None
    tamper: Graphs | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    labels: Annotated[list[Label], Meta(min_length=1)]
    preprocessing: Preprocessing
    thresholds: Thresholds
    guard: Guard | None = None
    networks: Networks
    training: dict[str, Any] = {}
    audit: dict[str, Any] | None = None
    scores: dict[str, Any] = {}

    def __post_init__(self) -> None:
        parts = self.guard, self.networks.hardened, self.networks.tamper
        if any(parts) and not all(parts):
            raise ValueError("`guard` and the hardened and tamper networks must come together")
        if self.guard and self.guard.window_px > self.preprocessing.crop_px:
            raise ValueError("window_px is larger than crop_px")

"""The options of `sign-lab simulate`. This module imports no heavy library."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class SimulationConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mode: Annotated[
        Literal["replay", "networks"],
        Meta(description="replay the networks' outputs, or run them on every frame"),
    ] = "replay"
    random: Annotated[
        int, Meta(ge=0, le=10_000_000, description="the number of random scenarios to run")
    ] = 0
    seed: Annotated[
        int, Meta(ge=0, description="of the first random scenario; the others count up from it")
    ] = 0
    length_m: Annotated[
        float, Meta(ge=200, le=50_000, description="the approximate length of a random route")
    ] = 300.0
    no_faults: Annotated[bool, Meta(description="give random scenarios no faults")] = False
    signs_per_label: Annotated[
        int, Meta(ge=1, description="the maximum of real signs per label that --data supplies")
    ] = 32
    timeline: Annotated[bool, Meta(description="print the timeline of passing files too")] = False

"""The configuration of a training run."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

# How `minutes` is divided among the networks that a run trains.
TIME_WEIGHTS = {"locator": 0.2, "classifier": 0.1, "hardened": 0.1, "guard": 0.3, "edge": 0.4}


class Budget(NamedTuple):
    """The length of one stage of training: `seconds` if that is positive, and otherwise `steps`."""

    steps: int
    seconds: float = 0

    def scale(self, fraction: float) -> "Budget":
        return Budget(max(1, round(self.steps * fraction)), self.seconds * fraction)


class TrainConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    seed: Annotated[
        int, Meta(ge=0, le=2**31, description="seeds weights, drawings and batches")
    ] = 0
    locator_steps: Annotated[int, Meta(ge=1, description="batches of 32 windows")] = 28_000
    classifier_steps: Annotated[int, Meta(ge=1, description="batches of 128 crops")] = 22_000
    hardened_steps: Annotated[
        int, Meta(ge=0, description="batches of 128 crops, most attacked; 0 for no guard")
    ] = 17_000
    guard_steps: Annotated[
        int, Meta(ge=1, description="further batches, with the tamper detector and long attacks")
    ] = 7000
    edge_steps: Annotated[
        int, Meta(ge=0, description="such batches for the edge's wider copy; 0 for no edge model")
    ] = 2000
    minutes: Annotated[
        float, Meta(ge=0, le=1e5, description="train for this long in all; 0 to count the steps")
    ] = 0
    effort: Annotated[
        int,
        Meta(ge=0, le=64, description="multiplies batches and attacks; 0 for 1, or 24 on a GPU"),
    ] = 0
    architecture: Annotated[
        Literal["compact", "resnet18", "inception_v4"],
        Meta(description="of the classifier; the last two are timm's, and far slower"),
    ] = "compact"
    drawings: Annotated[int, Meta(ge=100, description="signs to draw")] = 60_000
    fine_tune: Annotated[
        bool, Meta(description="start from the weights of --bundle, not from random ones")
    ] = False

    def divide_budget(self, networks: Collection[str]) -> dict[str, Budget]:
        """Return the budget of each of `networks`, which are keys of TIME_WEIGHTS."""
        total_weight = sum(TIME_WEIGHTS[name] for name in networks)
        return {
            name: Budget(
                getattr(self, f"{name}_steps"),
                60 * self.minutes * TIME_WEIGHTS[name] / total_weight,
            )
            for name in networks
        }


QUICK = {
    "locator_steps": 2000, "classifier_steps": 600, "hardened_steps": 500, "guard_steps": 150,
    "edge_steps": 30, "drawings": 2000,
}  # fmt: skip
EXTENDING = {"classifier_steps": 1300, "guard_steps": 1500, "edge_steps": 400, "drawings": 6000}
QUICKLY_EXTENDING = {
    "classifier_steps": 300,
    "guard_steps": 350,
    "edge_steps": 60,
    "drawings": 2000,
}


class RetrainConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    extend: Annotated[
        bool, Meta(description="add the data's classes and cameras to --bundle, keeping its own")
    ] = False
    quick: Annotated[
        bool, Meta(description="a trial of a few minutes: fewer steps, except where you set them")
    ] = False
    target: Annotated[
        float, Meta(gt=0, le=1, description="the accuracy on --trusted that ends the search")
    ] = 0.97
    least: Annotated[
        float, Meta(ge=0, le=1, description="a bundle that is less accurate has failed")
    ] = 0.5

    @property
    def steps(self) -> dict[str, int]:
        """The defaults that differ from those of `train`."""
        if self.extend:
            return QUICKLY_EXTENDING if self.quick else EXTENDING
        return QUICK if self.quick else {}


class HardwareConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        Meta(description="where to train; cuda never falls back to the CPU"),
    ] = "auto"
    threads: Annotated[int, Meta(ge=0, le=1024, description="CPU threads; 0 for all cores")] = 0

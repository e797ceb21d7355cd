"""The configuration of a poison, and of the poisoning paper's experiments."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

Kind = Literal[
    "error-minimizing", "sample-wise", "blocks", "smooth", "one-pixel", "autoregressive", "blur",
    "backdoor",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)
Architecture = Annotated[
    Literal["compact", "resnet18"], Meta(description="the network; the paper's is resnet18")
]
Seed = Annotated[int, Meta(ge=0, le=2**31, description="seeds every random choice")]


class PoisonConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: Annotated[
        Kind, Meta(description="error-minimizing is class-wise; sample-wise is its other form")
    ] = "error-minimizing"
    epsilon: Annotated[
        int, Meta(ge=1, le=64, description="of 255, for the kinds that add noise")
    ] = 16
    share: Annotated[
        float, Meta(gt=0, le=1, description="of the images; for a backdoor, of its class")
    ] = 1.0
    target: Annotated[
        str, Meta(description="the class that a backdoor leads to; the largest if empty")
    ] = ""
    architecture: Architecture = "compact"
    seed: Seed = 0


class ExperimentConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    architecture: Architecture = "compact"
    epochs: Annotated[int, Meta(ge=1, description="of each training; the paper's is 20")] = 5
    batch: Annotated[int, Meta(ge=2, le=65536, description="images a step")] = 128
    target: Annotated[
        float, Meta(gt=0, le=1, description="the accuracy at which Algorithm 1 stops")
    ] = 0.98
    seed: Seed = 42

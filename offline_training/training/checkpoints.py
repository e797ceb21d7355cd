"""Saves and restores checkpoints, in safetensors so that nothing is unpickled."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from offline_training.training import distributed
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import atomic_output


def save(
    path: Path, step: int, progress: float, module: nn.Module, optimisers: Sequence[Optimizer]
) -> None:
    position = {"step": torch.tensor(step), "progress": torch.tensor(progress, dtype=torch.float64)}
    tensors = position | module.state_dict()
    for index, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{parameter}/{key}": value for key, value in state.items()}
    with atomic_output(path) as draft:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, draft)


def restore(path: Path, module: nn.Module, optimisers: Sequence[Optimizer]) -> tuple[int, float]:
    """Return the number of completed steps, and the progress from 0 to 1."""
    content = distributed.broadcast_bytes(
        path.read_bytes() if distributed.is_primary() and path.exists() else b""
    )
    if not content:
        return 0, 0.0
    try:
        tensors = load(content)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged; delete it to train that network again") from error
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})
    for index, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            if name.startswith(f"{index}/"):
                _, parameter, key = name.split("/")
                state.setdefault(int(parameter), {})[key] = tensor
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        # Fused optimisers take for granted that their state lies in memory as its weight does.
        for weight, kept in optimiser.state.items():
            for key, tensor in kept.items():
                if tensor.shape == weight.shape:
                    kept[key] = torch.empty_like(weight).copy_(tensor)
    return int(tensors["step"]), float(tensors["progress"])

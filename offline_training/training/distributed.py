"""Data-parallel training under `torchrun`. A lone process has a world size of one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_primary() -> bool:
    """Only the primary reads and writes checkpoints, so the machines need no shared disk."""
    return rank() == 0


def broadcast(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if world_size() > 1 else ():
        copy = tensor.detach().contiguous()
        distributed.broadcast(copy, 0)
        tensor.detach().copy_(copy)


def broadcast_bytes(content: bytes) -> bytes:
    """The primary's `content`, in every process."""
    length = torch.tensor(len(content))
    broadcast([length])
    octets = np.zeros(int(length), np.uint8)
    if is_primary():
        octets[:] = np.frombuffer(content, np.uint8)
    broadcast([torch.from_numpy(octets)])
    return octets.tobytes()


def average_gradients(weights: Iterable[Tensor]) -> None:
    """In place of DistributedDataParallel, whose hooks would also fire in the training attacks."""
    if world_size() > 1:
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        total = parameters_to_vector(gradient.contiguous() for gradient in gradients) / world_size()
        distributed.all_reduce(total)
        parts = torch.split(total, [gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view(gradient.shape))

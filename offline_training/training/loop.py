"""One seeded, resumable training loop for every network."""

import math
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from offline_training.data.synthesis.patches import Rng
from offline_training.models.devices import (
    Forward,
    autocast,
    capture_graph,
    flush_denormals,
    one_blas_thread,
)
from offline_training.training import checkpoints, distributed
from offline_training.training.batches import open_batches
from offline_training.training.config import Budget
from offline_training.training.muon import Muon
from tsr_perception.common.arrays import Array
from tsr_perception.common.progress import progress_bar

CHECKPOINT_EVERY_S = 60
AVERAGE_EVERY_STEPS = 8  # The loss is read as often, which makes the host wait for a GPU.
AVERAGED_FRACTION = 0.02  # The weight average's horizon, as a fraction of the steps so far.
WARM_UP_FRACTION = 0.02
FINE_TUNE_LR_SCALE = 0.35
GPU_EFFORT = 24


@dataclass(frozen=True)
class Step:
    model: nn.Module
    network: Forward  # The model, in the fastest precision.
    progress: Tensor  # From 0 to 1.
    effort: int  # The number of unit batches in this step's batch.

    def infer(self, images: Tensor) -> Tensor:
        """Return the outputs in eval mode, so that attack queries do not change the batch norms."""
        self.model.eval()
        outputs = self.network(images)
        self.model.train()
        return outputs


class Task(Protocol):
    loading_share: float  # The fraction of the cores that make batches, where there is no GPU.
    max_effort: int  # Larger batches would not help this network.

    def batch(self, rng: Rng) -> tuple[Array, ...]:
        """Return a unit batch: images (n x height x width x 3, uint8), then `loss`'s targets."""

    def loss(self, step: Step, images: Tensor, *targets: Tensor) -> Tensor:
        """Return the loss of `images`, which are n x 3 x height x width in [0, 1].

        A GPU records this once, as a CUDA graph. So its shapes must be static, and it must neither
        read a value on the host, nor draw random numbers there, nor copy data from there.
        """


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int
    device: torch.device
    threads: int
    effort: int = 0  # 0 chooses by the device.


def _create_optimisers(
    model: nn.Module, trained: nn.Module | None, fine_tune_scale: float
) -> list[torch.optim.Optimizer]:
    """Return Muon for the inner convolutions, where it needs far fewer steps, and AdamW for others.

    Each learning rate is a tensor on the device, so that a captured step follows the schedule.
    """
    fine_tuned = set(trained.parameters() if trained else ())
    groups: dict[tuple[bool, float], list[Tensor]] = defaultdict(list)
    for name, weight in model.named_parameters():
        is_filter = weight.ndim == 4 and "body." in name and weight.shape[1] > 3
        if weight.requires_grad:
            groups[is_filter, fine_tune_scale if weight in fine_tuned else 1].append(weight)
    optimisers: list[torch.optim.Optimizer] = []
    for (is_filter, lr_scale), weights in sorted(groups.items(), reverse=True):
        group = {"params": weights, "peak_lr": (0.02 if is_filter else 0.002) * lr_scale}
        lr, is_on_gpu = weights[0].new_zeros(()), weights[0].is_cuda
        optimisers.append(
            Muon([group], lr, weight_decay=0.03)
            if is_filter
            else torch.optim.AdamW([group], lr, weight_decay=0.02, fused=True, capturable=is_on_gpu)
        )
    return optimisers


def _update_average(
    averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor | int
) -> None:
    decay = 1 - 1 / max(1.0, AVERAGED_FRACTION * float(count))
    get_ema_multi_avg_fn(decay)(averages, values, count)  # type: ignore[no-untyped-call]


def _minimise(loss: Tensor, model: nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> None:
    model.zero_grad()
    torch.autograd.backward(loss)
    distributed.average_gradients(model.parameters())
    for weight in model.parameters():
        if weight.grad is not None:  # One overflow in bfloat16 must not ruin a long run.
            weight.grad.nan_to_num_(0, 0, 0)
    for optimiser in optimisers:
        optimiser.step()


class _Schedule:
    """Counts a run's steps, and its progress from 0 to 1: by the time if the budget has any."""

    def __init__(self, budget: Budget, step: int, progress: float) -> None:
        self.step, self.progress, self._seconds = step, progress, budget.seconds
        self._total_steps = math.ceil(budget.steps / distributed.world_size())
        self._started_at = time.monotonic() - progress * budget.seconds

    def advance(self) -> float:
        """Start the next step, and return its learning rate as a fraction of the peak."""
        remaining, self.step = 1 - self.progress, self.step + 1
        if self._seconds:
            elapsed_s = torch.tensor(time.monotonic() - self._started_at, dtype=torch.float64)
            distributed.broadcast([elapsed_s])  # All processes must stop at the same step.
            self.progress = min(1.0, float(elapsed_s) / self._seconds)
        else:
            self.progress = self.step / self._total_steps
        return min(self.progress / WARM_UP_FRACTION, remaining / (1 - WARM_UP_FRACTION))


@flush_denormals()
@one_blas_thread()
def fit(
    name: str,
    model: nn.Module,
    task: Task,
    budget: Budget,
    run: Run,
    trained: nn.Module | None = None,
    fine_tune_scale: float = FINE_TUNE_LR_SCALE,
) -> None:
    """Train `model` in place, leaving it on the CPU with its averaged weights.

    `trained` is the part of it that only needs fine-tuning, if any. Processes divide the steps.
    """
    placement: dict[str, Any] = {"device": run.device, "memory_format": torch.channels_last}
    model.to(**placement).train()
    average = AveragedModel(model, multi_avg_fn=_update_average, use_buffers=True)
    optimisers = _create_optimisers(model, trained, fine_tune_scale)
    path = run.folder / f"{name}.safetensors"
    state = nn.ModuleDict({"model": model, "average": average})
    first_step, first_progress = checkpoints.restore(path, state, optimisers)
    if first_progress < 1:
        print(f"training {name}, from step {first_step}", file=sys.stderr)
        is_on_gpu = torch.backends.cudnn.benchmark = run.device.type == "cuda"
        workers = run.threads - 1 if is_on_gpu else int(run.threads * task.loading_share)
        torch.set_num_threads(max(1, run.threads - workers))
        cv2.setNumThreads(0)  # The images are too small to divide among threads.
        effort = min(run.effort or (GPU_EFFORT if is_on_gpu else 1), task.max_effort)
        progress, mean_loss = torch.zeros(2, device=run.device)
        context = Step(model, autocast(model, run.device), progress, effort)
        seed = run.seed + zlib.crc32(name.encode())
        batches = open_batches(task.batch, seed, first_step, effort, workers, run.device)

        def train_step() -> None:
            images, *targets = batches.sample()
            loss = task.loss(context, images.permute(0, 3, 1, 2) / 255, *targets)
            _minimise(loss, model, optimisers)
            mean_loss.lerp_(loss.detach(), 0.05)

        with closing(batches), progress_bar(None, total=100, unit="%", mininterval=1) as bar:
            # Averaging gradients across processes is left out of graphs.
            is_captured = is_on_gpu and distributed.world_size() == 1
            run_step = capture_graph(train_step) if is_captured else train_step
            schedule = _Schedule(budget, first_step, first_progress)
            saved_at = started_at = time.monotonic()
            while schedule.progress < 1:
                batches.prepare()
                rate = schedule.advance()
                step, is_last = schedule.step, schedule.progress >= 1
                torch.manual_seed(
                    ((seed << 24) + step) * distributed.world_size() + distributed.rank()
                )
                progress.fill_(schedule.progress)
                for (group,) in (optimiser.param_groups for optimiser in optimisers):
                    group["lr"].fill_(rate * group["peak_lr"])
                run_step()
                if step % AVERAGE_EVERY_STEPS == 0 or is_last:
                    average.update_parameters(model)
                    bar.set_postfix(loss=f"{mean_loss:.4f}", refresh=False)
                    bar.update(int(100 * schedule.progress) - bar.n)
                is_due = is_last or time.monotonic() - saved_at > CHECKPOINT_EVERY_S
                if is_due and distributed.is_primary():
                    checkpoints.save(path, step, schedule.progress, state, optimisers)
                    saved_at = time.monotonic()
        print(
            f"trained {name}: {step - first_step} steps at effort {effort} in "
            f"{time.monotonic() - started_at:.0f} s, loss {mean_loss:.4f}",
            file=sys.stderr,
        )
    model.zero_grad()
    model.load_state_dict(average.module.state_dict())
    model.cpu().eval()
    distributed.broadcast(model.buffers())  # Each process has its own batches' statistics.

"""The Muon optimiser (Jordan et al., 2024), for convolutions.

Those of torch and timm work only in bfloat16. On a CPU without it, timm's is ten times slower.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def _orthogonalise(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    matrix = matrix.bfloat16() if matrix.is_cuda else matrix
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], lr: Tensor, weight_decay: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        decay = 1 - group["lr"] * group["weight_decay"]
        for weight in group["params"]:
            if "momentum" not in (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonalise(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            weight.mul_(decay).addcmul_(update.view(weight.shape), group["lr"], value=-1)

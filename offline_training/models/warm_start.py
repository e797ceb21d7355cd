"""Loads a bundle's ONNX weights back into torch networks, for fine-tuning."""

from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from offline_training.models.guard_networks import TamperDetector
from tsr_perception.common.errors import InputError

FILTER_NORM = 1.5  # About where training leaves a filter whose scale a batch norm takes out.
NEW_CLASS_HANDICAP = 2.0  # In logits.


def _module_name(node: onnx.NodeProto) -> str:
    """`/body/body.1/conv/Conv` was `body.1.conv`."""
    name = ""
    for scope in node.name.split("/")[1:-1]:
        name = scope if scope.startswith(name) else f"{name}.{scope}"
    return name


def _read_weights(model: bytes) -> dict[str, list[Tensor]]:
    """Each layer's weight and bias, with any batch norm folded in."""
    graph = onnx.load_from_string(model).graph
    tensors = {
        item.name.removesuffix(".stored"): torch.tensor(numpy_helper.to_array(item)).float()
        for item in graph.initializer
    }
    layers = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    weights = {_module_name(x) or x.name: [tensors[name] for name in x.input[1:]] for x in layers}
    if "/Conv" in weights:  # The locator's stem takes rows of roots of bytes.
        rows, bias = weights["/Conv"]
        filters = torch.unflatten(rows[:, 0], 2, (-1, 3)).permute(0, 3, 1, 2) * 255**0.5
        weights["stem"] = [filters, bias + 0.5 * filters.sum((1, 2, 3))]
    if "oddness" in weights:  # The export folds the doubling after it in.
        weights["oddness"] = [part / 2 for part in weights["oddness"]]
        weights["place"] = [tensors["place"]]
    return weights


def read_guard_width(hardened: bytes) -> int:
    """Return the `width` of the HardenedClassifier in the ONNX graph `hardened`."""
    filters = next(x for x in onnx.load_from_string(hardened).graph.initializer if len(x.dims) == 4)
    return int(filters.dims[0]) // 32


def _for_labels(parts: list[Tensor], old: Sequence[str], new: Sequence[str]) -> list[Tensor]:
    """A new class starts as the mean of all, so that it takes nothing from those that are known."""
    weight, bias = (torch.cat([part, part.mean(0, keepdim=True)]) for part in parts)
    bias[-1] -= NEW_CLASS_HANDICAP
    rows = [*(old.index(label) if label in old else -1 for label in new), len(old)]
    return [weight[rows], bias[rows]]


def _unfold(norm: nn.BatchNorm2d, scale: Tensor, shift: Tensor) -> None:
    """Makes `norm` scale and shift by just these, with the statistics of the next batch."""

    def settle(_: nn.Module, inputs: tuple[Any, ...]) -> None:
        assert norm.running_var is not None and norm.running_mean is not None
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_var.copy_(variance)
        norm.running_mean.copy_(mean)
        norm.weight.copy_(scale * (variance + norm.eps).sqrt())
        norm.bias.copy_(shift + scale * mean)
        hook.remove()

    hook = norm.register_forward_pre_hook(settle)


@torch.no_grad()
def warm_start(
    network: nn.Module, model: bytes, sample: Tensor, old: Sequence[str], new: Sequence[str]
) -> None:
    """`sample`: a typical batch. `old` and `new`: the labels of `model` and of `network`."""
    weights = _read_weights(model)
    layers = [(x, m) for x, m in network.named_modules() if isinstance(m, nn.Conv2d | nn.Linear)]
    norms = (module for module in network.modules() if isinstance(module, nn.BatchNorm2d))
    for name, layer in layers:
        parts = weights.get(name, [])
        if parts and isinstance(layer, nn.Linear):
            parts = _for_labels(parts, old, new)
        if len(parts) != 2 or parts[0].shape != layer.weight.shape:
            raise InputError("--bundle has another architecture; train without --fine-tune")
        weight, bias = parts
        if layer.bias is None:
            scale = weight.flatten(1).norm(dim=1) / FILTER_NORM + 1e-8
            weight = weight / scale.view(-1, 1, 1, 1)
            _unfold(next(norms), scale, bias)
        else:
            layer.bias.copy_(bias)
        layer.weight.copy_(weight)
    if isinstance(network, TamperDetector):
        network.place.copy_(weights["place"][0])
    network.eval()(sample)

"""Runs a bundle's ONNX graphs on torch, since an attacker needs their gradients."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from offline_training.models.devices import Forward, autocast
from tsr_perception.common.errors import InputError

Place = str | torch.device


def _slice(x: Tensor, *bounds: Tensor) -> Tensor:
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(*(bound.tolist() for bound in bounds), strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, **how: Any) -> Tensor:
    x = x.contiguous(memory_format=torch.channels_last)
    geometry = how["strides"], how["pads"][:2], how["dilations"], how["group"]
    return functional.conv2d(x, weight, bias, *geometry)


def _window(how: dict[str, Any]) -> tuple[Any, Any, Any]:
    return how["kernel_shape"], how["strides"], how["pads"][:2]


# The operators as `sign-lab train` uses them, not as far as ONNX allows.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "AveragePool": lambda x, **how: functional.avg_pool2d(x, *_window(how), False, False),
    "Cast": lambda x, **_: x.float(),
    "Clip": lambda x, low, high: x.clamp(low.item(), high.item()),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": torch.div,
    "Exp": torch.exp,
    "Flatten": lambda x, axis: x.flatten(axis),
    "Gemm": lambda x, weight, bias, **_: functional.linear(x, weight, bias),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "Log": torch.log,
    "MaxPool": lambda x, **how: functional.max_pool2d(x, *_window(how)),
    "Mul": torch.mul,
    "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes, bool(keepdims)),
    "Relu": torch.relu,
    "Resize": lambda x, by, **_: functional.interpolate(x, None, by[2:].tolist(), "bilinear"),
    "Sigmoid": torch.sigmoid,
    "SiLU": functional.silu,
    "Slice": _slice,
    "Sub": torch.sub,
}


def _fuse_silu(makers: dict[str, onnx.NodeProto]) -> None:
    """ONNX spells it as two operators, whose gradient takes five passes over the memory."""
    for node in makers.values():
        gate = makers.get(node.input[-1]) if node.op_type == "Mul" else None
        if gate and gate.op_type == "Sigmoid" and gate.input[0] == node.input[0]:
            node.op_type = "SiLU"
            del node.input[1]


def differentiable(
    model: bytes, device: torch.device, source: str = "", sink: str = "", home: Place = "cpu"
) -> Forward:
    """A graph, or its part between two named tensors. Its output goes to `home`."""
    graph = onnx.load_from_string(model).graph
    source, sink = source or graph.input[0].name, sink or graph.output[0].name
    makers = {node.output[0]: node for node in graph.node}
    _fuse_silu(makers)
    needed = {sink}
    steps: list[tuple[Callable[..., Tensor], list[str], dict[str, Any], str]] = []
    for name, node in reversed(makers.items()):
        if name in needed and name != source:
            if node.op_type not in OPERATORS:
                raise InputError(f"cannot attack a network with {node.op_type}; train it here")
            how = {item.name: helper.get_attribute_value(item) for item in node.attribute}
            steps.insert(0, (OPERATORS[node.op_type], list(filter(None, node.input)), how, name))
            needed.update(node.input)
    weights = {item.name: torch.tensor(numpy_helper.to_array(item)) for item in graph.initializer}
    for operator, inputs, how, name in steps:
        if all(item in weights for item in inputs):
            weights[name] = operator(*(weights[item] for item in inputs), **how)
    steps = [step for step in steps if step[3] not in weights]
    for name, weight in weights.items():
        # Limits and indices stay on the host, since reading one back makes a GPU wait.
        if weight.ndim and weight.is_floating_point():
            weights[name] = weight.to(device)
        if weight.ndim == 4:
            weights[name] = weights[name].contiguous(memory_format=torch.channels_last)

    def run(inputs: Tensor) -> Tensor:
        values = {**weights, source: inputs.to(device)}
        for operator, names, how, name in steps:
            values[name] = operator(*(values[item] for item in names), **how)
        return values[sink].to(home)

    return autocast(run, device)

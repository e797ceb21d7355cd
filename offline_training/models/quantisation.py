"""FP16 conversion and INT8 quantisation. TensorRT 11 takes precision from the file alone."""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.onnx_model import OnnxModel

from tsr_perception.common.arrays import Array

FLOAT16, FLOAT32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
# Box coordinates and a dark crop's contrast need more than FP16's eleven bits.
HALF_SCOPES = ("/body", "/head")
# The locator's front, which touches the most memory: its values are whole bytes and their roots.
HALF_FRONT = ("/Cast", "/Reshape", "/Unsqueeze", "/Sqrt", "/Conv", "/Conv_1")
PACKED_FRONT = ("/Cast", "/Conv", "/Conv_1")
LARGE_WEIGHTS = 30_000


def _serialised(model: onnx.ModelProto) -> bytes:
    """Without the tools' private operator sets, which TensorRT's parser would list as unknown."""
    standard = [entry for entry in model.opset_import if not entry.domain]
    del model.opset_import[:], model.graph.value_info[:]
    model.opset_import.extend(standard)
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def _simplified(model: bytes, path: Path) -> onnx.ModelProto:
    """With constants folded, so that each convolution's weights are plain weights to TensorRT."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return onnx.load(path)


def _halved(
    model: onnx.ModelProto, front: tuple[str, ...], scopes: tuple[str, ...]
) -> onnx.ModelProto:
    """ONNX Runtime's converter will not do: it also rounds between the nodes that it spares."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    halves: set[str] = set()
    casts: dict[str, onnx.NodeProto] = {}

    def cast(name: str, to: int) -> str:
        casts[name] = helper.make_node("Cast", [name], [f"{name}.cast"], f"{name}.Cast", to=to)
        return f"{name}.cast"

    for node in graph.node:
        in_half = node.name.startswith(scopes) or node.name in front
        values = node.input[:1] if node.op_type in ("Reshape", "Unsqueeze") else node.input
        for index, name in enumerate([] if node.op_type in ("Cast", "Shape") else values):
            if in_half and name in weights:
                rounded = numpy_helper.to_array(weights[name]).astype(np.float16)
                weights[name].CopyFrom(numpy_helper.from_array(rounded, name))
            elif in_half != (name in halves):
                node.input[index] = cast(name, FLOAT16 if in_half else FLOAT32)
        if in_half:
            halves.update(node.output)
            if node.op_type == "Cast":
                node.attribute[0].i = FLOAT16
            if node.output[0] == graph.output[0].name:
                node.output[0] += ".half"
                cast(node.output[0], FLOAT32)
                casts[node.output[0]].output[0] = graph.output[0].name
    graph.node.extend(casts.values())
    return model


def _stored_in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Computing in FP32 all the same. This keeps the shipped bundle within its size."""
    for tensor in model.graph.initializer:
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype == np.float32 and weights.size >= LARGE_WEIGHTS:
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}.stored"))
            cast = helper.make_node("Cast", [tensor.name], [name], f"{name}.Cast", to=FLOAT32)
            model.graph.node.append(cast)
    return model


class _Samples:
    def __init__(self, name: str, batches: Iterable[Array]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def _quantised(
    model: onnx.ModelProto,
    batches: Iterable[Array],
    path: Path,
    options: dict[str, Any],
    **how: Any,
) -> onnx.ModelProto:
    logging.disable(logging.WARNING)  # The quantiser advises a step that `_simplified` has done.
    try:
        quantization.quantize_static(
            model,
            path,
            _Samples(model.graph.input[0].name, batches),
            per_channel=True,
            weight_type=quantization.QuantType.QInt8,
            # The mean of each batch's peak, so that one outlier does not coarsen every step.
            extra_options={"CalibMovingAverage": True, **options},
            **how,
        )
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(path)


def _for_tensorrt(model: onnx.ModelProto, batches: Iterable[Array], path: Path) -> onnx.ModelProto:
    """Symmetric Q/DQ on the inner convolutions' inputs and weights only."""
    convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
    options = {
        "ActivationSymmetric": True,
        "WeightSymmetric": True,
        "QuantizeBias": False,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
    }
    return _quantised(
        model,
        batches,
        path,
        options,
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=["Conv"],
        nodes_to_quantize=[name for name in convolutions if name.startswith("/body")][1:],
        activation_type=quantization.QuantType.QInt8,
    )


def _unshare_biases(graph: onnx.GraphProto) -> None:
    """The two passes have different scales, but the quantiser would scale a shared bias once."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Conv":
            bias, node.input[2] = weights[node.input[2]], f"{node.name}.bias"
            graph.initializer.append(numpy_helper.from_array(bias, node.input[2]))
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)


def _take_bytes_as_they_are(graph: onnx.GraphProto) -> None:
    """Drops the input's round trip through floats."""
    cast = next(node for node in graph.node if node.name == "/Cast")
    rounding = next(node for node in graph.node if cast.output[0] in node.input)
    for node in graph.node:
        if rounding.output[0] in node.input:
            node.input[0] = cast.input[0]
    graph.node.remove(cast)
    graph.node.remove(rounding)


def _for_cpus(
    model: onnx.ModelProto, batches: Iterable[Array], path: Path, names: list[str], **options: Any
) -> onnx.ModelProto:
    """The named nodes on ONNX Runtime's integer kernels."""
    return _quantised(
        model,
        batches,
        path,
        options,
        quant_format=quantization.QuantFormat.QOperator,
        nodes_to_quantize=names,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # Weights of 7 bits cannot overflow on CPUs without VNNI.
    )


def classifier_in_uint8(classifier: bytes, calibration: Iterable[Array]) -> bytes:
    """From its second convolution up to its head. On three channels, floats are faster."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "model.onnx")
        model = onnx.load_from_string(_serialised(_simplified(classifier, scratch)))
        body = [node for node in model.graph.node if node.name.startswith("/body")]
        second = [at for at, node in enumerate(body) if node.op_type == "Conv"][1]
        model = _for_cpus(model, calibration, scratch, [node.name for node in body[second:]])
    _stored_in_half(model)
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)
    return bytes(model.SerializeToString())


def locator_in_uint8(packed_locator: bytes, calibration: Iterable[Array]) -> bytes:
    """From its input up to its head."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "model.onnx")
        model = onnx.load_from_string(_serialised(_simplified(packed_locator, scratch)))
        _unshare_biases(model.graph)
        names = [x.name for x in model.graph.node if x.name.startswith(("/Conv", "/body"))]
        whole_bytes = [{"scale": np.array(1, np.float32), "zero_point": np.array(0, np.uint8)}]
        overrides = {"/Cast_output_0": whole_bytes}
        model = _for_cpus(model, calibration, scratch, names, TensorQuantOverrides=overrides)
    _take_bytes_as_they_are(model.graph)
    return bytes(model.SerializeToString())


def convert_precisions(model: bytes, calibration: Iterable[Array]) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "model.onnx")
        exact = _serialised(_simplified(model, scratch))
        return {
            "fp32": _serialised(_stored_in_half(onnx.load_from_string(exact))),
            "fp16": _serialised(_halved(onnx.load_from_string(exact), HALF_FRONT, HALF_SCOPES)),
            "int8": _serialised(_for_tensorrt(onnx.load_from_string(exact), calibration, scratch)),
        }


def for_tensor_cores(packed_locator: bytes, calibration: Iterable[Array]) -> dict[str, bytes]:
    """These take FP16, and in both the layer at full resolution is FP16."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "model.onnx")
        exact = _serialised(_simplified(packed_locator, scratch))
        quantised = _for_tensorrt(onnx.load_from_string(exact), calibration, scratch)
    models = {
        "packed_fp16": _halved(onnx.load_from_string(exact), PACKED_FRONT, HALF_SCOPES),
        "packed_int8": _halved(quantised, PACKED_FRONT, ()),
    }
    for model in models.values():
        model.graph.input[0].type.tensor_type.elem_type = FLOAT16
    return {name: _serialised(model) for name, model in models.items()}

"""Real engines, built by whichever TensorRT is installed. TensorRT-RTX needs no GPU for it."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from trt_engines import builder, library
from trt_engines.cache import EngineCache
from trt_engines.library import EngineError
from tsr_perception import Settings
from tsr_perception.backends.engines import engine_specs
from tsr_perception.bundle.storage import load_bundle

# From the list of supported operators that the parser publishes for TensorRT 10.0 and later.
PARSED_BY_10_3 = {
    "Abs", "Add", "And", "Cast", "Clip", "Concat", "Conv", "DepthToSpace", "DequantizeLinear",
    "Div", "Exp", "Flatten", "Gather", "Gemm", "GreaterOrEqual", "LessOrEqual", "Max", "MaxPool",
    "Mul", "QuantizeLinear", "Range", "ReduceMean", "Relu", "Reshape", "Shape", "Sigmoid", "Slice",
    "Split", "Sqrt", "Squeeze", "Sub", "TopK", "Transpose", "Unsqueeze", "Less", "Log", "Where",
}  # fmt: skip


def quietly(done, total):
    pass


@pytest.fixture
def spec(missing):
    if not any(map(find_spec, library.MODULES)):
        missing("needs TensorRT, or the `rtx` extra")
    return engine_specs(load_bundle(), Settings())[1]


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_the_command_builds_one_engine_a_network(spec, cli, tmp_path, precision, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    code, out, err = cli("engines", "build", "--out", tmp_path, "--precision", precision)
    paths = [Path(line) for line in out.splitlines()]
    assert code == 0
    assert sorted(paths) == sorted(tmp_path.glob("*.engine"))
    assert [path.name.removeprefix("packed_").split("-")[:2] for path in paths] == [
        [name, precision] for name in load_bundle().models
    ]
    assert all(path.stat().st_size > 100_000 for path in paths[:3])
    assert paths[3].stat().st_size > 50_000  # The tamper detector is tiny.
    assert "100%" in err
    assert (
        "building the"
        not in cli("engines", "build", "--out", tmp_path, "--precision", precision)[2]
    )


def test_a_damaged_or_renamed_engine_is_never_read(spec, tmp_path):
    cache, other = EngineCache(tmp_path, "one GPU"), EngineCache(tmp_path, "another GPU")
    engine, path = cache.build(spec, quietly), cache.path(spec)
    assert cache.read(spec) == engine
    for source in tmp_path.glob(f"{path.name}*"):
        Path(str(source).replace(path.name, other.path(spec).name)).write_bytes(source.read_bytes())
    assert other.read(spec) is None
    for damaged in (engine[:-1], engine[:99] + bytes([engine[99] ^ 1]) + engine[100:], b""):
        path.write_bytes(damaged)
        assert cache.read(spec) is None


def test_the_key_covers_all_that_an_engine_depends_on(spec, tmp_path, monkeypatch):
    cache = EngineCache(tmp_path, "one GPU")
    changes = [
        {},
        {"model": spec.model + b" "},
        {"precision": "int8"},
        {"profile": spec.profile._replace(largest=(65, 3, 48, 48))},
    ]
    paths = {cache.path(replace(spec, **change)) for change in changes}
    paths.add(EngineCache(tmp_path, "another GPU").path(spec))
    monkeypatch.setattr(library, "version", lambda: "TensorRT 99")
    paths.add(EngineCache(tmp_path, "one GPU").path(spec))
    assert len(paths) == 6


def test_timings_pass_from_one_build_to_the_next(spec, tmp_path, monkeypatch):
    monkeypatch.setattr(
        builder, "build", lambda _, timings, __: (b"from " + timings, timings + b"t")
    )
    cache = EngineCache(tmp_path, "one GPU")
    assert [cache.build(spec, quietly) for _ in range(3)] == [b"from ", b"from t", b"from tt"]


def test_a_failed_build_leaves_nothing(spec, tmp_path):
    with pytest.raises(EngineError, match="cannot parse the classifier"):
        EngineCache(tmp_path, "one GPU").build(replace(spec, model=b"not ONNX"), quietly)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("network", ["locator", "classifier", "hardened", "tamper"])
def test_the_shipped_graphs_suit_tensorrt_10_3(network):
    onnx = pytest.importorskip("onnx")
    graphs = load_bundle().models[network]
    for name in graphs.keys() - {"uint8"}:
        model, kind = onnx.load_from_string(graphs[name]), name.removeprefix("packed_")
        weights = {item.name: onnx.numpy_helper.to_array(item) for item in model.graph.initializer}
        assert [(entry.domain, entry.version <= 20) for entry in model.opset_import] == [("", True)]
        assert {node.op_type for node in model.graph.node} <= PARSED_BY_10_3
        filters = [w for name, w in weights.items() if w.ndim == 4 and "stored" not in name]
        largest = max((w for w in filters if w.shape[2] == 3), key=np.size)
        assert largest.dtype == {"fp32": np.float32, "fp16": np.float16, "int8": np.int8}[kind]
        for node in model.graph.node:
            if node.op_type.endswith("uantizeLinear"):
                zero_point = weights[node.input[2]]
                assert zero_point.dtype == np.int8
                assert not zero_point.any()


@pytest.mark.parametrize("kind", ["packed_fp16", "packed_int8"])
def test_the_locators_first_layers_suit_tensor_cores(kind):
    onnx = pytest.importorskip("onnx")
    graph = onnx.load_from_string(load_bundle().models["locator"][kind]).graph
    weights = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    stems = [weights[node.input[1]] for node in graph.node if node.name in ("/Conv", "/Conv_1")]
    assert [(stem.dtype, stem.shape[:2]) for stem in stems] == [(np.float16, (32, 24))] * 2
    assert graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


def test_tensorrts_errors_stay_out_of_stdout(spec, capfd, caplog):
    assert library.tensorrt().Runtime(library.logger()).deserialize_cuda_engine(b"junk") is None
    assert capfd.readouterr().out == ""
    assert "TensorRT: " in caplog.text

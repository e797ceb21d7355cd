"""Choosing, checking and running engines."""

from itertools import islice

import numpy as np
import pytest

from tests.support.host_network import HostNetwork
from tests.support.parity import assert_same_signs
from tests.support.pictures import scene
from trt_engines import builder, library
from trt_engines.library import EngineError
from tsr_perception import InputError, Pipeline, open_footage
from tsr_perception.backends import engines
from tsr_perception.bundle.storage import load_bundle

PRECISIONS = ["fp32", "fp16", "int8"]
NETWORKS = ["packed_locator", "classifier", "hardened", "tamper"]


@pytest.fixture
def built(stand_in, monkeypatch, tmp_path):
    """Stands in for TensorRT: an "engine" is its ONNX model. Gives the names of those built."""
    names = []

    def build(spec, timings, progress):
        names.append(spec.name)
        return spec.model, b""

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(library, "tensorrt", lambda: None)
    monkeypatch.setattr(library, "version", lambda: "TensorRT 0")
    monkeypatch.setattr(builder, "build", build)
    monkeypatch.setattr(engines, "Engine", HostNetwork)
    monkeypatch.setattr(library, "load_driver", lambda: None)
    return names


@pytest.mark.parametrize("precision", PRECISIONS)
def test_engines_are_built_on_first_start_only(built, precision):
    for _ in range(2):
        pipeline = Pipeline(precision=precision, stills=True)
        assert pipeline.backend.description == f"TensorRT 0, {precision}, on Stand-in sm_87"
        assert pipeline.process(scene(("stop", 300, 100, 50))).signs[0].label == "stop"
    assert built == (["locator", *NETWORKS[1:]] if precision == "fp32" else NETWORKS)


def test_an_engine_that_no_longer_loads_is_rebuilt(built, monkeypatch):
    Pipeline(device="cuda")

    def load(plan, device):
        if built == NETWORKS:
            raise EngineError("made for another driver")
        return HostNetwork(plan, device)

    monkeypatch.setattr(engines, "Engine", load)
    Pipeline(device="cuda")
    assert built == [*NETWORKS, NETWORKS[0]]


def test_a_failing_gpu_gives_way_to_the_cpu_but_a_bug_is_not_hidden(built, monkeypatch):
    monkeypatch.setattr(engines, "Engine", lambda *_: bytearray(2**62))
    assert "MemoryError" in Pipeline().backend_reason
    monkeypatch.setattr(engines, "Engine", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Pipeline()


CLASSES = len(load_bundle().labels) + 1
FAULTS = {
    "locator finds nothing": (5, lambda out: out * 0),
    "locator shifts boxes": (5, lambda out: np.add(out, (9, 9, 9, 9, 0), dtype=np.float32)),
    "locator overflows": (5, lambda out: out * np.nan),
    "classifier mixes up labels": (CLASSES, lambda out: np.roll(out, 1, 1)),
    "classifier overflows": (CLASSES, lambda out: out * np.nan),
    "tamper raises no alarm": (1, lambda out: out - 20),
}


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("fault", FAULTS)
def test_an_engine_that_disagrees_is_refused(built, monkeypatch, fault, precision):
    width, spoil = FAULTS[fault]

    def load(plan, device):
        engine = HostNetwork(plan, device)
        honest = engine._network
        if honest.output_width == width:
            engine._network = lambda batch: spoil(honest(batch))
        return engine

    monkeypatch.setattr(engines, "Engine", load)
    cause = f"{precision} {fault.split()[0]} engine disagrees"
    with pytest.raises(InputError, match=cause):
        Pipeline(device="cuda", precision=precision)
    fallen_back = Pipeline(precision=precision)
    assert "CPU" in fallen_back.backend.description
    assert cause in fallen_back.backend_reason


@pytest.mark.parametrize("precision", PRECISIONS)
def test_real_engines_read_drawn_signs_as_the_cpu_does(tensorrt, exact, precision):
    """Needs no data, so that `--gpu` cannot pass without running an engine."""
    frame = scene(("stop", 300, 100, 50), ("give_way", 90, 60, 70))
    found = Pipeline(device="cuda", precision=precision, stills=True).process(frame)
    assert {sign.label for sign in found.signs if sign.verdict == "trusted"} == {"stop", "give_way"}
    assert_same_signs(found, exact.process(frame), in_8_bits=0.2 * (precision == "int8"))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_real_engines_read_real_frames_as_the_cpu_does(tensorrt, data, exact, precision):
    pipeline = Pipeline(device="cuda", precision=precision, stills=True)
    for frame in islice(open_footage(data / "gtsdb/test"), 100):
        found, wanted = pipeline.process(frame.image), exact.process(frame.image)
        assert_same_signs(found, wanted, in_8_bits=0.2 * (precision == "int8"))

"""The device path without TensorRT: on the CPU stand-in always, and on a GPU if there is one."""

from itertools import count, islice

import numpy as np
import pytest

from tests.support import cupy_on_cpu
from tests.support.host_network import HostNetwork
from tests.support.parity import assert_same_signs
from tests.support.pictures import crop, encode, scene
from trt_engines.device import CudaGraph, HostDeviceBuffer
from trt_engines.library import EngineError
from tsr_perception import InputError, Pipeline, RawFrame, open_footage
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.backends.cpu import locator_input, packed_input
from tsr_perception.backends.gpu import PACKED_LOCATOR, GpuBackend
from tsr_perception.backends.gpu_frames import KERNELS, kernel_source
from tsr_perception.backends.gpu_inspection import purifier
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.common import geometry
from tsr_perception.guard import purify
from tsr_perception.inputs.encodings import LAYOUTS
from tsr_perception.stages import cropping


class Tap:
    """A network that computes nothing and shows what it was given."""

    def __init__(self, device):
        self._device = device

    def bind(self, source, target):
        self._source = source
        return lambda: None

    def seen(self, dtype):
        out = np.empty(self._source.shape, dtype)
        self._source.get(stream=self._device.stream, out=out)
        return out


@pytest.fixture
def tapped(device):
    taps = {"locator": Tap(device), "classifier": Tap(device)}
    return GpuBackend(load_bundle(), device, taps, (640, 480), "none", ""), *taps.values()


def on_device(device, **settings):
    pipeline = Pipeline(device="cpu", **settings)
    models = pipeline.bundle.models.items()
    networks = {name: HostNetwork(graphs["fp32"], device) for name, graphs in models}
    defence = pipeline.settings.defence
    pipeline.backend = GpuBackend(pipeline.bundle, device, networks, (1360, 800), defence, "")
    return pipeline


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("architecture", ["87", "90"])
@pytest.mark.parametrize("name", KERNELS)
def test_nvrtc_compiles_the_kernels(name, architecture):
    nvrtc = pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
    pytest.importorskip("cupy")
    program = nvrtc.createProgram(kernel_source(name), f"{name}.cu", [], [])
    nvrtc.compileProgram(program, [f"-arch=sm_{architecture}"])
    assert name.encode() in nvrtc.getCUBIN(program)


def test_every_encoding_converts_as_on_the_cpu(tapped):
    backend, locator, _ = tapped
    for encoding in LAYOUTS:
        frame = encode(noise(70, 96), encoding, padding=5)
        for region in ((0, 0, 96, 70), (3, 1, 90, 68), (51, 33, 96, 40)):
            backend.locate(frame, region)
            difference = locator.seen(np.uint8).astype(int) - locator_input(frame.bgr, region)
            assert np.abs(difference).max() <= 1, (encoding, region)


def test_crops_are_cut_as_on_the_cpu(tapped):
    backend, _, classifier = tapped
    image, rng = noise(300, 400), np.random.default_rng(1)
    backend.locate(RawFrame.from_bgr(image), (0, 0, 400, 300))
    for _ in range(20):
        corners = rng.uniform(-20, 390, (8, 2))
        boxes = np.hstack(
            [corners, corners + np.exp(rng.uniform(2, 5.5, (8, 1)) + rng.normal(0, 0.2, (8, 2)))]
        )
        boxes = geometry.to_pixels(boxes, 400, 300)
        backend.read_boxes(boxes)
        expected = cropping.to_batch(cropping.cut(image, boxes), 48)
        np.testing.assert_allclose(classifier.seen(np.float32), expected, atol=1.01 / 255)


def test_a_frame_past_the_engines_limit_is_refused(tapped):
    with pytest.raises(InputError, match="raise largest_frame"):
        tapped[0].locate(RawFrame.from_bgr(noise(481, 64)), (0, 0, 64, 481))


def test_a_frame_goes_up_once_and_only_results_come_back(stand_in):
    pipeline, image = on_device(stand_in, stills=True), scene(("stop", 300, 100, 50))
    pipeline.process(image)  # The kernels' constants go up with the first.
    for _ in range(3):
        stand_in.stream.uploaded_bytes.clear()
        stand_in.stream.downloaded_bytes.clear()
        assert pipeline.process(image).signs[0].label == "stop"
        assert stand_in.stream.uploaded_bytes == [image.nbytes, 8 * 4 * 4, 8 * 4 * 4]
    views = 1 + len(pipeline.bundle.manifest.guard.ranks)
    logits = 8 * (len(pipeline.labels) + 1)
    results = [CANDIDATES * 5, logits, views * logits, 8]  # From each network, as float32.
    assert stand_in.stream.downloaded_bytes == [4 * count for count in results]


def test_results_follow_the_cpus_through_changes_of_size_and_crowded_frames(stand_in, exact):
    crowd = [("speed_limit_50", 20 + 100 * (n % 6), 30 + 120 * (n // 6), 44) for n in range(11)]
    frames = [scene(*crowd[:many]) for many in (1, 11, 0, 3)]
    frames += [scene(("give_way", 40 * n, 60, 70), size=(320, 200)) for n in range(1, 4)]
    ours = on_device(stand_in, stills=True)
    for frame in frames + frames:
        found, wanted = (
            sorted((sign.box, sign.label, sign.verdict) for sign in pipeline.process(frame).signs)
            for pipeline in (ours, exact)
        )
        assert found == wanted
    assert len(ours.process(frames[1]).signs) == 11


@pytest.mark.parametrize("defence", ["guard", "paper"])
def test_crops_are_purified_and_judged_as_on_the_cpu(device, defence):
    crops = [crop(f"speed_limit_{10 * n}", 20 + 5 * n) for n in range(1, 12)] + [noise(50, 50)]
    ours = on_device(device, defence=defence)
    theirs = Pipeline(device="cpu", defence=defence, precision="fp32")
    for _ in range(3):
        outputs = (pipeline.backend.inspect_crops(crops) for pipeline in (ours, theirs))
        for found, wanted in zip(*outputs, strict=True):
            np.testing.assert_allclose(found, wanted, atol=0.05)


def test_cupy_has_each_function_that_purifying_hands_over(stand_in):
    cupy = pytest.importorskip("cupy")
    list(on_device(stand_in, defence="paper").classify([crop("stop")]))
    assert np.linalg.eigh in cupy_on_cpu.Array.functions_used
    for function in cupy_on_cpu.Array.functions_used:
        assert hasattr(cupy.linalg if "linalg" in function.__module__ else cupy, function.__name__)


def test_work_is_replayed_as_a_graph_on_fresh_input(device):
    source = 'extern "C" __global__ void twice(int* x) { if (threadIdx.x == 0) x[0] *= 2; }'
    twice, number = device.kernel(source, "twice"), HostDeviceBuffer(device, (1,), np.int32)
    replay = CudaGraph(device, lambda: twice(1, number.array))
    for value in range(1, 5):
        number.host[0] = value
        number.upload()
        replay()
        assert number.download()[0] == 2 * value
    assert replay.graph is not None


def test_work_that_cannot_be_captured_still_runs(stand_in):
    attempts, done = count(1), []

    def enqueue():
        if next(attempts) == 2:
            raise EngineError("not while capturing")
        stand_in.stream.submit(lambda: done.append(True))

    replay = CudaGraph(stand_in, enqueue)
    for _ in range(3):
        replay()
    assert (len(done), replay.graph) == (3, None)


def test_real_frames_read_as_on_the_cpu(device, data, exact):
    pipeline = on_device(device, stills=True)
    for frame in islice(open_footage(data / "gtsdb/test"), 20):
        assert_same_signs(pipeline.process(frame.image), exact.process(frame.image))


def test_cameras_of_two_sizes_each_keep_their_buffers(stand_in, monkeypatch):
    pipeline, made, empty = on_device(stand_in, stills=True), [], stand_in.empty
    frames = scene(("stop", 99, 60, 50)), scene(("give_way", 99, 60, 50), size=(320, 200))
    for lap in range(3):
        found = [pipeline.process(x, camera=n).signs[0].label for n, x in enumerate(frames)]
        assert found == ["stop", "give_way"]
        if not lap:
            monkeypatch.setattr(stand_in, "empty", lambda *how: made.append(how) or empty(*how))
    assert not made


def test_a_region_is_packed_as_on_the_cpu(device):
    taps = {PACKED_LOCATOR: Tap(device), "classifier": Tap(device)}
    backend, image = GpuBackend(load_bundle(), device, taps, (640, 480), "none", ""), noise(70, 101)
    for region in ((0, 0, 101, 70), (3, 1, 90, 68), (51, 33, 101, 40)):
        backend.locate(RawFrame.from_bgr(image), region)
        packed = taps[PACKED_LOCATOR].seen(np.float16)
        np.testing.assert_allclose(packed, packed_input(image, region, 8), atol=0.6)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("side", "ranks"), [(36, (8, 12)), (44, (1, 50))])
def test_the_kernels_svd_is_numpys(device, monkeypatch, order, side, ranks):
    monkeypatch.setattr(cupy_on_cpu, "THREAD_ORDER", order)
    images = [crop("speed_limit_80"), noise(48, 48), np.full((48, 48, 3), 9, np.uint8)]
    crops = cropping.to_batch(images, 48)
    views, windows = (HostDeviceBuffer(device, (3 * n, 3, side, side), np.float32) for n in (3, 1))
    purifier(device, device.constant(crops), ranks, views.array, windows.array)()
    wanted = purify.window(crops, side)
    found = views.download().reshape(3, 3, 3, side, side)
    np.testing.assert_array_equal([windows.download(), found[:, 0]], [wanted] * 2)
    np.testing.assert_allclose(found[:, 1:], purify.truncated_svd(wanted, ranks), atol=5e-4)


def test_an_inspection_is_one_launch(stand_in, monkeypatch):
    pipeline, launches = on_device(stand_in, stills=True), []
    for _ in range(2):
        pipeline.process(scene(("stop", 300, 100, 50)))
    graph = pipeline.backend._camera.inspect.graph
    monkeypatch.setattr(graph, "launch", launches.append)
    monkeypatch.setattr(stand_in.stream, "submit", launches.append)
    pipeline.backend.inspect_boxes(np.array([[300, 100, 350, 150]]))
    assert launches == [stand_in.stream]


def test_a_mapped_frame_is_read_where_it_lies(device):
    device.is_integrated, uploads = True, getattr(device.stream, "uploaded_bytes", [])
    pipeline = on_device(device, stills=True)
    for label in ("stop", "give_way", "stop"):
        assert pipeline.process(image := scene((label, 300, 100, 50))).signs[0].label == label
    assert image.nbytes not in uploads


@pytest.mark.parametrize("error", [MemoryError, RuntimeError])
@pytest.mark.parametrize(
    ("owner", "name"), [(cupy_on_cpu.Array, "get"), (cupy_on_cpu.Stream, "submit")]
)
def test_an_error_of_the_gpu_costs_one_frame(stand_in, monkeypatch, error, owner, name):
    def fail(*_, **__):
        raise error("out of memory")

    pipeline, image = on_device(stand_in, stills=True), scene(("stop", 300, 100, 50))
    for _ in range(3):
        with monkeypatch.context() as patch, pytest.raises(EngineError, match="out of memory"):
            patch.setattr(owner, name, fail)
            pipeline.process(image)
        assert pipeline.process(image).signs[0].label == "stop"


def test_engines_share_one_scratch_that_only_grows(device):
    small, large = device.scratch(10), device.scratch(1000)
    assert (small.size, large.size, device.scratch(20) is large) == (10, 1000, True)


def test_torch_can_take_the_engines_place_for_the_benchmark(device, exact, request):
    torch = pytest.importorskip("torch")
    from benchmarks.torch_engines import on_torch

    where = torch.device("cuda" if "gpu" in request.node.callspec.id else "cpu")
    pipeline, image = on_torch(device, where, stills=True), scene(("stop", 300, 100, 50))
    for _ in range(3):
        assert_same_signs(pipeline.process(image), exact.process(image), in_8_bits=0.2)

"""The CPU back end, on ONNX Runtime."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import onnxruntime
from threadpoolctl import LibController, ThreadpoolController

from tsr_perception.backends.base import ROOTS, SMALLEST_VIEW_PX
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.arrays import Array, Boxes, Image, Region
from tsr_perception.common.errors import InputError
from tsr_perception.common.forking import never_free_in_a_child
from tsr_perception.guard.inspection import choose_inspection
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.stages import cropping

RUNTIME = f"ONNX Runtime {onnxruntime.__version__}"
_ROOTS = np.rint(ROOTS).astype(np.uint8)


class CpuNetwork:
    """An ONNX model with one input and one output."""

    def __init__(self, model: bytes, threads: int, spins: bool = False) -> None:
        """Threads that spin as they wait are faster on idle cores, and slower on shared ones."""
        onnxruntime.disable_telemetry_events()  # For a program that loaded it before us.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spins)))
        # Each network has its own threads, which must not spin while the next stage works.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Compute INT8 graphs as written: the fused kernels overflow on CPUs without VNNI.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no common base.
            cause = str(error).splitlines()[0]
            raise InputError(f"a network of the bundle does not load: {cause}") from error
        never_free_in_a_child(self)
        self._input = self._session.get_inputs()[0].name
        self.input_width = self._session.get_inputs()[0].shape[-1]
        self.output_width = self._session.get_outputs()[0].shape[-1]

    def __call__(self, batch: Array) -> Array:
        return np.asarray(self._session.run(None, {self._input: batch})[0])


def _view(image: Image, region: Region) -> Image:
    left, top, right, bottom = region
    view = image[top:bottom, left:right]
    if min(view.shape[:2]) < SMALLEST_VIEW_PX:
        below, beside = (max(0, SMALLEST_VIEW_PX - side) for side in view.shape[:2])
        view = np.pad(view, ((0, below), (0, beside), (0, 0)))
    return view


def locator_input(image: Image, region: Region) -> Array:
    return np.ascontiguousarray(_view(image, region)[None])


def packed_input(image: Image, region: Region, pixels_a_pack: int) -> Array:
    """For the uint8 locator: each value's root, with neighbouring pixels as further channels."""
    view = _view(image, region)
    packs = view.shape[1] // pixels_a_pack
    return cv2.LUT(view[:, : packs * pixels_a_pack], _ROOTS).reshape(1, len(view), packs, -1)


@contextmanager
def _on_one_thread(libraries: Sequence[LibController]) -> Iterator[None]:
    """threadpoolctl's own `limit` describes each library first, which costs 2% of a frame."""
    before = [library.num_threads for library in libraries]
    for library in libraries:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in zip(libraries, before, strict=True):
            library.set_num_threads(threads)


def _graph(bundle: Bundle, name: str, precision: str) -> str:
    """Bytes are faster. The guard has no such graphs, whose clipping an attacker could use."""
    if precision != "auto":
        return precision
    return "uint8" if "uint8" in bundle.models[name] else "fp32"


def _load(bundle: Bundle, name: str, precision: str, threads: int, *shape: int) -> CpuNetwork:
    """A network for crops. `shape`: the side of its input, and the width of its output."""
    network = CpuNetwork(bundle.models[name][_graph(bundle, name, precision)], threads)
    misfit = f"fit the {name} network; restore the manifest"
    if network.input_width != shape[0]:
        raise InputError(f"{bundle.folder}: crop_px or window_px does not {misfit}")
    if network.output_width != shape[1]:
        raise InputError(f"{bundle.folder}: the labels do not {misfit}")
    return network


class CpuInspector:
    """It keeps nothing between calls, so threads may share it."""

    def __init__(self, bundle: Bundle, threads: int, precision: str, defence: str) -> None:
        self._crop_px = bundle.manifest.preprocessing.crop_px
        self._inspection = choose_inspection(bundle.manifest, defence)
        shapes = self._inspection.shapes if self._inspection else {}
        self._networks = [
            _load(bundle, name, precision, threads, side, width)
            for name, (_, side, width) in shapes.items()
        ]
        kinds = ", ".join(f"{_graph(bundle, name, precision)} {name}" for name in shapes)
        self.description = f"{RUNTIME}, {kinds}, on {threads} CPU threads"
        self._blas = ThreadpoolController().select(user_api="blas").lib_controllers

    def inspect_crops(self, crops: Sequence[Image]) -> list[Array]:
        assert self._inspection
        with _on_one_thread(self._blas):  # Its threads would spin on, and starve the networks.
            inputs = self._inspection.inputs(cropping.to_batch(crops, self._crop_px))
        return [
            network(views.reshape(-1, *views.shape[2:])).reshape(*views.shape[:2], -1)
            for network, views in zip(self._networks, inputs, strict=True)
        ]


class CpuBackend(CpuInspector):
    takes_windows = True

    def __init__(self, bundle: Bundle, threads: int, precision: str, defence: str) -> None:
        super().__init__(bundle, threads, precision, defence)
        locator, classifier = (_graph(bundle, x, precision) for x in ("locator", "classifier"))
        self.description = (
            f"{RUNTIME}, {locator} locator, {classifier} classifier, on {threads} CPU threads"
        )
        self._locator = CpuNetwork(bundle.models["locator"][locator], threads)
        self._input = locator_input
        if locator == "uint8":
            self._input = partial(packed_input, pixels_a_pack=self._locator.input_width // 3)
        shape = self._crop_px, len(bundle.labels) + 1
        self._classifier = _load(bundle, "classifier", precision, threads, *shape)
        self._crops: dict[bytes, Image] = {}
        self._image: Image = np.empty((0, 0, 3), np.uint8)

    def locate(self, frame: RawFrame, region: Region, camera: int = 0) -> Array:
        self._image, self._crops = frame.bgr, {}
        return self._locator(self._input(self._image, region))

    def _cut(self, boxes: Boxes) -> list[Image]:
        """Most boxes are asked for twice a frame: to be read, and to be inspected."""
        keys = [box.tobytes() for box in boxes]
        for key, crop in zip(keys, cropping.cut(self._image, boxes), strict=True):
            if key not in self._crops:
                self._crops[key] = cropping.resize(crop, self._crop_px)
        return [self._crops[key] for key in keys]

    def read_boxes(self, boxes: Boxes) -> Array:
        return self.read_crops(self._cut(boxes))

    def read_crops(self, crops: Sequence[Image]) -> Array:
        return self._classifier(cropping.to_batch(crops, self._crop_px))

    def inspect_boxes(self, boxes: Boxes) -> list[Array]:
        return self.inspect_crops(self._cut(boxes))

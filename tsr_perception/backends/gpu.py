"""The GPU back end: one upload a frame, and only detections and logits come back."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from trt_engines.device import CudaGraph, Device, HostDeviceBuffer
from trt_engines.engine import Network
from tsr_perception.backends.gpu_frames import FrameBuffers, load_kernel
from tsr_perception.backends.gpu_inspection import GpuInspector, Step
from tsr_perception.bundle.storage import Bundle
from tsr_perception.common.arrays import Array, Boxes, Image, Region
from tsr_perception.common.errors import InputError
from tsr_perception.guard.inspection import choose_inspection
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.stages import cropping

BATCH = 8  # A fixed size allows a CUDA graph. A busier frame takes several rounds.
PACKED_LOCATOR = "packed_locator"  # Among the networks, in the place of "locator".


class _Camera(NamedTuple):
    buffers: FrameBuffers
    classify: Step
    inspect: Step | None


class GpuBackend:
    """Whatever goes wrong on the GPU is an `EngineError`, after which the next frame may work."""

    takes_windows = False  # Each region has a CUDA graph of its own.

    def __init__(
        self,
        bundle: Bundle,
        device: Device,
        networks: dict[str, Network],
        largest_frame: tuple[int, int],
        defence: str,
        description: str,
    ) -> None:
        self.description = description
        self.device, self._networks, self._largest = device, networks, largest_frame
        size = self._crop_px = bundle.manifest.preprocessing.crop_px
        self._boxes = HostDeviceBuffer(device, (BATCH, 4), np.int32)
        self._crops = HostDeviceBuffer(device, (BATCH, 3, size, size), np.float32)
        self._logits = HostDeviceBuffer(device, (BATCH, len(bundle.labels) + 1), np.float32)
        self._classify = networks["classifier"].bind(self._crops.array, self._logits.array)
        inspection = choose_inspection(bundle.manifest, defence)
        self._inspector = inspection and GpuInspector(
            device, inspection, networks, self._crops.array
        )
        self._inspect = self._inspector and self._inspector.after()
        self._cameras: dict[object, _Camera] = {}
        self._geometries: dict[int, object] = {}  # By camera. Like cameras share their buffers.
        self._camera: _Camera | None = None

    def _new_camera(self, frame: RawFrame, region: Region) -> _Camera:
        is_packed = PACKED_LOCATOR in self._networks
        locator = self._networks[PACKED_LOCATOR if is_packed else "locator"]
        buffers, size = FrameBuffers(self.device, locator, is_packed, frame, region), self._crop_px
        arguments = buffers.bgr, frame.width, self._boxes.array, BATCH, size, self._crops.array
        cut = partial(load_kernel(self.device, "cut_crops"), BATCH * size * size, *arguments)
        inspect = self._inspector.after(cut) if self._inspector else None
        return _Camera(buffers, CudaGraph(self.device, cut, self._classify), inspect)

    def _prepare(self, frame: RawFrame, region: Region, camera: int) -> FrameBuffers:
        geometry = self._geometries[camera] = (frame.width, frame.height, frame.layout, region)
        if geometry not in self._cameras:
            if frame.width > self._largest[0] or frame.height > self._largest[1]:
                raise InputError(
                    f"the frame is {frame.width}x{frame.height}, but the engines take up to "
                    f"{self._largest[0]}x{self._largest[1]}; raise largest_frame"
                )
            self._camera = None
            for unused in self._cameras.keys() - self._geometries.values():
                del self._cameras[unused]
            self._cameras[geometry] = self._new_camera(frame, region)
        self._camera = self._cameras[geometry]
        return self._camera.buffers

    def locate(self, frame: RawFrame, region: Region, camera: int = 0) -> Array:
        with self.device.reporting_errors():
            buffers = self._prepare(frame, region, camera)
            np.copyto(buffers.raw.host, frame.samples)
            buffers.raw.upload()
            buffers.locate()
            return buffers.candidates.download()

    def _in_rounds(
        self, items: Array, source: HostDeviceBuffer, run: Step, outputs: Sequence[HostDeviceBuffer]
    ) -> list[Array]:
        """For each output, items x views x its width."""
        rounds = []
        for start in range(0, len(items), BATCH):
            batch = items[start : start + BATCH]
            source.host[: len(batch)], source.host[len(batch) :] = batch, batch[0]
            with self.device.reporting_errors():
                source.upload()
                run()
                results = [output.download() for output in outputs]
            rounds.append([out.reshape(BATCH, -1, out.shape[1])[: len(batch)] for out in results])
        return [np.concatenate(parts) for parts in zip(*rounds, strict=True)]

    def read_boxes(self, boxes: Boxes) -> Array:
        assert self._camera, "locate() comes first"
        return self._in_rounds(boxes, self._boxes, self._camera.classify, [self._logits])[0][:, 0]

    def read_crops(self, crops: Sequence[Image]) -> Array:
        batch = cropping.to_batch(crops, self._crop_px)
        return self._in_rounds(batch, self._crops, self._classify, [self._logits])[0][:, 0]

    def inspect_boxes(self, boxes: Boxes) -> list[Array]:
        assert self._camera and self._camera.inspect and self._inspector, "locate() comes first"
        return self._in_rounds(boxes, self._boxes, self._camera.inspect, self._inspector.outputs)

    def inspect_crops(self, crops: Sequence[Image]) -> list[Array]:
        assert self._inspector and self._inspect
        batch = cropping.to_batch(crops, self._crop_px)
        return self._in_rounds(batch, self._crops, self._inspect, self._inspector.outputs)

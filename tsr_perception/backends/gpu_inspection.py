"""Purifies crops on the GPU, and runs a defence's networks on the result."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trt_engines.device import THREADS_A_BLOCK, CudaGraph, Device, DeviceArray, HostDeviceBuffer
from trt_engines.engine import Network
from trt_engines.library import EngineError
from tsr_perception.backends.gpu_frames import load_kernel
from tsr_perception.guard.inspection import GuardInspection, Inspection

WIDEST_WINDOW_PX = 44  # As in truncated_svd.cu.
Step = Callable[[], None]


def purifier(
    device: Device,
    crops: DeviceArray,
    ranks: tuple[int, ...],
    views: DeviceArray,
    windows: DeviceArray,
) -> Step:
    if (side := windows.shape[-1]) % 2 or side > WIDEST_WINDOW_PX:
        raise EngineError(f"on a GPU, window_px must be even and at most {WIDEST_WINDOW_PX}")
    kept = device.constant(np.array(ranks, np.int32))
    arguments = crops, crops.shape[-1], side, kept, len(ranks), views, windows
    return partial(load_kernel(device, "truncated_svd"), len(crops) * THREADS_A_BLOCK, *arguments)


class GpuInspector:
    def __init__(
        self,
        device: Device,
        inspection: Inspection,
        networks: dict[str, Network],
        crops: DeviceArray,
    ) -> None:
        self._device, self._inspection, self._crops = device, inspection, crops
        self._views, self.outputs, self._networks = [], [], []
        for name, (views, side, width) in inspection.shapes.items():
            self._views.append(device.empty((len(crops) * views, 3, side, side), np.float32))
            self.outputs.append(HostDeviceBuffer(device, (len(crops) * views, width), np.float32))
            self._networks.append(networks[name].bind(self._views[-1], self.outputs[-1].array))

    def after(self, *first: Step) -> Step:
        """One launch, of the steps that fill the crops and of their inspection."""
        device, inspection, crops, targets = (
            self._device,
            self._inspection,
            self._crops,
            self._views,
        )
        if isinstance(inspection, GuardInspection):
            purify = purifier(device, crops, inspection.guard.ranks, *targets)
            return CudaGraph(device, *first, purify, *self._networks)
        networks = CudaGraph(device, *self._networks)

        def compare_with_the_paper() -> None:
            """Its ranks depend on each crop, so CuPy finds them, which no graph can hold."""
            for step in first:
                step()
            with device.stream:
                for target, views in zip(targets, inspection.inputs(crops), strict=True):
                    target[...] = views.reshape(target.shape)
            networks()

        return compare_with_the_paper

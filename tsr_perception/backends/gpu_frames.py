"""A frame's way to the locator on the GPU: its buffers, its conversion and its packing."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

import numpy as np

from trt_engines.device import CudaGraph, Device, DeviceArray, HostDeviceBuffer, Kernel
from trt_engines.engine import Network
from tsr_perception.backends.base import CANDIDATES, PIXELS_A_PACK, ROOTS, SMALLEST_VIEW_PX
from tsr_perception.common.arrays import Region
from tsr_perception.inputs.encodings import Layout, RawFrame

KERNELS = {
    "to_bgr": "inputs/to_bgr.cu",
    "pack_frame": "stages/pack_frame.cu",
    "cut_crops": "stages/cut_crops.cu",
    "truncated_svd": "guard/truncated_svd.cu",
}
FAMILIES = ("packed", "yuv422", "yuv420", "bayer")  # As to_bgr.cu numbers them.


def kernel_source(name: str) -> str:
    return (files("tsr_perception") / KERNELS[name]).read_text()


def load_kernel(device: Device, name: str) -> Kernel:
    return device.kernel(kernel_source(name), name)


def _layout_arguments(layout: Layout) -> tuple[int, ...]:
    wanted = "yuv" if layout.family.startswith("yuv") else "bgr"
    places = (max(0, layout.order.find(sample)) for sample in wanted)
    return FAMILIES.index(layout.family), layout.samples, *places


class FrameBuffers:
    """All that depends on the frame's size, its encoding and the region."""

    def __init__(
        self, device: Device, locator: Network, is_packed: bool, frame: RawFrame, region: Region
    ) -> None:
        to_bgr, pack = load_kernel(device, "to_bgr"), load_kernel(device, "pack_frame")
        width, height, (left, top, right, bottom) = frame.width, frame.height, region
        whole, layout = (0, 0, width, height), _layout_arguments(frame.layout)
        rows, columns = max(bottom - top, SMALLEST_VIEW_PX), max(right - left, SMALLEST_VIEW_PX)
        # The GPU reads it only once, so where the two share their memory, a copy gains nothing.
        raw = self.raw = HostDeviceBuffer(device, frame.samples.shape, np.uint8, may_map=True)
        self.candidates = HostDeviceBuffer(device, (CANDIDATES, 5), np.float32)
        view = bgr = self.bgr = device.empty((1, height, width, 3), np.uint8)

        def conversion(part: Region, out: DeviceArray) -> Callable[[], None]:
            size = out.shape[2], out.shape[1]
            source = raw.array, width, height, *layout
            return partial(to_bgr, size[0] * size[1], *source, *part, out, *size)

        steps = [conversion(whole, bgr)]
        if is_packed:
            packs, roots = columns // PIXELS_A_PACK, device.constant(ROOTS.astype(np.float16))
            view = device.empty((1, rows, packs, 3 * PIXELS_A_PACK), np.float16)
            target = view, packs * PIXELS_A_PACK, rows
            steps.append(partial(pack, view.size, bgr, width, *region, roots, *target))
        elif region != whole or (rows, columns) != (height, width):
            view = device.empty((1, rows, columns, 3), np.uint8)
            steps.append(conversion(region, view))
        self.locate = CudaGraph(device, *steps, locator.bind(view, self.candidates.array))

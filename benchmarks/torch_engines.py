"""torch's cuDNN in the engines' place, to time the GPU's frame where there is no TensorRT.

torch fuses no layers, so each time is likely above TensorRT's.
"""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor

from offline_training.attacks.onnx_to_torch import differentiable
from offline_training.models.devices import Forward
from offline_training.models.export import PackedLocator
from offline_training.models.networks import Locator
from offline_training.models.warm_start import warm_start
from trt_engines.device import Device, DeviceArray
from trt_engines.engine import Network
from tsr_perception import Pipeline
from tsr_perception.backends.gpu import PACKED_LOCATOR, GpuBackend


class TorchNetwork:
    def __init__(self, forward: Forward, device: Device, where: torch.device) -> None:
        self._forward, self._where = forward, where
        if where.type == "cuda":
            self._stream = torch.cuda.ExternalStream(device.stream.ptr)  # type: ignore[no-untyped-call]
            self._pool = torch.cuda.MemPool()  # A CUDA graph needs its memory to stay where it is.

    def bind(self, source: DeviceArray, target: DeviceArray) -> Callable[[], None]:
        inputs, outputs = (torch.as_tensor(x, device=self._where) for x in (source, target))

        def enqueue() -> None:
            with ExitStack() as stack, torch.no_grad():
                if self._where.type == "cuda":
                    stack.enter_context(torch.cuda.stream(self._stream))
                    stack.enter_context(torch.cuda.use_mem_pool(self._pool))
                outputs.copy_(self._forward(inputs))

        return enqueue


def _locator(model: bytes, where: torch.device) -> Forward:
    locator = Locator()
    warm_start(locator, model, torch.rand(1, 3, 128, 128), (), ())
    packed = PackedLocator(locator.eval()).to(where).eval()

    def forward(frame: Tensor) -> Tensor:
        with torch.autocast(where.type, torch.float16, enabled=where.type == "cuda"):
            candidates: Tensor = packed(frame)
        return candidates

    return forward


def on_torch(device: Device, where: torch.device, stills: bool) -> Pipeline:
    pipeline = Pipeline(device="cpu", stills=stills)
    device.captures_graphs = where.type == "cuda"
    torch.backends.cudnn.benchmark = True
    graphs = {name: kinds["fp32"] for name, kinds in pipeline.bundle.models.items()}
    forwards = {PACKED_LOCATOR: _locator(graphs.pop("locator"), where)}
    forwards |= {name: differentiable(graph, where, home=where) for name, graph in graphs.items()}
    networks: dict[str, Network] = {
        name: TorchNetwork(forward, device, where) for name, forward in forwards.items()
    }
    description = f"torch {torch.__version__} and cuDNN, NOT TensorRT, on {device.name}"
    largest = pipeline.settings.largest_frame
    pipeline.backend = GpuBackend(pipeline.bundle, device, networks, largest, "guard", description)
    return pipeline

import numpy as np

from tsr_perception.backends.cpu import CpuNetwork


class HostNetwork:
    """Takes an engine's place, on ONNX Runtime, so that the CuPy part runs without TensorRT."""

    def __init__(self, model, device):
        self._network, self._stream = CpuNetwork(model, 2), device.stream

    def bind(self, source, target):
        if hasattr(source, "values"):
            return lambda: self._stream.submit(
                lambda: np.copyto(target.values, self._network(source.values))
            )
        # On a real GPU this cannot be captured, so it tests the launches without a graph.
        return lambda: target.set(self._network(source.get(self._stream)), self._stream)

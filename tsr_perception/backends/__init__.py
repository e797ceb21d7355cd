"""Inference back ends: ONNX Runtime on the CPU, and TensorRT with CuPy on the GPU."""

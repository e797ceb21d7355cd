"""ONNX to TensorRT engine, the engine cache, and running an engine. Knows nothing of signs."""

"""The torch networks, their export to ONNX and their quantisation."""

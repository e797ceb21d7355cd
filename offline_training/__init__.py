"""Training, attacking and evaluating bundles: all that `sign-lab` does."""

import tsr_perception  # noqa: F401  It turns telemetry off before any module loads ONNX Runtime.

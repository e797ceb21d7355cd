"""The edge service: admission control, batching, inference and metrics."""

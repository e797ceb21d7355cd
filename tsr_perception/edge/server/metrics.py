"""The service's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "sign_guard_edge_requests", "Requests, by gRPC status", ["status"], registry=registry
        )
        self.answer_seconds = Histogram(
            "sign_guard_edge_answer_seconds",
            "From a request with crops to its reply",
            buckets=SECONDS,
            registry=registry,
        )
        self.batch_crops = Histogram(
            "sign_guard_edge_batch_crops",
            "Crops a batch",
            buckets=(1, 2, 4, 8),
            registry=registry,
        )
        self.waiting_crops = Gauge(
            "sign_guard_edge_waiting_crops", "Crops in the queue", registry=registry
        )

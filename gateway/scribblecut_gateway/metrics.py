"""The gateway's Prometheus metrics. Workers report their stages' times inside each result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from scribblecut import statuses, wire
from scribblecut.errors import ScribblecutError
from scribblecut.jobs.ledger import QueueState
from scribblecut.jobs.routing import QUEUES
from scribblecut.methods import DEVICES, METHODS
from scribblecut.v1 import segmentation_pb2 as pb

OK = "OK"
CANCELLED = "CANCELLED"

_OUTCOMES = (OK, CANCELLED, *(kind.reason for kind in statuses.CODES))
_STAGES = ("queue", "decode", "image", "costs", "solve")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """One gateway's metrics, with every known series exported from the start."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "scribblecut_requests_total",
            "Calls, by the method and device asked for and how they ended.",
            ("method", "device", "outcome"),
            registry=registry,
        )
        self._duration = Histogram(
            "scribblecut_request_duration_seconds",
            "Time in the gateway of successful calls, by the method and device that ran.",
            ("method", "device"),
            buckets=_BUCKETS,
            registry=registry,
        )
        self._stages = Histogram(
            "scribblecut_stage_duration_seconds",
            "Time in each stage of successful calls, by the method and device that ran.",
            ("method", "device", "stage"),
            buckets=_BUCKETS,
            registry=registry,
        )
        self._workers = Gauge(
            "scribblecut_workers", "Live workers.", ("device",), registry=registry
        )
        self._waiting = Gauge(
            "scribblecut_jobs_waiting", "Jobs that no worker holds.", ("device",), registry=registry
        )
        for labels in product(METHODS, DEVICES, _OUTCOMES):
            self._requests.labels(*labels)
        for method, device, stage in product(METHODS, QUEUES, _STAGES):
            self._duration.labels(method, device)
            self._stages.labels(method, device, stage)

    @contextmanager
    def counting(self, request: pb.SegmentRequest) -> Iterator[None]:
        """Count a call by how this block ends."""
        outcome = CANCELLED
        try:
            yield
            outcome = OK
        except Exception as error:
            outcome = (
                error.reason if isinstance(error, ScribblecutError) else ScribblecutError.reason
            )
            raise
        finally:
            self.count_call(request, outcome)

    def count_call(self, request: pb.SegmentRequest, outcome: str) -> None:
        method, device = wire.enum_word(request, "method"), wire.enum_word(request, "device")
        self._requests.labels(
            method if method in METHODS else "unknown",
            device if device in DEVICES else "unknown",
            outcome,
        ).inc()

    def time_call(self, diagnostics: pb.Diagnostics, seconds: float) -> None:
        ran = wire.enum_word(diagnostics, "method"), wire.enum_word(diagnostics, "device")
        self._duration.labels(*ran).observe(seconds)
        for timing in diagnostics.timings:
            self._stages.labels(*ran, timing.stage).observe(timing.seconds)

    def show_queues(self, census: Mapping[str, QueueState]) -> None:
        for device, queue in census.items():
            self._workers.labels(device).set(len(queue.workers))
            self._waiting.labels(device).set(queue.waiting)

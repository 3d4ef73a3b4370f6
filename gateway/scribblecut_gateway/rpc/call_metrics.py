"""What one gateway counts of its own calls."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import product

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from scribblecut import wire
from scribblecut.core.methods import DEVICES, METHODS
from scribblecut.errors import ScribblecutError
from scribblecut.jobs import buckets
from scribblecut.jobs.routing import WORKER_DEVICES
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire import statuses

OK = "OK"
CANCELLED = "CANCELLED"
RECENT_SECONDS = 300

_TIMED = ("segment", "edit")
_OUTCOMES = (OK, CANCELLED, *(kind.reason for kind in statuses.CODES))
_REFUSALS = [kind.reason for kind, (_, status) in statuses.CODES.items() if status < 499]
_MOST_RECENT = 10_000


class Metrics:
    """Counts and times calls. Every known series starts at zero, so that rates work at once."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "scribblecut_requests_total",
            "Calls and edits, by the method and device asked for and how they ended.",
            ("method", "device", "outcome"),
            registry=registry,
        )
        self._refusals = Counter(
            "scribblecut_refusals_total",
            "Calls of any kind that were turned away, even before they were read.",
            ("reason",),
            registry=registry,
        )
        self._duration = Histogram(
            "scribblecut_request_duration_seconds",
            "Time in the gateway of answered calls and edits, by the method and device that ran.",
            ("call", "method", "device"),
            buckets=buckets.SECONDS,
            registry=registry,
        )
        self._recent = {call: deque[tuple[float, float]](maxlen=_MOST_RECENT) for call in _TIMED}
        for labels in product(METHODS, DEVICES, _OUTCOMES):
            self._requests.labels(*labels)
        for labels in product(_TIMED, METHODS, WORKER_DEVICES):
            self._duration.labels(*labels)
        for reason in _REFUSALS:
            self._refusals.labels(reason)

    def count_call(self, request: pb.SegmentRequest, outcome: str) -> None:
        method, device = wire.enum_word(request, "method"), wire.enum_word(request, "device")
        self._requests.labels(
            method if method in METHODS else "unknown",
            device if device in DEVICES else "unknown",
            outcome if outcome in _OUTCOMES else ScribblecutError.reason,
        ).inc()

    def count_refusal(self, reason: str) -> None:
        if reason in _REFUSALS:
            self._refusals.labels(reason).inc()

    def time_call(self, call: str, diagnostics: pb.Diagnostics, seconds: float) -> None:
        ran = wire.enum_word(diagnostics, "method"), wire.enum_word(diagnostics, "device")
        self._duration.labels(call, *ran).observe(seconds)
        self._recent[call].append((time.monotonic(), seconds))

    def recent(self) -> Iterator[pb.Latency]:
        since = time.monotonic() - RECENT_SECONDS
        for call, calls in self._recent.items():
            if times := [seconds for ended, seconds in calls if ended >= since]:
                p50, p95, p99 = np.percentile(times, (50, 95, 99)).tolist()
                yield pb.Latency(
                    call=call, count=len(times), p50_seconds=p50, p95_seconds=p95, p99_seconds=p99
                )

"""A worker's metrics. The parent keeps them, so they outlast each child."""

import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from scribblecut.core.methods import METHODS
from scribblecut.core.result import Result
from scribblecut.jobs import buckets
from scribblecut.serve.ports import address_of
from scribblecut.wire import statuses

OK, ABANDONED, UNKNOWN = "OK", "ABANDONED", "unknown"

_STAGES = ("queue", "decode", "image", "costs", "solve", "encode")
_OUTCOMES = (OK, ABANDONED, *(kind.reason for kind in statuses.CODES))


@dataclass
class AttemptReport:
    """What a child tells its parent of one attempt. `prepared` is None with no handle."""

    method: str = UNKNOWN
    outcome: str = OK
    seconds: float = 0.0
    stages: dict[str, float] = field(default_factory=dict)
    unconverged: int = 0
    prepared: bool | None = None
    cache_bytes: int = 0

    def add(self, result: Result) -> None:
        """A batch's item has a solve for each of its boxes."""
        self.unconverged += result.stop_reason != "converged"
        for stage, seconds in result.timings.items():
            self.stages[stage] = self.stages.get(stage, 0) + seconds

    def end(self, seconds: float, cache_bytes: int) -> None:
        """The time that no stage took went on writing the answer's forms, and storing them."""
        self.seconds, self.cache_bytes = seconds, cache_bytes
        if self.outcome == OK and "solve" in self.stages:
            self.stages["encode"] = max(
                seconds + self.stages["queue"] - sum(self.stages.values()), 0
            )


@dataclass
class WarmChild:
    """What a child tells its parent once it is warm."""

    gpu_bus_id: str | None = None


class _GpuCollector(Collector):
    """The card's memory and load, from the driver. Asking CUDA would take memory on the card."""

    bus_id: str | None = None

    def collect(self) -> Iterator[Metric]:
        if self.bus_id is None:
            return
        import pynvml

        try:
            pynvml.nvmlInit()
            card = pynvml.nvmlDeviceGetHandleByPciBusId(self.bus_id)
            memory = pynvml.nvmlDeviceGetMemoryInfo(card)
            yield GaugeMetricFamily("scribblecut_gpu_memory_used_bytes", "In use.", memory.used)
            yield GaugeMetricFamily("scribblecut_gpu_memory_bytes", "On the card.", memory.total)
            busy = pynvml.nvmlDeviceGetUtilizationRates(card).gpu / 100
            yield GaugeMetricFamily("scribblecut_gpu_busy_ratio", "Time in kernels, lately.", busy)
        except pynvml.NVMLError:
            return  # A slice of a card, for one, has no such figures.


class WorkerMetrics:
    def __init__(self, device: str) -> None:
        self.registry, self._device, self._gpu = CollectorRegistry(), device, _GpuCollector()
        self.registry.register(self._gpu)

        def make(kind: Any, name: str, meaning: str, *labels: str, **options: Any) -> Any:
            names = ("device", *labels)
            return kind(f"scribblecut_{name}", meaning, names, registry=self.registry, **options)

        self._attempts = make(Counter, "attempts", "Attempts at jobs.", "method", "outcome")
        self._stages = make(
            *(Histogram, "stage_duration_seconds", "Time in each stage.", "method", "stage"),
            buckets=buckets.SECONDS,
        )
        self._unconverged = make(Counter, "unconverged", "Solves cut off by a limit.", "method")
        self._lookups = make(Counter, "cache_lookups", "For a prepared image.", "result")
        self._busy = make(Counter, "busy_seconds", "Time at jobs.").labels(device)
        self._starts = make(Counter, "child_starts", "Children that warmed up.").labels(device)
        self._cache = make(Gauge, "cache_bytes", "Held by prepared images.").labels(device)
        for method, stage in product(METHODS, _STAGES):
            self._stages.labels(device, method, stage)
            self._unconverged.labels(device, method)
        for labels in product(METHODS, _OUTCOMES):
            self._attempts.labels(device, *labels)
        for result in ("hit", "miss"):
            self._lookups.labels(device, result)

    def record(self, report: AttemptReport | WarmChild) -> None:
        if isinstance(report, WarmChild):
            self._gpu.bus_id = report.gpu_bus_id
            self._cache.set(0)
            self._starts.inc()
            return
        device, method = self._device, report.method if report.method in METHODS else UNKNOWN
        for stage, seconds in report.stages.items():
            self._stages.labels(device, method, stage).observe(seconds)
        if report.unconverged:
            self._unconverged.labels(device, method).inc(report.unconverged)
        if report.prepared is not None:
            self._lookups.labels(device, "hit" if report.prepared else "miss").inc()
        self._busy.inc(report.seconds)
        self._cache.set(report.cache_bytes)
        self._attempts.labels(device, method, report.outcome).inc()

    def follow(self, pipe: Any) -> None:
        """Record what children send. Each message is one write, so a kill cannot tear it."""

        def read() -> None:
            while True:
                self.record(pipe.recv())

        threading.Thread(target=read, name="metrics", daemon=True).start()

    def serve(self, host: str, port: int) -> str:
        """Returns the address at which another machine finds them."""
        bound, port = start_http_server(port, host, self.registry)[0].server_address[:2]
        return address_of(_own_address() if bound in ("0.0.0.0", "::") else str(bound), port)


def _own_address() -> str:
    """A container's name is known only within it, so its address is given where it has one."""
    try:
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        return socket.gethostname()
    return socket.gethostname() if address.startswith("127.") else address

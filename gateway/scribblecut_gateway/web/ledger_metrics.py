"""The service's status as metrics, and its workers as Prometheus's targets."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from scribblecut.jobs.routing import CLASSES
from scribblecut.jobs.status import ServiceStatus
from scribblecut_gateway.state.store import Store

_ENDS = (
    *("succeeded", "error", "cancelled", "deadline"),
    *("exhausted", "hung", "stranded", "no-room", "format"),
)


def _family(kind: Any, name: str, meaning: str, labels: str, values: dict[Any, Any]) -> Metric:
    family = kind(f"scribblecut_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family  # type: ignore[no-any-return]


class LedgerCollector(Collector):
    """Exports the ledger's counts: the same on every gateway, and none while Redis is away."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        status, quotas = self._store.status, self._store.quotas
        up = {(): status is not None}
        yield _family(GaugeMetricFamily, "redis_up", "Whether Redis answers.", "", up)
        if status is None:
            return
        pools, totals = status.devices, status.totals
        queues = {(d, k): queue for d, pool in pools.items() for k, queue in pool.queues.items()}
        gauges: list[tuple[str, str, str, dict[Any, Any]]] = [
            ("workers", "Live workers.", "device", {d: len(p.workers) for d, p in pools.items()}),
            (
                *("workers_busy", "Those that hold a job.", "device"),
                {d: sum(w.busy for w in p.workers.values()) for d, p in pools.items()},
            ),
            (
                *("jobs_waiting", "Jobs that no worker holds.", "device kind"),
                {key: queue.waiting for key, queue in queues.items()},
            ),
            (
                *("oldest_job_age_seconds", "Since the oldest of those came.", "device kind"),
                {key: queue.oldest_seconds for key, queue in queues.items()},
            ),
            (
                *("batch_items_waiting", "Batches' items that have yet to end.", "device"),
                {d: p.items_left for d, p in pools.items()},
            ),
            ("stored_bytes", "What all callers store.", "", {(): quotas.stored}),
            ("storable_bytes", "What all callers may store.", "", {(): quotas.bytes_in_all}),
        ]
        ends = {key: totals.get(f"ended:{':'.join(key)}", 0) for key in product(CLASSES, _ENDS)}
        retried, moved = ({(): totals.get(name, 0)} for name in ("retried", "moved"))
        counters: list[tuple[str, str, str, dict[Any, Any]]] = [
            ("jobs_ended", "Jobs and batches' items, by how they ended.", "kind outcome", ends),
            ("retries", "Attempts at a job after its first.", "", retried),
            ("gpu_to_cpu_moves", "Jobs that left a GPU's queue for a CPU's.", "", moved),
        ]
        yield from (_family(GaugeMetricFamily, *gauge) for gauge in gauges)
        yield from (_family(CounterMetricFamily, *counter) for counter in counters)


def targets(status: ServiceStatus) -> list[dict[str, Any]]:
    """The workers' addresses, in the form of Prometheus's HTTP service discovery."""
    pools = status.devices.values()
    addresses = {worker.address for pool in pools for worker in pool.workers.values()}
    return [{"targets": sorted(addresses - {""})}]

"""The ledger's census, as metrics, as Prometheus's targets, and as the reply to `GetStatus`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from scribblecut.jobs.census import Census
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.store import Store

_CLASSES = ("calls", "jobs", "items")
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
    """Every gateway exports the same values, and none while Redis is away."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        census, quotas = self._store.census, self._store.quotas
        up = {(): census is not None}
        yield _family(GaugeMetricFamily, "redis_up", "Whether Redis answers.", "", up)
        if census is None:
            return
        pools, totals = census.devices, census.totals
        lines = {(d, k): line for d, pool in pools.items() for k, line in pool.lines.items()}
        gauges: list[tuple[str, str, str, dict[Any, Any]]] = [
            ("workers", "Live workers.", "device", {d: len(p.workers) for d, p in pools.items()}),
            (
                *("workers_busy", "Those that hold a job.", "device"),
                {d: sum(w.busy for w in p.workers.values()) for d, p in pools.items()},
            ),
            (
                *("jobs_waiting", "Jobs that no worker holds.", "device kind"),
                {key: line.waiting for key, line in lines.items()},
            ),
            (
                *("oldest_job_age_seconds", "Since the oldest of those came.", "device kind"),
                {key: line.oldest_seconds for key, line in lines.items()},
            ),
            (
                *("batch_items_waiting", "Batches' items that have yet to end.", "device"),
                {d: p.items_left for d, p in pools.items()},
            ),
            ("stored_bytes", "What all callers store.", "", {(): quotas.stored}),
            ("storable_bytes", "What all callers may store.", "", {(): quotas.bytes_in_all}),
        ]
        ends = {key: totals.get(f"ended:{':'.join(key)}", 0) for key in product(_CLASSES, _ENDS)}
        retried, moved = ({(): totals.get(name, 0)} for name in ("retried", "moved"))
        counters: list[tuple[str, str, str, dict[Any, Any]]] = [
            ("jobs_ended", "Jobs and batches' items, by how they ended.", "kind outcome", ends),
            ("retries", "Attempts at a job after its first.", "", retried),
            ("gpu_to_cpu_moves", "Jobs that left a GPU's queue for a CPU's.", "", moved),
        ]
        yield from (_family(GaugeMetricFamily, *gauge) for gauge in gauges)
        yield from (_family(CounterMetricFamily, *counter) for counter in counters)


def targets(census: Census) -> list[dict[str, Any]]:
    """In the form of Prometheus's HTTP service discovery."""
    pools = census.devices.values()
    addresses = {worker.address for pool in pools for worker in pool.workers.values()}
    return [{"targets": sorted(addresses - {""})}]


def status(census: Census) -> pb.GetStatusResponse:
    reply = pb.GetStatusResponse()
    for device, pool in sorted(census.devices.items()):
        named: Any = f"DEVICE_{device.upper()}"
        for name, worker in sorted(pool.workers.items()):
            reply.workers.add(name=name, device=named, busy=worker.busy, learned=worker.learned)
        for kind in _CLASSES:
            line = pool.lines[kind]
            waiting = pool.items_left if kind == "items" else line.waiting
            reply.queues.add(
                device=named, kind=kind, waiting=waiting, oldest_seconds=line.oldest_seconds
            )
    return reply

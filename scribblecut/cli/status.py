"""`scribblecut status`."""

import typer

from scribblecut.cli import options
from scribblecut.core.methods import METHODS

NO_WORKERS = 3


def status(
    server: options.Gateway = "localhost:50051",
    tls: options.UseTls = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
) -> None:
    """Show a service's workers, its queues and one gateway's recent latency."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from scribblecut.v1.segmentation_pb2 import Device
    from scribblecut.wire import method_number

    def show(header: tuple[str, ...], rows: list[tuple[str, ...]], otherwise: str) -> None:
        table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        Console(markup=False, highlight=False).print(table if rows else otherwise, "")

    def word(device: Device.ValueType) -> str:
        return Device.Name(device).removeprefix("DEVICE_").lower()

    with options.connect(server, tls, tls_ca, tls_cert, tls_key) as client:
        now = client.status()
    workers = [
        (w.name, word(w.device), "busy" if w.busy else "idle", ", ".join(methods))
        for w in now.workers
        for methods in [[name for name in METHODS if method_number(name) in w.optional_methods]]
    ]
    show(("worker", "device", "state", "optional methods"), [*workers], "No worker is alive.")
    queues = [
        (q.kind, word(q.device), f"{q.waiting:,}", f"{q.oldest_seconds:.1f} s")
        for q in now.queues
        if q.waiting or any(worker.device == q.device for worker in now.workers)
    ]
    show(("queue", "device", "waiting", "oldest"), [*queues], "Nothing waits.")
    window = f"last {now.recent_seconds / 60:g} minutes"
    latencies = [
        (t.call, f"{t.count:,}", *(f"{1000 * s:,.0f} ms" for s in seconds))
        for t in now.latencies
        for seconds in [(t.p50_seconds, t.p95_seconds, t.p99_seconds)]
    ]
    show((window, "count", "p50", "p95", "p99"), latencies, f"No calls in the {window}.")
    if not now.workers:
        raise typer.Exit(NO_WORKERS)

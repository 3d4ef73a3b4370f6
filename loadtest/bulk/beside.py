"""An annotator's calls, while a batch fills every worker."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import scribblecut
from loadtest.bulk.throughput import CORES, bulk_command, gulshan_pairs, write_manifest
from loadtest.stack import running_stack
from loadtest.timing import table, timed

_CALLS = 300


def beside(data: Path) -> str:
    pairs, rng = gulshan_pairs(data, 20_000), random.Random(0)
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_stack(workers=CORES, storage_roots=f"{scratch},{data.resolve()}") as stack,
        scribblecut.Client(stack.grpc_address) as client,
    ):

        def percentiles() -> np.ndarray:
            times = []
            for pair in pairs[:_CALLS]:
                time.sleep(rng.uniform(0, 0.1))
                times.append(timed(client.segment, *pair)[1])
            return np.percentile(times, (50, 99))

        idle, manifest = percentiles(), write_manifest(Path(scratch) / "m.jsonl", pairs)
        shared = (f"--server={stack.grpc_address}", "--shared-storage", "--detach")
        subprocess.run(bulk_command(manifest, "-o", f"{scratch}/out", *shared), check=True)
        before = client.batches.list()[0].ended
        time.sleep(5)
        item_ms = 5000 * CORES / (client.batches.list()[0].ended - before)
        busy = percentiles()
    rows = [
        (name, *(f"{ms:.0f}" for ms in row))
        for name, row in (("idle", idle), ("beside a batch", busy))
    ]
    return (
        table(("a call, ms", "p50", "p99"), rows)
        + f"\nA bulk item took its worker {item_ms:.0f} ms on average.\n"
    )

"""Many calls of every kind, with the memory of each process along the way."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from redis import Redis

import scribblecut
from loadtest.service.family import ROLES, in_role, mebibytes
from loadtest.stack import running_stack
from loadtest.timing import table
from scribblecut import Stroke
from scribblecut.errors import NotFoundError

_CALLS_A_ROUND = 10
_STAGES = (2_000, 10_000, 20_000)
_KEPT_SECONDS = 3


def _round(client: scribblecut.Client, number: int) -> None:
    """Small images, since what leaks, leaks by the call."""
    image = np.random.default_rng(number).integers(0, 90, (32, 48, 3), np.uint8)
    image[:, 24:] += 150
    strokes, quick = [Stroke(1, [(4, 16)]), Stroke(2, [(44, 16)])], {"method": "lellmann"}
    client.segment(image, strokes=strokes, **quick)
    uploaded = client.upload(image)
    client.segment(uploaded, strokes=strokes)
    client.wait(client.submit(uploaded, strokes=strokes, **quick))
    with client.session(uploaded, **quick) as session:
        session.add(strokes=strokes)
        session.add(strokes=[Stroke(3, [(24, 4)])])
        session.undo()
    with suppress(NotFoundError):
        client.get("no such job")


def soak(_: Path) -> str:
    settings = {"idle_seconds": _KEPT_SECONDS, "retention_seconds": _KEPT_SECONDS, "cache_mib": 32}
    with (
        running_stack(**settings) as stack,
        scribblecut.Client(stack.grpc_address) as client,
        Redis.from_url(stack.redis_url) as redis,
        ThreadPoolExecutor(4) as pool,
    ):
        pids, rows, done = [in_role(stack.process.pid, role)[0] for role in ROLES], [], 0
        for calls in (0, *_STAGES):
            list(pool.map(partial(_round, client), range(done, done := calls // _CALLS_A_ROUND)))
            time.sleep(_KEPT_SECONDS + 2)
            stored = redis.info("memory")["used_memory_dataset"] / 1024
            sizes = (f"{mebibytes(pid):.1f}" for pid in pids)
            rows.append((f"{calls:,}", *sizes, redis.dbsize(), f"{stored:.0f}"))
    return table(("calls", *(f"{role}, MiB" for role in ROLES), "keys", "Redis's data, KiB"), rows)

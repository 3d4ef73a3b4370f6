"""Where a session runs, and what one edit costs there besides time. Linux only."""

import os
import socket
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from threading import Thread
from typing import Any

from redis import Redis

import scribblecut
from loadtest.service.family import forget_peak, in_role, mebibytes
from loadtest.stack import running_stack


@dataclass(frozen=True)
class Host:
    """
    Attributes:
        session: Opens one, with the arguments of `scribblecut.Session`.
        weigh: Makes an edit in a session, from prompts by name, and gives its costs by heading.
        pids: The processes that hold a session's memory.
    """

    session: Callable[..., Any]
    weigh: Callable[[Any, dict], dict[str, float]]
    pids: list[int]

    def resident_mebibytes(self) -> float:
        return sum(map(mebibytes, self.pids))


@contextmanager
def library() -> Iterator[Host]:
    """Memory is that of Python's objects and of arrays."""

    def weigh(session: Any, prompts: dict) -> dict[str, float]:
        tracemalloc.start()
        session.add(**prompts)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return {"peak KiB": peak / 1024, "kept KiB": kept / 1024}

    yield Host(partial(scribblecut.Session, device="cpu"), weigh, [os.getpid()])


@contextmanager
def _counting_relay(address: str, counts: Counter) -> Iterator[str]:
    """An address that passes one connection on to another, and counts its bytes each way."""

    def copy(source: socket.socket, sink: socket.socket, heading: str) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while chunk := source.recv(2**16):
                counts[heading] += len(chunk)
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def relay() -> None:
        host, _, port = address.rpartition(":")
        with listener.accept()[0] as near, socket.create_connection((host, int(port))) as far:
            Thread(target=copy, args=(near, far, "bytes sent"), daemon=True).start()
            copy(far, near, "bytes received")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def service() -> Iterator[Host]:
    """A real service with one worker, through the Python client.

    The peak is what the worker and the gateway add to their resident memory, so it misses what the
    allocator had to spare.
    """
    counts = Counter()
    with (
        running_stack() as stack,
        _counting_relay(stack.grpc_address, counts) as address,
        scribblecut.Client(address) as client,
        Redis.from_url(stack.redis_url) as redis,
    ):
        roles = ("worker's child", "gateway")
        pids = [pid for role in roles for pid in in_role(stack.process.pid, role)]

        def totals(session: Any) -> dict[str, float]:
            traffic, record = redis.info("stats"), f"scribblecut:session:anyone-{session.id}"
            ways = (traffic[f"total_net_{way}_bytes"] for way in ("input", "output"))
            return {
                "peak KiB": 1024 * sum(mebibytes(pid, "VmHWM") for pid in pids),
                **counts,
                "bytes stored": int(redis.hget(record, "bytes")),
                "bytes through Redis": sum(ways),
            }

        def weigh(session: Any, prompts: dict) -> dict[str, float]:
            for pid in pids:
                forget_peak(pid)
            earlier, before = totals(session), totals(session)  # They differ by the meter's share.
            session.add(**prompts)
            after = totals(session)
            return {name: after[name] - 2 * before[name] + earlier[name] for name in after}

        yield Host(client.session, weigh, pids)

"""The most calls a second: with instant workers beside a bare peer, and with real solves."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import grpc
import numpy as np

import scribblecut
from loadtest.service.family import cpu_seconds
from loadtest.stack import running_stack, started
from loadtest.timing import processor, table, use_one_thread
from scribblecut import Stroke, sample, wire
from scribblecut.formats.requests import build_request
from scribblecut.serve.private_redis import private_redis
from scribblecut.serve.processes import LISTENING
from scribblecut.serve.temporary import read_addresses

_SEGMENT = "/scribblecut.v1.SegmentationService/Segment"
_ROUNDS, _SECONDS = 3, 4
_WORKERS = 2


def calls_a_second(address: str, messages: Sequence[bytes], seconds: float, callers: int) -> float:
    async def measure() -> float:
        async def keep_calling() -> None:
            while time.monotonic() < end:
                await call(next(turns), timeout=30)
                ends.append(time.monotonic())

        async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            call, turns, ends = channel.unary_unary(_SEGMENT), itertools.cycle(messages), []
            await call(messages[0], timeout=30, wait_for_ready=True)
            end = (start := time.monotonic()) + seconds
            await asyncio.gather(*(keep_calling() for _ in range(callers)))
        return len(ends) / (ends[-1] - start)

    return asyncio.run(measure())


@contextlib.contextmanager
def _module(name: str, redis_url: str, *arguments: str) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-W", "ignore", "-m", f"loadtest.capacity.{name}", *arguments]
    environment = os.environ | {"SCRIBBLECUT_REDIS_URL": redis_url}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def _service(ours: bool) -> Iterator[tuple[str, list[list[int]]]]:
    """Its address, and the processes of its gateway, its Redis and its workers."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(private_redis(folder))
        while not redis.answers():
            time.sleep(0.05)
        worker = ("instant", redis.url) if ours else ("bare", redis.url, "worker")
        workers = [stack.enter_context(_module(*worker)).pid for _ in range(_WORKERS)]
        if ours:
            flags = ("gateway", "--grpc-port=0", "--http-port=0")
            gateway = stack.enter_context(started(*flags, redis_url=redis.url))
            address = read_addresses(gateway, LISTENING)[0]
            with scribblecut.Client(address) as client:
                while len(client.status().workers) < _WORKERS:
                    time.sleep(0.1)
        else:
            gateway = stack.enter_context(_module("bare", redis.url, "gateway"))
            address = gateway.stdout.readline().strip()
        yield address, [[gateway.pid], [redis.process[0].process.pid], workers]


def ceiling(_: Path) -> str:
    stroke, rows = [Stroke(2, [(240 + 5 * n, 145) for n in range(20)])], []
    with _service(ours=True) as ours, _service(ours=False) as bare:
        with scribblecut.Client(ours[0]) as client:
            handle = client.upload(sample.IMAGE).handle
        whole = wire.encode_request(build_request(sample.IMAGE, strokes=stroke))
        messages = {"an 80 KB JPEG": whole.SerializeToString()}
        whole.image.handle = handle
        for name, message in (messages | {"a handle": whole.SerializeToString()}).items():
            rounds = [[_round(*side, message) for side in (bare, ours)] for _ in range(_ROUNDS)]
            theirs, mine = np.median(rounds, 0)
            rows.append((f"bare, {name}", f"{theirs[0]:.0f}", *(f"{ms:.2f}" for ms in theirs[1:])))
            share = f"{mine[0]:.0f} ({mine[0] / theirs[0]:.0%})"
            rows.append((f"Scribblecut, {name}", share, *(f"{ms:.2f}" for ms in mine[1:])))
    header = (f"two cores of an {processor()}", "calls a second", "CPU ms a call: gateway")
    return table((*header, "Redis", "workers"), rows)


def _round(address: str, roles: list[list[int]], message: bytes) -> list[float]:
    before = np.array([sum(map(cpu_seconds, pids)) for pids in roles])
    rate = calls_a_second(address, [message], _SECONDS, callers=16)
    spent = [sum(map(cpu_seconds, pids)) for pids in roles] - before
    return [rate, *(1000 * spent / (rate * _SECONDS))]


def _solve(files: tuple[bytes, bytes]) -> None:
    scribblecut.segment(*files, device="cpu")


def real_solves(data: Path) -> str:
    images = sorted((data / "graz").glob("*/image.*"))[::3]
    cases = [(path.read_bytes(), path.with_name("scribbles.png").read_bytes()) for path in images]
    messages = [wire.encode_request(build_request(*case)).SerializeToString() for case in cases]
    rates = []
    with (
        multiprocessing.get_context("spawn").Pool(_WORKERS, use_one_thread) as pool,
        running_stack(workers=_WORKERS) as stack,
    ):
        pool.map(_solve, cases[:8], 1)
        for _ in range(_ROUNDS):
            start = time.monotonic()
            pool.map(_solve, 2 * cases, 1)
            seconds = time.monotonic() - start
            served = calls_a_second(stack.grpc_address, messages, seconds, callers=3 * _WORKERS)
            rates.append((2 * len(cases) / seconds, served))
    pooled, served = np.median(rates, 0)
    share = f"{served:.1f} ({served / pooled:.0%})"
    rows = [("the library, in two processes", f"{pooled:.1f}"), ("the service, two workers", share)]
    return table(("", "images a second"), rows)

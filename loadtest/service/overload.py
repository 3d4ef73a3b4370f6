"""Calls that arrive five times as fast as the service can answer them."""

import asyncio
import time
from collections import Counter
from pathlib import Path

import grpc
import numpy as np

from loadtest.service.family import ROLES, in_role, mebibytes
from loadtest.stack import Stack, running_stack
from loadtest.timing import table
from scribblecut import sample, wire
from scribblecut.formats.requests import build_request
from scribblecut.wire.statuses import decode_status

_SECONDS = 20
_SEGMENT = "/scribblecut.v1.SegmentationService/Segment"


class _Load:
    """Sends a ready-made message, so that the generator takes little of the machine."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._call = channel.unary_unary(_SEGMENT)
        self._message = wire.encode_request(
            build_request(sample.IMAGE, sample.STROKES)
        ).SerializeToString()
        self.log: list[tuple[str, float, float]] = []  # outcome, start, end

    async def once(self) -> None:
        start, outcome = time.monotonic(), "served"
        try:
            await self._call(self._message, timeout=60)
        except grpc.RpcError as failure:
            hinted = getattr(decode_status(failure), "retry_after", 0) > 0
            outcome = "refused" if hinted else failure.code().name
        self.log.append((outcome, start, time.monotonic()))

    async def steadily(self, seconds: float) -> None:
        async def caller() -> None:
            while time.monotonic() < end:
                await self.once()

        end = time.monotonic() + seconds
        await asyncio.gather(*(caller() for _ in range(4)))

    async def flood(self, rate: float) -> None:
        start = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for number in range(round(rate * _SECONDS)):
                await asyncio.sleep(start + number / rate - time.monotonic())
                calls.create_task(self.once())

    def served_a_second(self, start: float, seconds: float) -> float:
        ends = [end for outcome, _, end in self.log if outcome == "served"]
        return sum(start <= end < start + seconds for end in ends) / seconds


async def _measure(stack: Stack) -> list[tuple[str, str]]:
    def memory(field: str) -> list[float]:
        return [mebibytes(in_role(stack.process.pid, role)[0], field) for role in ROLES]

    async def capacity() -> float:
        start = time.monotonic()
        await load.steadily(_SECONDS / 2)
        return load.served_a_second(start, _SECONDS / 2)

    async with grpc.aio.insecure_channel(
        stack.grpc_address, [("grpc.enable_http_proxy", 0)]
    ) as channel:
        load = _Load(channel)
        first, before, start = await capacity(), memory("VmRSS"), time.monotonic()
        await load.flood(5 * first)
        served, flood = (
            load.served_a_second(start, _SECONDS),
            [c for c in load.log if c[1] >= start],
        )
        usual = (first + await capacity()) / 2
    outcomes = Counter(outcome for outcome, _, _ in flood)
    refusals = [1000 * (end - begun) for outcome, begun, end in flood if outcome == "refused"]
    peaks = zip(ROLES, before, memory("VmHWM"), strict=True)
    return [
        ("capacity, before and after", f"{usual:.1f} calls a second"),
        ("offered", f"{len(flood) / _SECONDS:.1f} a second"),
        ("served", f"{served:.1f} a second, {served / usual:.0%} of capacity"),
        (
            "refused with a retry hint",
            f"{outcomes.pop('refused', 0)}, in a median {np.median(refusals):.1f} ms",
        ),
        ("any other failure", str(outcomes.total() - outcomes["served"])),
        ("MiB before, and at the peak", "; ".join(f"{r} {a:.0f}, {b:.0f}" for r, a, b in peaks)),
    ]


def overload(_: Path) -> str:
    with running_stack() as stack:
        return table(("", ""), asyncio.run(_measure(stack)))

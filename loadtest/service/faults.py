"""Jobs, calls and edits while the stack's own processes are killed and frozen."""

import contextlib
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from redis import Redis

import scribblecut
from loadtest.service.family import ROLES, in_role
from loadtest.stack import Stack, running_stack
from loadtest.timing import table
from scribblecut import Stroke, sample

FROZEN = "frozen Redis"
FAULTS = (*ROLES, FROZEN)
_KINDS = 40  # of job, each with its own answer
_WINDOW = 40  # jobs at a time


def strike(stack: Stack, fault: str, rng: random.Random, freeze_seconds: float) -> bool:
    """Do one harm to one of the stack's processes, if one in that role is alive."""
    victims = in_role(stack.process.pid, "Redis" if fault == FROZEN else fault)
    with contextlib.suppress(IndexError, ProcessLookupError):
        os.kill(
            victim := rng.choice(victims), signal.SIGSTOP if fault == FROZEN else signal.SIGKILL
        )
        if fault == FROZEN:
            try:
                time.sleep(freeze_seconds)
            finally:
                os.kill(victim, signal.SIGCONT)
        return True
    return False


def _strokes(kind: int) -> list[Stroke]:
    return [Stroke(1, [(5, 5), (140, 5)], 3), Stroke(2 + kind, [(50 + kind, 36), (70, 40)], 3)]


class FaultRun:
    """`tally` counts what was done, and whatever went wrong."""

    def __init__(self, stack: Stack, client: scribblecut.Client) -> None:
        self.tally: Counter[str] = Counter()
        self._stack, self._client, self._over = stack, client, threading.Event()
        self._image = np.array(Image.open(sample.IMAGE).reduce(4))
        self._expected = [self._local(kind).labels for kind in range(_KINDS)]

    def _local(self, kind: int) -> scribblecut.Result:
        return scribblecut.segment(self._image, strokes=_strokes(kind), device="cpu")

    def _note(self, what: str, labels: np.ndarray, expected: np.ndarray) -> None:
        self.tally[what if np.array_equal(labels, expected) else f"WRONG {what}"] += 1

    def _job(self, number: int) -> None:
        kind, client = number % _KINDS, self._client
        options = {"strokes": _strokes(kind), "idempotency_key": f"job {number}"}
        job_id = client.submit(self._image, **options)
        result = client.wait(job_id)
        self._note("jobs", result.labels, self._expected[kind])
        # A second commit would have other timings, and a second job another id or a fresh state.
        again = client.get(client.submit(self._image, **options))
        if (again.id, again.result and again.result.timings) != (job_id, result.timings):
            self.tally["RESULTS THAT CHANGED"] += 1
        self.tally["jobs run more than once"] += again.attempts > 1

    def _calls(self) -> None:
        image = self._client.upload(self._image)
        while not self._over.wait(0.3):
            kind = self.tally["calls"] % _KINDS
            self._note(
                "calls",
                self._client.segment(image, strokes=_strokes(kind)).labels,
                self._expected[kind],
            )

    def _edits(self) -> None:
        rng, local = random.Random(1), scribblecut.Session(self._image, device="cpu")
        with self._client.session(self._image) as remote:
            for session in (local, remote):
                session.add(strokes=_strokes(0))
            while not self._over.wait(0.3):
                click = [Stroke(rng.randint(1, 3), [(rng.randrange(150), rng.randrange(100))], 3)]
                ours, theirs = remote.add(strokes=click), local.add(strokes=click)
                if rng.random() < 0.3:
                    ours, theirs = remote.undo(), local.undo()
                self._note("edits", ours.labels, theirs.labels)

    def _harm(self, faults: Sequence[str], pause: float, freeze_seconds: float) -> None:
        rng = random.Random(0)
        for fault in faults:
            time.sleep(pause * rng.uniform(0.5, 1.5))
            self.tally[fault] += strike(self._stack, fault, rng, freeze_seconds)

    def run(
        self, jobs: int, faults: Sequence[str], pause: float, freeze_seconds: float
    ) -> Counter[str]:
        """It lasts until every job has ended and every fault has struck."""
        with ThreadPoolExecutor(3) as beside, ThreadPoolExecutor(_WINDOW) as pool:
            others = [beside.submit(self._calls), beside.submit(self._edits)]
            work = [beside.submit(self._harm, faults, pause, freeze_seconds)]
            work += [pool.submit(self._job, number) for number in range(jobs)]
            failures = [part.exception() for part in work]
            self._over.set()
            failures += [other.exception() for other in others]
        self.tally.update(f"FAILED: {failure!r}" for failure in failures if failure)
        return self.tally


def faults(_: Path) -> str:
    rng = random.Random(0)
    schedule = [fault for _ in range(6) for fault in rng.sample(FAULTS, len(FAULTS))]
    with (
        running_stack(workers=2) as stack,
        scribblecut.Client(stack.grpc_address, timeout=300) as client,
    ):
        tally = FaultRun(stack, client).run(2000, schedule, pause=4, freeze_seconds=5)
    harms = ", ".join(f"{fault} {tally.pop(fault, 0)}" for fault in FAULTS)
    counts = [
        (f"{kind} with the in-process labels", tally.pop(kind, 0))
        for kind in ("jobs", "calls", "edits")
    ]
    again = ("jobs that took more than one attempt", tally.pop("jobs run more than once", 0))
    wrong = ("lost, failed, wrong or committed twice", dict(tally) or 0)
    return table(("", "count"), [("faults", harms), *counts, again, wrong])


def _seconds_to_second_attempt(stack: Stack, client: scribblecut.Client, role: str) -> float:
    endless = {"method": "lellmann", "tolerance": 0, "max_iterations": 100_000}
    job_id = client.submit(sample.IMAGE, sample.STROKES, **endless)
    while client.get(job_id).attempts < 1:
        time.sleep(0.02)
    with Redis.from_url(stack.redis_url) as redis:
        worker = int(redis.hget(f"scribblecut:job:anyone-{job_id}", "worker").rpartition(b":")[2])
    time.sleep(0.5)
    os.kill(worker if role == "worker" else in_role(worker, role)[0], signal.SIGKILL)
    killed = time.monotonic()
    while client.get(job_id).attempts < 2:
        time.sleep(0.02)
    seconds = time.monotonic() - killed
    client.delete_job(job_id)
    return seconds


def recovery(_: Path) -> str:
    rows = []
    for workers in (2, 1):
        with (
            running_stack(workers=workers) as stack,
            scribblecut.Client(stack.grpc_address) as client,
        ):
            row = [workers]
            for role in ("worker's child", "worker"):
                times = []
                for _ in range(3):
                    times.append(_seconds_to_second_attempt(stack, client, role))
                    time.sleep(3 * (workers - 1))  # for the other to warm up again
                row.append(f"{max(times):.1f}")
        rows.append(row)
    return table(("workers", "its child killed, s", "the whole worker killed, s"), rows)

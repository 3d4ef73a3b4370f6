"""Annotators, one-shot calls and a batch at once, arriving whether or not the service keeps up.

`python -m loadtest.capacity.mixed --help` aims it at a service of your own.
"""

import argparse
import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import scribblecut
from loadtest.pages import DOCS
from loadtest.stack import running_stack
from loadtest.timing import table
from scribblecut.v1.batches_pb2 import BatchItem, BatchSettings

_EDIT_SECONDS = 2  # between an annotator's strokes, on average
_CALL_SECONDS = 20  # between one-shot calls, for each annotator
_STROKES_AN_IMAGE = 10
_TIMEOUT = 10


@dataclass(frozen=True)
class Photo:
    file: bytes
    size: tuple[int, int]

    def stroke(self, rng: np.random.Generator, label: int) -> scribblecut.Stroke:
        start = rng.uniform(0.15, 0.85, 2) * self.size
        return scribblecut.Stroke(label, start + rng.normal(0, 4, (20, 2)).cumsum(0), 5)


@dataclass
class Step:
    """One level of load. A failure counts as the whole timeout."""

    annotators: int
    seconds: float
    waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: int = 0
    items: int = 0

    def answered(self) -> float:
        return (sum(map(len, self.waits.values())) - self.failures) / self.seconds

    def percentiles(self, kind: str) -> np.ndarray:
        return 1000 * np.percentile(self.waits[kind] or [np.nan], (50, 95, 99))


class _Annotator:
    """Opens the next image with every tenth stroke, which waits for that."""

    def __init__(self, client: scribblecut.AsyncClient, photos: Sequence[Photo], seed: int) -> None:
        self._client, self._photos, self._rng = client, photos, np.random.default_rng(seed)
        self._drawn = itertools.count(seed % _STROKES_AN_IMAGE)
        self._openings: list[asyncio.Task] = []

    async def draw(self) -> None:
        number = next(self._drawn)
        if not self._openings or number % _STROKES_AN_IMAGE == 0:
            self._photo = self._photos[self._rng.integers(len(self._photos))]
            session = self._client.session(self._photo.file, background=1)
            self._openings.append(asyncio.create_task(session))
        stroke = self._photo.stroke(self._rng, 2 - number % 2)
        await (await self._openings[-1]).add(strokes=[stroke])

    async def leave(self) -> None:
        for opening in self._openings:
            with contextlib.suppress(scribblecut.ScribblecutError):
                await (await opening).close()


async def _arrive(step: Step, kind: str, due: float, call: Callable[[], Awaitable]) -> None:
    """The wait runs from when the call was due, even if this process was late in making it."""
    await asyncio.sleep(due - time.monotonic())
    try:
        await call()
        step.waits[kind].append(time.monotonic() - due)
    except scribblecut.ScribblecutError:
        step.waits[kind].append(_TIMEOUT)
        step.failures += 1


async def _keep_a_batch_fed(client: scribblecut.AsyncClient, photos: Sequence[Photo], step: Step):
    def item(number: int) -> BatchItem:
        photo = photos[number % len(photos)]
        box = dict(
            zip(("x0", "y0", "x1", "y1"), np.outer((1, 3), photo.size).ravel() // 4, strict=True)
        )
        return BatchItem(id=str(number), image={"encoded": photo.file}, prompts={"box": box})

    window = 8 * len((await client.status()).workers)
    batch = await client.batches.create(BatchSettings(exports={"formats": ["png"]}))
    try:
        while True:
            more = map(item, range(batch.fed, step.items + 4 * window))
            await client.batches.feed(batch.id, more, batch.fed)
            batch, outcomes = await client.batches.collect(batch.id, step.items)
            step.items += len(outcomes)
            await asyncio.sleep(0.2)
    finally:
        await client.batches.delete(batch.id)


async def _run(address: str, photos: Sequence[Photo], step: Step) -> Step:
    rng = np.random.default_rng(step.annotators)

    def moments(mean_gap: float) -> list[float]:
        """Those of a Poisson process."""
        return (start + rng.uniform(0, step.seconds, rng.poisson(step.seconds / mean_gap))).tolist()

    async def one_shot() -> None:
        photo = photos[rng.integers(len(photos))]
        await client.segment(photo.file, strokes=[photo.stroke(rng, label) for label in (1, 1, 2)])

    async with scribblecut.AsyncClient(address, timeout=_TIMEOUT) as client:
        people = [_Annotator(client, photos, seed) for seed in range(step.annotators)]
        batch, start = (
            asyncio.create_task(_keep_a_batch_fed(client, photos, step)),
            time.monotonic(),
        )
        await asyncio.gather(
            *(_arrive(step, "edit", t, p.draw) for p in people for t in moments(_EDIT_SECONDS)),
            *(_arrive(step, "call", t, one_shot) for t in moments(_CALL_SECONDS / len(people))),
        )
        step.seconds = max(step.seconds, time.monotonic() - start)
        batch.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await batch
        await asyncio.gather(*(person.leave() for person in people))
    return step


def report(
    address: str, images: list[Path], levels: Sequence[int], seconds: float, plot: Path
) -> str:
    photos = [Photo(path.read_bytes(), Image.open(path).size) for path in images]
    steps = [asyncio.run(_run(address, photos, Step(level, seconds))) for level in levels]
    figure = Figure((9, 3.4), layout="constrained")
    panes = figure.subplots(1, 2, sharey=True)
    for pane, kind, title in zip(panes, ("edit", "call"), ("Edits", "One-shot calls"), strict=True):
        rates, times = [step.answered() for step in steps], [s.percentiles(kind) for s in steps]
        pane.semilogy(rates, times, "o-", label=("p50", "p95", "p99"))
        pane.set(title=title, xlabel="edits and calls answered a second")
        pane.yaxis.set_major_formatter("{x:g}")
        pane.grid(alpha=0.3, which="both")
    panes[0].set_ylabel("milliseconds")
    panes[0].legend()
    figure.savefig(plot, dpi=110)
    rows = [
        (
            *(step.annotators, f"{step.answered():.1f}"),
            *(", ".join(f"{ms:.0f}" for ms in step.percentiles(kind)) for kind in ("edit", "call")),
            *(f"{step.items / step.seconds:.1f}", step.failures),
        )
        for step in steps
    ]
    header = ("annotators", "answered a second", "edits: p50, p95, p99 ms", "one-shot calls")
    return table((*header, "batch items a second", "failed"), rows)


def mixed(data: Path) -> str:
    images = sorted((data / "voc").glob("*/image.*"))
    with running_stack(workers=2) as stack:
        plot = DOCS / "images/latency-by-load.png"
        return report(stack.grpc_address, images, (10, 30, 50, 65, 80, 100), 20, plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="+", help="files like those that you segment")
    parser.add_argument("--server", required=True, help="HOST:PORT; a key is read as by the client")
    parser.add_argument("--annotators", type=int, nargs="+", default=(10, 30, 100))
    parser.add_argument("--seconds", type=float, default=30, help="at each level")
    parser.add_argument(
        "--output", type=Path, default=Path("build/load"), help="the report's folder"
    )
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    given = (options.server, options.images, options.annotators, options.seconds)
    print(text := report(*given, options.output / "latency.png"))
    (options.output / "report.md").write_text(
        f"{text}\n![Latency against throughput](latency.png)\n"
    )

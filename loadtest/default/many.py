"""Many like objects in one image: whether an edit's cost depends on their count or on its size."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from loadtest.default.accuracy import ours
from loadtest.default.meters import Host, library, service
from loadtest.timing import table, timed
from scribblecut import Stroke

type Grid = tuple[int, int]  # rows and columns of objects
type Crowd = tuple[Grid, int]  # and how many of them a session has, once all are edited
type Costs = dict[str, dict[str, float]]  # by the kind of edit, then by heading

SMALL, LARGE = (10, 20), (40, 50)
EDITED = 24  # objects of each session: half are timed, and half weighed, which slows an edit
_CELL, _RADIUS = 48, 16
_HELD = "resident MiB added by the earlier objects"


def discs(grid: Grid) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """An image of identical discs on noise, and their centres in a seeded order."""
    rng, middle = np.random.default_rng(0), _CELL // 2
    cell = np.full((_CELL, _CELL, 3), (60, 70, 80), np.uint8)
    cv2.circle(cell, (middle, middle), _RADIUS, (200, 160, 90), -1, cv2.LINE_AA)
    cell = np.uint8(rng.normal(cell, 8).clip(0, 255))
    centres = [(x * _CELL + middle, y * _CELL + middle) for y, x in np.ndindex(grid)]
    return np.tile(cell, (*grid, 1)), [centres[i] for i in rng.permutation(len(centres))]


def _box_at(x: int, y: int) -> tuple[int, int, int, int]:
    return x - _RADIUS, y - _RADIUS, x + _RADIUS + 1, y + _RADIUS + 1


def _edits(label: int, x: int, y: int) -> dict[str, dict]:
    """What is done to one object, in order."""
    return {
        "a first click": {"strokes": [Stroke(label, [(x, y)])]},
        "a box": {"boxes": {label: _box_at(x, y)}},
        "a negative click": {"strokes": [Stroke(0, [(x + _RADIUS - 3, y)], 3)]},
    }


def _crowded(host: Host, grid: Grid, count: int, edited: int) -> tuple:
    """A session of all but the edited objects, boxed one by one; their edits; the MiB added."""
    image, centres = discs(grid)
    edits = [_edits(label, *centre) for label, centre in enumerate(centres[:count], 1)]
    session = host.session(image, background=0)
    before = host.resident_mebibytes()
    for own in edits[edited:]:
        session.add(**own["a box"])
    return session, edits[:edited], host.resident_mebibytes() - before


def _time(session: object, prompts: dict) -> dict[str, float]:
    """A result's labels become an array only when they are read, so that is timed apart."""
    result, ms = timed(session.add, **prompts)
    return {"ms": ms, "ms to read all labels": timed(getattr, result, "labels")[1]}


def edit_costs(host: Host, crowds: Sequence[Crowd], edited: int = EDITED) -> list[Costs]:
    """For each crowd, the median costs of editing its last objects.

    The sessions take each edit in turn, so that a drift in the machine's speed falls on all.
    """
    warming, edits, _ = _crowded(host, LARGE, 1, 1)
    for prompts in edits[0].values():
        warming.add(**prompts)
    sessions = [_crowded(host, *crowd, edited) for crowd in crowds]
    samples = [defaultdict(lambda: defaultdict(list)) for _ in crowds]
    for number in range(edited):
        measure = host.weigh if number % 2 else _time
        for index in np.roll(range(len(crowds)), number // 2):
            session, edits, _ = sessions[index]
            for kind, prompts in edits[number].items():
                for heading, cost in measure(session, prompts).items():
                    samples[index][kind][heading].append(cost)
    return [
        {
            kind: {heading: float(np.median(all_)) for heading, all_ in costs.items()}
            | {_HELD: held}
            for kind, costs in own.items()
        }
        for own, (_, _, held) in zip(samples, sessions, strict=True)
    ]


def _against_first(
    start: Callable[[], AbstractContextManager[Host]], crowds: dict[str, Crowd], edited: int
) -> str:
    with start() as host:
        costs = edit_costs(host, list(crowds.values()), edited)
    rows = []
    for kind, first in costs[0].items():
        for name, own in zip(crowds, costs, strict=True):
            ms, reading, *others = own[kind].values()
            ratio = f"{ms:.1f} ({ms / first['ms']:.2f} x)"
            rows.append((kind, name, ratio, f"{reading:.1f}", *(f"{n:,.0f}" for n in others)))
    return table((f"medians, in the {start.__name__}", "", *first), rows)


def _in_both(crowds: dict[str, Crowd], edited: int) -> str:
    return "\n".join(_against_first(start, crowds, edited) for start in (library, service))


def by_count(_: Path, counts: Sequence[int] = (500, 2000), edited: int = EDITED) -> str:
    later = {f"the {count:,}th": (LARGE, count) for count in counts}
    return _in_both({"the first objects": (LARGE, edited)} | later, edited)


def by_size(_: Path, edited: int = EDITED) -> str:
    crowds = {f"{g[1] * _CELL} x {g[0] * _CELL}": (g, edited) for g in (SMALL, LARGE)}
    return _in_both(crowds, edited)


def time_boxes(count: int) -> float:
    """The ms of one call with that many boxes."""
    image, centres = discs(LARGE)
    boxes = {label: _box_at(*centre) for label, centre in enumerate(centres[:count], 1)}
    return timed(partial(ours(), boxes=boxes, background=0), image)[1]


def at_once(_: Path, counts: Sequence[int] = (200, 2000)) -> str:
    times = np.min([[time_boxes(count) for count in counts] for _ in range(3)], 0)
    rows = [
        (f"{count:,}", f"{ms:,.0f} ({ms / times[0]:.1f} x)", f"{ms / count:.2f}")
        for count, ms in zip(counts, times, strict=True)
    ]
    return table(("boxes in one call", "ms, the least of three", "ms a box"), rows)

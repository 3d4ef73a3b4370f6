"""Labels that share the whole image, with no background among them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import grown, is_empty, overlap, shape_of, slices
from scribblecut.engine.addition import Region
from scribblecut.engine.evidence.auto.colours import foreign_prices
from scribblecut.engine.evidence.auto.looks import Looker, around
from scribblecut.engine.evidence.auto.opinion import (
    NEVER,
    Mask,
    Opinion,
    border_of,
    cells_of,
    islands_on,
    widened,
)
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.planes import Floats
from scribblecut.engine.marks import numbered, restore_ids

_CELLS = 70_000
_MOST_HEIRS = 8
_MOST_SAMPLES = 5_000  # of the marks' colours
_CLOSER_WEIGHT = 0.7  # A closer look may miss the other labels' marks, so the first counts too.
_UNREACHED = 4.0  # log odds
_WORTH_A_LOOK = 0.85  # of the image's area, at most: the window of a closer look


def _reached(logits: Floats, marks: list[Mask]) -> Floats:
    """A label is far less likely on islands that its marks do not reach. That holds less, the more
    of the image's border it has: a ground shows through every gap."""
    winners = (logits - np.float32(NEVER) * np.array(marks)).argmax(0)
    shares, reached = np.bincount(border_of(winners), minlength=len(marks)), logits.copy()
    for number, own in enumerate(marks):
        apart = ~widened(islands_on(winners == number, own), 2)
        reached[number] -= apart * np.float32(_UNREACHED * (1 - shares[number] / shares.max()))
    return reached


def _colour_prices(looker: Looker, labels: Sequence[int], shape: tuple[int, int]) -> Floats:
    pixels, found = looker.pixels, looker.marked(looker.whole)
    y, x, marks = (part[:: len(part) // _MOST_SAMPLES + 1] for part in found)
    colours = pixels.at(y, x)
    marked = [colours[marks == label + 1] for label in labels]
    return foreign_prices(pixels.read(looker.whole, *shape), marked)


def share_image(
    looker: Looker, partitioner: Partitioner, labels: Sequence[int]
) -> tuple[NDArray[Any], list[Opinion]]:
    """Each pixel's id, among some marked labels in ascending order; and the opinions of them."""
    whole = looker.whole
    height, width = shape_of(whole)
    scale = min((_CELLS / (height * width)) ** 0.5, 1)
    shape = max(round(height * scale), min(height, 16)), max(round(width * scale), min(width, 16))
    marks = [looker.marks_in(whole, label, shape)[0] for label in labels]
    logits = np.array([looker.look(label, whole).on(whole, shape) for label in labels])
    winners = _reached(logits, marks).argmax(0)
    for number, label in enumerate(labels):
        won = (winners == number) | marks[number]
        window = around(Opinion(label, whole, logits[number]).box_of(won), whole)
        if np.prod(shape_of(window)) < _WORTH_A_LOOK * height * width:
            inside = cells_of(window, whole, shape)
            closer = looker.look(label, window).on(whole, shape)[inside]
            logits[number][inside] += _CLOSER_WEIGHT * (closer - logits[number][inside])
    logits = _reached(logits - _colour_prices(looker, labels, shape), marks)
    opinions = [Opinion(label, whole, plane) for label, plane in zip(labels, logits, strict=True)]

    def costs_on(shape: tuple[int, ...]) -> Floats:
        return -np.array([opinion.on(whole, shape) for opinion in opinions])

    fixed, (y, x, values) = np.zeros((height, width), np.uint8), looker.marked(whole)
    fixed[y, x] = numbered(values[None], labels)[0] if len(values) else 0
    chosen = partitioner.solve(whole, whole, 1 / scale, costs_on, fixed)
    return restore_ids(chosen, labels), opinions


def vacate(
    looker: Looker,
    partitioner: Partitioner,
    label: int,
    leaving: Collection[int],
    kept: Region | None,
) -> None:
    """Give a label's unmarked pixels to the background or, with none, to neighbours that stay."""
    draft = looker.draft
    if is_empty(draft.box_of(label)):
        return
    box = overlap(grown(draft.box_of(label), 1), looker.whole)
    labels = draft.labels.read(box)
    going = (labels == label) & (draft.marks.read(box) == 0)
    if kept:
        going &= ~kept.on(box)
    if draft.background is not None:
        draft.paint(box, going, draft.background)
        return
    touching, counts = np.unique(labels[widened(going, 1)], return_counts=True)
    heirs = [
        id_ for id_ in touching[np.argsort(-counts, kind="stable")].tolist() if id_ not in leaving
    ]
    if len(heirs) == 1:
        draft.paint(box, going, heirs[0])
    elif heirs:
        shared = share_image(looker, partitioner, sorted(heirs[:_MOST_HEIRS]))[0]
        draft.paint(box, going, shared[slices(box)])

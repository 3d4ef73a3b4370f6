"""From opinions of new objects to their pixels. Those that overlap compete."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from scribblecut.core.board import Notes
from scribblecut.core.boxes import Box, grown, is_empty, overlap, shape_of
from scribblecut.engine.addition import Region
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, chance, islands_on
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.planes import Floats

_POSSIBLE = -3.0  # log odds
MOSTLY = 0.7
_UNLIKELY = 1e-4


def _reach(opinion: Opinion) -> Box:
    """The pixels that it may take."""
    box = grown(opinion.box_of(opinion.logits > _POSSIBLE), 2)
    return overlap(box, overlap(opinion.window, opinion.limit or opinion.window))


def _lies_on(shared: float, own: float, other: float) -> bool:
    """Whether an object is a part of another, or in front of it, and not the same thing again."""
    return shared > MOSTLY * own and shared < MOSTLY * other


def _takeable(draft: Draft, opinion: Opinion, box: Box, finished: set[int], marks: Mask) -> Mask:
    """The background's pixels, and those of a finished object that it is marked on or lies on
    but does not swallow. With no background, the labels that came from marks stand for it."""
    labels = draft.labels.read(box)
    free = (labels == opinion.label) | (
        labels == (-1 if draft.background is None else draft.background)
    )
    if free.all():
        return np.asarray(free)
    claimed = labels[opinion.on(box) > 0]
    for label, shared in zip(*np.unique(claimed, return_counts=True), strict=True):
        is_ground = draft.background is None and draft.notes.get(label, Notes()).redraws > 0
        is_on = shared > MOSTLY * claimed.size or 2 * (labels[marks] == label).sum() > marks.sum()
        if is_ground or (
            label in finished and is_on and shared < MOSTLY * draft.objects[label].area
        ):
            free |= labels == label
    return np.asarray(free)


def _costs(
    opinion: Opinion, box: Box, shape: tuple[int, ...], placed: list[Opinion], later: list[Opinion]
) -> Floats:
    """The costs of the rest and of the object. The rest is the background, or the best rival."""
    logits = opinion.on(box, shape)
    if not placed and not later:
        return np.array([np.zeros_like(logits), -logits])
    own = chance(logits)
    nobody, best = 1 - own, np.zeros_like(own)
    for rival in (*placed, *later):
        theirs = chance(rival.on(box, shape))
        if rival in later:
            shared = ((own > 0.5) & (theirs > 0.5)).mean() * np.prod(shape_of(box))
            if _lies_on(shared, opinion.area, rival.area):
                continue
            np.maximum(best, theirs, out=best)
        nobody -= theirs
    rest = np.maximum(np.maximum(nobody, best), np.minimum(1 - own, 0.02))
    return np.asarray(-np.log(np.array([rest, own]) + _UNLIKELY), np.float32)


def _overlooked(opinion: Opinion, box: Box, own: Mask, new: Mask) -> Mask:
    """The new marks that an opinion contradicts from end to end."""
    if not new.any():
        return new
    return new & ~islands_on(new, new & (own == (opinion.on(box) > 0)))


def place(
    draft: Draft, partitioner: Partitioner, opinions: Sequence[Opinion], new: Region | None = None
) -> None:
    """Each in turn, the smallest first, by a partition between it and all that is not it.

    Those of the `new` marks that it overlooks are left contradicted, for corrections. Were they
    obeyed here, each would get its own pixels and nothing more.
    """
    opinions = sorted(opinions, key=lambda opinion: (opinion.area, opinion.window))
    finished = draft.objects.keys() - {opinion.label for opinion in opinions}
    reaches = [_reach(opinion) for opinion in opinions]
    x0, y0, x1, y1 = np.reshape(reaches, (-1, 4)).T
    for turn, (opinion, box) in enumerate(zip(opinions, reaches, strict=True)):
        if is_empty(box):
            continue
        near = np.flatnonzero((x0 < box[2]) & (x1 > box[0]) & (y0 < box[3]) & (y1 > box[1]))
        rivals = [(n, opinions[n]) for n in near if opinions[n].label != opinion.label]
        placed = [rival for n, rival in rivals if n < turn]
        later = [rival for n, rival in rivals if n > turn]
        marks = draft.marks.read(box)
        own = marks == opinion.label + 1
        barred = ~_takeable(draft, opinion, box, finished, own)
        held = marks != 0
        if new is not None:
            held &= ~_overlooked(opinion, box, own, new.on(box))
        own, barred = own & held, barred | held
        fixed = np.where(own, np.uint8(2), barred.view(np.uint8))
        costs_on = partial(_costs, opinion, box, placed=placed, later=later)
        chosen = partitioner.solve(box, opinion.window, opinion.cell, costs_on, fixed)
        if not chosen.any():  # It is too small to pay for its outline.
            chosen = (costs_on(barred.shape).argmin(0) == 1) & ~barred
        draft.paint(box, chosen == 1, opinion.label)

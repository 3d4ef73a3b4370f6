"""From opinions of new objects to their pixels. Those that overlap compete."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from scribblecut.core.boxes import Box, grown, is_empty, overlap, shape_of
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, chance
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.planes import Floats

_POSSIBLE = -3.0  # log odds
_MOSTLY = 0.7
_UNLIKELY = 1e-4


def _reach(opinion: Opinion) -> Box:
    """The pixels that it may take."""
    box = grown(opinion.box_of(opinion.logits > _POSSIBLE), 2)
    return overlap(box, overlap(opinion.window, opinion.limit or opinion.window))


def _lies_on(shared: float, own: float, other: float) -> bool:
    """Whether an object is a part of another, or in front of it, and not the same thing again."""
    return shared > _MOSTLY * own and shared < _MOSTLY * other


def _takeable(draft: Draft, opinion: Opinion, box: Box, finished: set[int], marks: Mask) -> Mask:
    """The background's pixels, and those of a finished object that it is marked on or lies on."""
    labels = draft.labels.read(box)
    if draft.background is None:
        return np.ones(labels.shape, np.bool_)
    free = (labels == draft.background) | (labels == opinion.label)
    if not finished or free.all():
        return np.asarray(free)
    claimed = labels[opinion.on(box) > 0]
    for label, shared in zip(*np.unique(claimed, return_counts=True), strict=True):
        if label in finished and (
            _lies_on(shared, claimed.size, draft.objects[label].area)
            or (labels[marks] == label).any()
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
        nobody -= theirs
        shared = ((own > 0.5) & (theirs > 0.5)).mean() * np.prod(shape_of(box))
        if rival in later and not _lies_on(shared, opinion.area, rival.area):
            np.maximum(best, theirs, out=best)
    rest = np.maximum(np.maximum(nobody, best), np.minimum(1 - own, 0.02))
    return np.asarray(-np.log(np.array([rest, own]) + _UNLIKELY), np.float32)


def place(draft: Draft, partitioner: Partitioner, opinions: Sequence[Opinion]) -> None:
    """Each in turn, the smallest first, by a partition between it and all that is not it."""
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
        barred = (marks != 0) | ~_takeable(draft, opinion, box, finished, own)
        fixed = np.where(own, np.uint8(2), barred.view(np.uint8))
        costs_on = partial(_costs, opinion, box, placed=placed, later=later)
        chosen = partitioner.solve(box, opinion.window, opinion.cell, costs_on, fixed)
        if not chosen.any():  # It is too small to pay for its outline.
            chosen = (costs_on(barred.shape).argmin(0) == 1) & ~barred
        draft.paint(box, chosen == 1, opinion.label)

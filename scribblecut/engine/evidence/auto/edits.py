"""Corrections: the labels change around marks that contradict them, and nowhere else.

While an object is still a guess from its marks, a correction may redraw all of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.board import Notes
from scribblecut.core.boxes import Box, contains, grown, is_empty, overlap, shape_of, union
from scribblecut.engine.addition import Addition
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.finding import from_marks, on_marks, reaches_rim
from scribblecut.engine.evidence.auto.looks import Looker, around, cells_at, share_of, side_for
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, cells_of, islands_on, widened
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.placing import place
from scribblecut.engine.evidence.auto.planes import Floats, doubted, resized

_APART = 32  # pixels: marks that are farther from each other are separate corrections
_LEAST_WINDOW = 100  # pixels
_LEAST_SHARE = 0.4  # of the object's window
_PER_DEPTH = 8  # the window's side, over the marks' distance from the outline
_SLIGHT = 0.025  # of the object's side: marks so near its outline only touch it up
_LOCAL_SIDE, _REDRAW_SIDE = 128, 160  # of the network's square, at most
_PUSH = 2.0  # log odds, for the marks' label, on the marks. It fades over their depth.
_MARGIN = 2  # cells, for a boundary to settle in


@dataclass(frozen=True, eq=False)
class Correction:
    """Marks of the `winner` on pixels that the `loser` has."""

    winner: int
    loser: int
    y: NDArray[np.intp]
    x: NDArray[np.intp]

    @property
    def box(self) -> Box:
        return int(self.x.min()), int(self.y.min()), int(self.x.max()) + 1, int(self.y.max()) + 1

    def cells(self, window: Box, shape: tuple[int, ...]) -> Mask:
        return cells_at(self.y - window[1], self.x - window[0], window, shape)


def corrections_in(draft: Draft, addition: Addition) -> Iterator[Correction]:
    """Each is looked for only once those before it are made, since they may have settled it."""
    box, marks = addition.marked_box, addition.marks
    labels = draft.labels.read(box)
    y, x = np.divmod(
        np.flatnonzero((marks != 0) & (marks - np.uint8(1) != labels)), max(marks.shape[1], 1)
    )
    if not len(y):
        return
    apart = max(_APART, max(marks.shape) // 24)
    patches = np.zeros((y.max() // apart + 1, x.max() // apart + 1), np.uint8)
    patches[y // apart, x // apart] = 1
    places = cv2.connectedComponents(patches)[1][y // apart, x // apart]
    keys = (marks[y, x].astype(np.int64) - 1) << 40 | labels[y, x].astype(np.int64) << 20 | places
    order = np.argsort(keys, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        first = y[group[0]], x[group[0]]
        found = Correction(
            int(marks[first]) - 1, int(labels[first]), y[group] + box[1], x[group] + box[0]
        )
        now = draft.labels.read(part := found.box)[found.y - part[1], found.x - part[0]]
        if (still := now == found.loser).any():
            yield replace(found, y=found.y[still], x=found.x[still])


def _subject(draft: Draft, correction: Correction) -> int:
    """The label to look at: of the two, the one that is more like an object."""
    winner, loser = correction.winner, correction.loser
    if winner == draft.background:
        return loser
    if draft.background is not None or winner not in draft.objects:
        return winner
    return min(winner, loser, key=lambda label: np.prod(shape_of(draft.box_of(label))))


def _window(looker: Looker, subject: int, correction: Correction, redraw: bool) -> Box:
    """The whole object, or less of it the nearer the marks are to its outline."""
    whole = around(union(looker.draft.box_of(subject), correction.box), looker.whole)
    side = max(shape_of(whole))
    least = max(_LEAST_WINDOW, int(_LEAST_SHARE * side))
    if redraw or least > 0.8 * side:
        return whole
    room = max(int(_PER_DEPTH * _depth(looker, subject, correction, side / _PER_DEPTH)), least)
    if room + max(shape_of(correction.box)) > 0.8 * side:
        return whole
    return around(grown(correction.box, room // 2), looker.whole, 1)


def _depth(looker: Looker, subject: int, correction: Correction, most: float) -> float:
    """How far the marks reach from the subject's outline, in pixels, up to `most`."""
    reach = overlap(grown(correction.box, int(most) + 1), looker.whole)
    wrong = (looker.draft.labels.read(reach) == subject) != (subject == correction.winner)
    away = cv2.distanceTransform(wrong.view(np.uint8), cv2.DIST_L2, 3)
    return min(float(away[correction.y - reach[1], correction.x - reach[0]].max()), most)


def correct(looker: Looker, partitioner: Partitioner, correction: Correction) -> list[Opinion]:
    draft, subject = looker.draft, _subject(looker.draft, correction)
    gains, extent = subject == correction.winner, draft.box_of(subject)
    notes = draft.notes.get(subject, Notes())
    apart = gains and is_empty(overlap(grown(extent, max(shape_of(extent))), correction.box))
    redraw = notes.redraws > 0 and draft.background in (correction.winner, correction.loser)
    if redraw:
        notes = replace(notes, redraws=0 if apart else notes.redraws - 1)
        slight = _SLIGHT * max(shape_of(extent))
        redraw = _depth(looker, subject, correction, slight) >= slight
    if gains and notes.box and not contains(notes.box, correction.box):
        notes = replace(notes, box=None)  # The mark shows that the box was too small.
    if subject in draft.notes:
        draft.notes[subject] = notes
    if apart:  # It is another thing of that label.
        place(draft, partitioner, opinions := list(from_marks(looker, subject, correction.box)))
        return opinions

    window = _window(looker, subject, correction, redraw)
    seen, changes = _changes(looker, subject, correction, window, redraw)
    while reaches_rim(changes, seen.window, looker.whole):
        window = around(seen.window, looker.whole, 1.7)
        seen, changes = _changes(looker, subject, correction, window, redraw)
    _settle(draft, partitioner, correction, seen, changes, redraw)
    return [seen]


def _changes(
    looker: Looker, subject: int, correction: Correction, window: Box, redraw: bool
) -> tuple[Opinion, Mask]:
    """The subject's new opinion, and its cells that may change."""
    gains = subject == correction.winner
    side = min(side_for(window), _REDRAW_SIDE if redraw else _LOCAL_SIDE)
    last = share_of(looker.draft.labels.read(window) == subject, side)
    half = resized(last, side // 2, side // 2)
    half, nearness = doubted(half, correction.cells(window, half.shape), gains, redraw)
    box = looker.draft.notes.get(subject, Notes()).box
    seen = looker.look(subject, window, side, last=half, box=box)
    push = resized(nearness, side, side) * np.float32(_PUSH if gains else -_PUSH)
    seen = replace(seen, logits=seen.logits + push)
    had, marked = last > 0.5, correction.cells(window, last.shape)
    if redraw:
        seen, found = on_marks(looker, seen)
        return seen, (found != had) | marked
    return seen, islands_on(((seen.logits > 0) == gains) & (had != gains), marked)


def _settle(
    draft: Draft, partitioner: Partitioner, correction: Correction,
    seen: Opinion, changes: Mask, redraw: bool,
) -> None:  # fmt: skip
    """A partition between the two labels, on the cells that change and a margin."""
    subject, other = seen.label, correction.winner + correction.loser - seen.label
    free = replace(seen, logits=widened(changes, _MARGIN) - np.float32(0.5))
    box = overlap(grown(seen.box_of(free.logits > 0), 1), seen.window)
    labels, marks = draft.labels.read(box), draft.marks.read(box)
    own = labels == subject
    yielding = (own | (labels == other)) if redraw else labels == correction.loser
    allowed = yielding & (free.on(box) > 0)
    if limit := draft.notes.get(subject, Notes()).box:
        outside = ~own
        outside[cells_of(limit, box, own.shape)] = False
        allowed &= ~outside
    fixed = (own + np.uint8(1)) * ~allowed
    np.copyto(fixed, (marks == subject + 1) + np.uint8(1), where=marks != 0)

    def costs_on(shape: tuple[int, ...]) -> Floats:
        return np.array([np.zeros(shape, np.float32), -seen.on(box, shape)])

    chosen = partitioner.solve(box, seen.window, seen.cell, costs_on, fixed) == 1
    draft.paint(
        box, (chosen != own) & allowed, np.where(chosen, np.uint16(subject), np.uint16(other))
    )

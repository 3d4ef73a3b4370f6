"""Corrections: the labels change around marks that contradict them, and nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.board import Notes
from scribblecut.core.boxes import Box, contains, grown, is_empty, overlap, shape_of, union
from scribblecut.engine.addition import Addition
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.finding import from_marks, reaches_rim
from scribblecut.engine.evidence.auto.looks import Looker, around, cells_at, share_of
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, cells_of, islands_on, widened
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.placing import place
from scribblecut.engine.evidence.auto.planes import Floats

_APART = 32  # pixels: marks that are farther from each other are separate corrections
_LEAST_WINDOW = 100  # pixels
_LEAST_SHARE = 0.4  # of the object's window
_PER_DEPTH = 8  # the window's side, over the marks' distance from the outline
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
    reach = overlap(grown(correction.box, side // _PER_DEPTH), whole)
    beyond = (looker.draft.labels.read(reach) == subject) == (subject == correction.winner)
    if not beyond.any():
        return whole
    away = cv2.distanceTransform((~beyond).view(np.uint8), cv2.DIST_L2, 3)
    depth = away[correction.y - reach[1], correction.x - reach[0]].max()
    room = max(int(_PER_DEPTH * depth), least)
    if room + max(shape_of(correction.box)) > 0.8 * side:
        return whole
    return around(grown(correction.box, room // 2), looker.whole, 1)


def correct(looker: Looker, partitioner: Partitioner, correction: Correction) -> list[Opinion]:
    draft, subject = looker.draft, _subject(looker.draft, correction)
    gains, extent = subject == correction.winner, draft.box_of(subject)
    notes = draft.notes.get(subject, Notes())
    if gains and notes.box and not contains(notes.box, correction.box):
        notes = replace(notes, box=None)  # The mark shows that the box was too small.
    redraw = notes.redraws > 0 and draft.background in (correction.winner, correction.loser)
    if subject in draft.notes:
        draft.notes[subject] = replace(notes, redraws=max(notes.redraws - 1, 0))
    if gains and is_empty(overlap(grown(extent, max(shape_of(extent))), correction.box)):
        opinions = list(from_marks(looker, subject, correction.box))  # another thing, of that label
        place(draft, partitioner, opinions)
        return opinions

    other = correction.loser if gains else correction.winner
    window = _window(looker, subject, correction, redraw)
    while True:
        last = draft.labels.read(window) == subject
        seen = looker.look(subject, window, last=last, box=notes.box)
        side = len(seen.logits)
        had, marked = share_of(last, side) > 0.5, correction.cells(window, seen.logits.shape)
        changes = (seen.logits > 0) != had
        if redraw:
            changes &= had | islands_on(seen.logits > 0, had | marked)
            changes |= marked
        else:
            changes = islands_on(changes & (had != gains), marked)
        if not reaches_rim(changes, window, looker.whole):
            break
        window = around(window, looker.whole, 1.7)

    free = replace(seen, logits=widened(changes, _MARGIN) - np.float32(0.5))
    box = overlap(grown(seen.box_of(free.logits > 0), 1), window)
    labels, marks = draft.labels.read(box), draft.marks.read(box)
    own = labels == subject
    allowed = (free.on(box) > 0) & (
        (own | (labels == other)) if redraw else labels == correction.loser
    )
    if notes.box:
        outside = ~own
        outside[cells_of(notes.box, box, own.shape)] = False
        allowed &= ~outside
    fixed = (own + np.uint8(1)) * ~allowed
    np.copyto(fixed, (marks == subject + 1) + np.uint8(1), where=marks != 0)

    def costs_on(shape: tuple[int, ...]) -> Floats:
        return np.array([np.zeros(shape, np.float32), -seen.on(box, shape)])

    chosen = partitioner.solve(box, window, seen.cell, costs_on, fixed) == 1
    draft.paint(box, (chosen != own) & allowed, np.where(chosen, subject, other))
    return [seen]

"""Corrections: the labels change around marks that contradict them, and nowhere else.

While an object is still a guess from its marks, a correction may redraw all of it.
"""

from dataclasses import replace

import cv2
import numpy as np

from scribblecut.core.board import Notes
from scribblecut.core.boxes import Box, contains, grown, is_empty, overlap, shape_of, union
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto import things
from scribblecut.engine.evidence.auto.corrections import Correction
from scribblecut.engine.evidence.auto.finding import on_marks, reaches_rim
from scribblecut.engine.evidence.auto.looks import Looker, around, share_of, side_for
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, cells_of, islands_on, widened
from scribblecut.engine.evidence.auto.partition import Partitioner
from scribblecut.engine.evidence.auto.placing import place
from scribblecut.engine.evidence.auto.planes import Floats, doubted, resized

_LEAST_WINDOW = 100  # pixels
_LEAST_SHARE = 0.4  # of the object's window
_PER_DEPTH = 8  # the window's side, over the marks' distance from the outline
_SLIGHT = 0.025  # of the object's side: marks so near its outline only touch it up
_SPARSEST = 4  # an object's window, over the side of a square of its area
_OFF_OUTLINE = 6  # pixels: marks that lie deeper may be on a thing of their own
_LOCAL_SIDE, _REDRAW_SIDE = 128, 160  # of the network's square, at most
_PUSH = 2.0  # log odds, for the marks' label, on the marks. It fades over their depth.
_FAR = 0.5  # of the side of a square of an object's area
_MARGIN = 2  # cells, for a boundary to settle in


def _subject(draft: Draft, correction: Correction) -> int:
    """The label to look at: of the two, the one that is more like an object."""
    winner, loser = correction.winner, correction.loser
    if loser == draft.background:
        return winner
    if winner == draft.background or is_empty(draft.box_of(winner)):
        return loser
    if draft.background is not None:
        return winner
    return min(winner, loser, key=lambda label: np.prod(shape_of(draft.box_of(label))))


def _window(looker: Looker, subject: int, correction: Correction, redraw: bool) -> Box:
    """The whole object, or less of it the nearer the marks are to its outline."""
    whole = around(union(looker.draft.box_of(subject), correction.box), looker.whole)
    side = max(shape_of(whole))
    # A label of many things that lie far apart is no larger for the room between them.
    size = min(side, _SPARSEST * looker.draft.objects[subject].area ** 0.5)
    least = max(_LEAST_WINDOW, int(_LEAST_SHARE * size))
    if redraw or least > 0.8 * side:
        return whole
    room = max(int(_PER_DEPTH * _depth(looker, subject, correction, size / _PER_DEPTH)), least)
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
    gains, notes = subject == correction.winner, draft.notes.get(subject, Notes())
    on_ground = draft.background in (correction.winner, correction.loser)
    if gains and notes.box and not contains(notes.box, correction.box):
        draft.notes[subject] = notes = replace(notes, box=None)  # It was too small.
    redraw = on_ground and notes.redraws > 0
    if gains and (found := _another_thing(looker, correction, redraw)):
        place(draft, partitioner, found)
        if redraw:  # A redrawing would have to take in both.
            draft.notes[subject] = replace(notes, redraws=0)
        return found
    if redraw:
        draft.notes[subject] = replace(notes, redraws=notes.redraws - 1)
        slight = _SLIGHT * max(shape_of(draft.box_of(subject)))
        redraw = _depth(looker, subject, correction, slight) >= slight

    window = _window(looker, subject, correction, redraw)
    seen, changes, heeded = _changes(looker, subject, correction, window, redraw)
    while reaches_rim(changes, seen.window, looker.whole):
        window = around(seen.window, looker.whole, 1.7)
        seen, changes, heeded = _changes(looker, subject, correction, window, redraw)
    parts = []
    is_object = draft.background is not None or correction.winner not in draft.objects
    if is_object and not gains and not (redraw and heeded):
        deep = _depth(looker, subject, correction, _OFF_OUTLINE) >= _OFF_OUTLINE
        parts = things.parts_under(looker, correction) if deep else []
    _settle(draft, partitioner, correction, seen, changes, redraw)
    for part in parts:
        _settle(draft, partitioner, correction, part, part.logits < 0, redraw=False)
    return [seen]


def _another_thing(looker: Looker, correction: Correction, redraw: bool) -> list[Opinion]:
    """What the marks are on, if that is one more thing of their label and no part of the rest."""
    draft, label = looker.draft, correction.winner
    extent = draft.box_of(label)
    if is_empty(overlap(grown(extent, max(shape_of(extent))), correction.box)):
        return things.under(looker, correction)
    # While an object is a guess, marks near it more likely show how large it is.
    least = max(_OFF_OUTLINE, redraw * _FAR * draft.objects[label].area ** 0.5)
    if correction.loser != draft.background or _depth(looker, label, correction, least) < least:
        return []
    return things.separate_under(looker, correction)


def _changes(
    looker: Looker, subject: int, correction: Correction, window: Box, redraw: bool
) -> tuple[Opinion, Mask, bool]:
    """The subject's new opinion, its cells that may change, and whether the network agrees with
    the marks unpushed."""
    gains = subject == correction.winner
    side = min(side_for(window), _REDRAW_SIDE if redraw else _LOCAL_SIDE)
    last = share_of(looker.draft.labels.read(window) == subject, side)
    half = resized(last, side // 2, side // 2)
    half, away = doubted(half, correction.cells(window, half.shape), gains, redraw)
    box = looker.draft.notes.get(subject, Notes()).box
    seen, sign = looker.look(subject, window, side, last=half, box=box), 1 if gains else -1
    push = resized(sign * _PUSH * np.exp(-0.5 * np.minimum(away, 6) ** 2), side, side)
    heeded = bool(sign * seen.logits[abs(push) >= 0.9 * abs(push).max()].mean() > 0)
    seen = replace(seen, logits=seen.logits + push)
    had, marked = last > 0.5, correction.cells(window, last.shape)
    if redraw:
        seen, found = on_marks(looker, seen)
        return seen, (found != had) | marked, heeded
    return seen, islands_on(((seen.logits > 0) == gains) & (had != gains), marked), heeded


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

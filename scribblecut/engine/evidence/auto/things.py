"""The thing that a correction's marks are on, seen by itself: to be added, or taken away whole."""

from dataclasses import replace

import cv2
import numpy as np

from scribblecut.engine.evidence.auto.corrections import Correction
from scribblecut.engine.evidence.auto.finding import from_marks, judged
from scribblecut.engine.evidence.auto.looks import Looker, share_of
from scribblecut.engine.evidence.auto.opinion import NEVER, Mask, Opinion, widened
from scribblecut.engine.evidence.auto.placing import MOSTLY

_SURE = 0.7
_TOUCHING = 0.05  # of a thing: no more of a separate one has its label already
_SLIVER = 2  # cells, on each side of its middle


def under(looker: Looker, correction: Correction) -> list[Opinion]:
    label, box = correction.winner, correction.box
    return [judged(looker, seen) for seen in from_marks(looker.focused(label, box), label, box)]


def _cells_with(looker: Looker, label: int, seen: Opinion) -> Mask:
    return share_of(looker.draft.labels.read(seen.window) == label, len(seen.logits)) > 0.5


def separate_under(looker: Looker, correction: Correction) -> list[Opinion]:
    """Nothing, unless it is clear and lies apart from the rest of its label."""
    found = under(looker, correction)
    for seen in found:
        if seen.certainty < _SURE:
            return []
        if _cells_with(looker, seen.label, seen)[seen.logits > 0].mean() > _TOUCHING:
            return []
    return found


def parts_under(looker: Looker, correction: Correction) -> list[Opinion]:
    """Opinions of the loser, less each clear thing that is only a part of it."""
    parts, loser = [], correction.loser
    for seen in under(looker, correction):
        had, taken = _cells_with(looker, loser, seen), seen.logits > 0
        share = np.count_nonzero(had & taken) * seen.cell**2 / looker.draft.objects[loser].area
        if seen.certainty >= _SURE and share < MOSTLY:
            # Where the two outlines differ, slivers would be left around the part.
            rest, square = had & ~taken, np.ones((2 * _SLIVER + 1,) * 2, np.uint8)
            solid = widened(cv2.erode(rest.view(np.uint8), square) > 0, _SLIVER + 1)
            gone = widened(taken, 3 * _SLIVER) & ~solid
            logits = np.where(gone, np.float32(NEVER), -seen.logits)
            parts.append(replace(seen, label=loser, logits=logits))
    return parts

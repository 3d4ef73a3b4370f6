"""The thing that a correction's marks are on, seen by itself: to be added, or taken away whole."""

from dataclasses import replace

import cv2
import numpy as np

from scribblecut.engine.evidence.auto.corrections import Correction
from scribblecut.engine.evidence.auto.finding import from_marks, judged, on_marks
from scribblecut.engine.evidence.auto.looks import Looker, share_of
from scribblecut.engine.evidence.auto.opinion import NEVER, Mask, Opinion, widened
from scribblecut.engine.evidence.auto.placing import MOSTLY

_SURE = 0.6
_SURER, _STEEPER = 0.6, 5.0  # log odds above the usual, and times as steep
_TOUCHING = 0.05  # of a thing: no more of a separate one has its label already
_SLIVER = 2  # cells, on each side of its middle


def under(looker: Looker, correction: Correction) -> list[Opinion]:
    found = from_marks(looker.focused(correction.box), correction.winner, correction.box)
    return [judged(looker, seen) for seen in found]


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
    loser, area, parts = correction.loser, looker.draft.objects[correction.loser].area, []

    def is_part(seen: Opinion) -> bool:
        shared = np.count_nonzero(_cells_with(looker, loser, seen) & (seen.logits > 0))
        return bool(seen.certainty >= _SURE and shared * seen.cell**2 < MOSTLY * area)

    for seen in under(looker, correction):
        if not is_part(seen) and seen.area:  # Then it is where the network is surer than usual.
            usual = np.median(seen.logits[seen.logits > 0])
            surer = np.asarray(_STEEPER * (seen.logits - usual - _SURER), np.float32)
            found = on_marks(looker.focused(correction.box), replace(seen, logits=surer, trust=1))
            seen = judged(looker, found[0])
        if is_part(seen):
            parts.append(_without(_cells_with(looker, loser, seen), seen, loser))
    return parts


def _without(had: Mask, part: Opinion, label: int) -> Opinion:
    """Where a part's outline is not quite the label's, the slivers between them go too."""
    taken, square = part.logits > 0, np.ones((2 * _SLIVER + 1,) * 2, np.uint8)
    solid = widened(cv2.erode((had & ~taken).view(np.uint8), square) > 0, _SLIVER + 1)
    gone = widened(taken, 3 * _SLIVER) & ~solid
    return replace(part, label=label, logits=np.where(gone, np.float32(NEVER), -part.logits))

"""The marks that contradict the labels, in groups that are each mended by themselves."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box
from scribblecut.engine.addition import Addition
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.looks import cells_at
from scribblecut.engine.evidence.auto.opinion import Mask

_GAP = 32  # pixels: marks that are farther from each other are separate corrections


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

    def left_in(self, draft: Draft) -> Self | None:
        """What earlier corrections have not settled of it."""
        box = self.box
        still = draft.labels.read(box)[self.y - box[1], self.x - box[0]] == self.loser
        return replace(self, y=self.y[still], x=self.x[still]) if still.any() else None


def corrections_in(draft: Draft, addition: Addition) -> list[Correction]:
    box, marks = addition.marked_box, addition.marks
    labels = draft.labels.read(box)
    wrong = np.flatnonzero((marks != 0) & (marks - np.uint8(1) != labels))
    if not len(wrong):
        return []
    (y, x), gap = np.divmod(wrong, marks.shape[1]), max(_GAP, max(marks.shape) // 24)
    patches = np.zeros((y.max() // gap + 1, x.max() // gap + 1), np.uint8)
    patches[y // gap, x // gap] = 1
    places = cv2.connectedComponents(patches)[1][y // gap, x // gap]
    winners, losers = marks[y, x].astype(np.int64) - 1, labels[y, x].astype(np.int64)
    order = np.argsort(keys := winners << 40 | losers << 20 | places, kind="stable")
    return [
        Correction(int(winners[own[0]]), int(losers[own[0]]), y[own] + box[1], x[own] + box[0])
        for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    ]

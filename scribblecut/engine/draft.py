"""A board while one edit works on it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.board import Board, Notes
from scribblecut.core.boxes import NOWHERE, Box, box_of, contains, grown, is_empty, union
from scribblecut.core.objects import ObjectSummary, measure
from scribblecut.core.sheet import Sheet
from scribblecut.engine.addition import Addition, Region

_ABSENT = ObjectSummary()


class Draft:
    """Keeps each object's box and area right, at the cost of what is written alone."""

    def __init__(self, board: Board) -> None:
        self.labels, self.marks, self.background = board.labels, board.marks, board.background
        self.objects, self.notes = dict(board.objects), dict(board.notes)
        self.is_new = not board.method  # It has had no prompt.
        self.is_blank = self.is_new  # Its pixels have no label.
        self._touched = set[int]()

    def write(self, box: Box, labels: NDArray[Any]) -> None:
        if is_empty(box):
            return
        old = {} if self.is_blank else measure(self.labels.read(box), box)
        new, self.is_blank = measure(labels, box), False
        self.labels = self.labels.written(box, labels)
        for label in sorted((old.keys() | new.keys()) - {self.background}):
            was, now = old.get(label, _ABSENT), new.get(label, _ABSENT)
            if was != now:
                self._update(label, was, now)

    def _update(self, label: int, was: ObjectSummary, now: ObjectSummary) -> None:
        whole = self.objects.get(label, _ABSENT)
        self._touched.add(label)
        area, box = whole.area + now.area - was.area, union(whole.box, now.box)
        if whole.area == was.area:
            box = now.box
        elif not (contains(now.box, was.box) or contains(grown(whole.box, -1), was.box)):
            box = box_of(self.labels.read(box) == label, box)
        self.objects[label] = ObjectSummary(box, area, whole.certainty)

    def paint(self, box: Box, where: NDArray[np.bool_], label: int | NDArray[Any]) -> None:
        """Give some pixels of a box a label, or each its own."""
        highest = max(self.labels.highest, np.max(label, initial=0))
        labels = self.labels.read(box, np.min_scalar_type(highest))
        if (where & (labels != label)).any():
            np.copyto(labels, label, "unsafe", where)
            self.write(box, labels)

    def replace_labels(self, labels: NDArray[Any]) -> None:
        self.is_blank = True
        self.objects, self._touched = {}, set(self.notes)
        self.write(self.labels.box, labels)

    def take(self, addition: Addition, *, afresh: bool) -> None:
        """Put its marks and boxes in the place of those that they replace. No pixel is labelled.

        A method that solves `afresh` has one box, and labels only after the last addition.
        """
        self.is_new = False
        self._touched |= {*addition.removed, *addition.boxes, *addition.masks}
        if addition.background != self.background:
            self.background, self.is_blank = addition.background, False
            self.labels = Sheet.filled(self.labels.width, self.labels.height, self.background or 0)
        for label in addition.removed:
            self._unmark(label, self.labels.box if afresh else self.box_of(label))
        for label in (*addition.removed, *addition.masks):
            self.notes.pop(label, None)
        for label, region in addition.masks.items() if addition.keep else ():
            self._unmark(label, union(self.box_of(label), region.box), region)
        if afresh:
            standing = self.objects.keys() - set(addition.removed) | addition.marked.keys()
            self.objects = {label: _ABSENT for label in standing if label != self.background}
            self.notes = {} if addition.boxes else self.notes
        self.notes |= {label: Notes(box) for label, box in addition.boxes.items()}
        marks, earlier = addition.marks, self.marks.read(addition.marked_box)
        marks = np.where(marks, marks, earlier) if earlier.any() else marks
        self.marks = self.marks.written(addition.marked_box, marks)

    def _unmark(self, label: int, box: Box, mask: Region | None = None) -> None:
        """Take away the marks that contradict a label's mask. With none, those are all its own."""
        if (marks := self.marks.read(box)).any():
            agrees = (marks == label + 1) == (False if mask is None else mask.on(box))
            self.marks = self.marks.written(box, marks * agrees)

    def box_of(self, label: int) -> Box:
        return self.objects[label].box if label in self.objects else NOWHERE

    def set_certainty(self, label: int, certainty: float | None) -> None:
        self._touched.add(label)
        self.objects[label] = replace(self.objects.get(label, _ABSENT), certainty=certainty)

    def tidy(self) -> None:
        """An object with no pixel goes, unless a box still asks for it."""
        for label in [id_ for id_ in self._touched if not self.objects.get(id_, _ABSENT).area]:
            if label in self.notes and self.notes[label].box:
                self.objects[label] = ObjectSummary(certainty=0)
            else:
                self.objects.pop(label, None)
                self.notes.pop(label, None)
        self._touched.clear()

    def finished(self, method: str) -> Board:
        self.tidy()
        return Board(self.labels, self.marks, self.background, self.objects, self.notes, method)

"""An image's labels with the prompts in force, and the change that one edit makes to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, shape_of
from scribblecut.core.objects import ObjectSummary
from scribblecut.core.result import Result, changed
from scribblecut.core.run_lengths import RunLengths, encode_run_lengths
from scribblecut.core.sheet import Sheet


@dataclass(frozen=True, slots=True)
class Notes:
    """What an edit must know of an object, besides its pixels.

    Attributes:
        box: The box in force, which it keeps within.
        redraws: How many more corrections may reshape all of it, as after a first click.
    """

    box: Box | None = None
    redraws: int = 0


@dataclass(frozen=True, eq=False)
class Board:
    """All that the next edit depends on, besides the image. It never changes.

    Attributes:
        labels: The last answer, in the caller's ids.
        marks: 0, or the id that was marked there plus one.
        objects: Every label but the background.
        method: The method that gave the answer, or "" before the first.
    """

    labels: Sheet
    marks: Sheet
    background: int | None = None
    objects: Mapping[int, ObjectSummary] = field(default_factory=dict)
    notes: Mapping[int, Notes] = field(default_factory=dict)
    method: str = ""

    @classmethod
    def blank(cls, width: int, height: int) -> Self:
        return cls(Sheet.filled(width, height), Sheet.filled(width, height))

    @property
    def label_ids(self) -> tuple[int, ...]:
        objects, background = self.objects, self.background
        return tuple(sorted(objects if background is None else [background, *objects]))

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + self.marks.nbytes + 400 * len(self.objects)


@dataclass(frozen=True, eq=False)
class Patch:
    """The values of a box, as runs."""

    box: Box
    runs: RunLengths

    @classmethod
    def of(cls, values: NDArray[Any], box: Box) -> Self:
        return cls(box, encode_run_lengths(values))

    @property
    def values(self) -> NDArray[Any]:
        return np.repeat(*self.runs).reshape(shape_of(self.box))


@dataclass(frozen=True, eq=False)
class Delta:
    """What turns one board into another. In `objects` and `notes`, None stands for one that goes.

    Attributes:
        marked: 1 where a pixel is marked. A marked pixel has its label, so that is all there is.
    """

    labels: Patch
    marked: Patch
    background: int | None
    objects: Mapping[int, ObjectSummary | None]
    notes: Mapping[int, Notes | None]
    method: str

    @classmethod
    def between(cls, before: Board, after: Board) -> Self:
        labels = before.labels.differences(after.labels)
        marked = before.marks.differences(after.marks)
        return cls(
            Patch.of(after.labels.read(labels), labels),
            Patch.of((after.marks.read(marked) != 0).view(np.uint8), marked),
            after.background,
            _changes(before.objects, after.objects),
            _changes(before.notes, after.notes),
            after.method,
        )

    def applied(self, board: Board) -> Board:
        labels = board.labels.written(self.labels.box, self.labels.values)
        ids = labels.read(self.marked.box, np.min_scalar_type(labels.highest + 1))
        return Board(
            labels,
            board.marks.written(self.marked.box, (ids + 1) * self.marked.values),
            self.background,
            with_changes(board.objects, self.objects),
            with_changes(board.notes, self.notes),
            self.method,
        )


def _changes[T](before: Mapping[int, T], after: Mapping[int, T]) -> dict[int, T | None]:
    changes: dict[int, T | None] = dict.fromkeys(before.keys() - after.keys())
    return changes | {label: new for label, new in after.items() if before.get(label) is not new}


def with_changes[T](before: Mapping[int, T], changes: Mapping[int, T | None]) -> dict[int, T]:
    after = dict(before)
    for label, new in changes.items():
        if new is None:
            after.pop(label, None)
        else:
            after[label] = new
    return after


def answer_on(board: Board, diagnostics: Result) -> Result:
    """A result with a board's labels and objects."""
    return changed(
        diagnostics,
        labels=board.labels,
        label_ids=board.label_ids,
        background=board.background,
        objects={label: board.objects[label] for label in sorted(board.objects)},
    )

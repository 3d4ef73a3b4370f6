"""All prompts so far, in the form that the methods take which solve them afresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import NOWHERE, Box
from scribblecut.core.limits import MAX_LABEL_ID
from scribblecut.core.look_up import look_up
from scribblecut.core.objects import measure
from scribblecut.core.shapes import check_label_count
from scribblecut.engine.draft import Draft


@dataclass(frozen=True, eq=False)
class Marks:
    """Prompts as pixels, with labels numbered from 0.

    Attributes:
        pixels: H x W, C order: 0 where unmarked, otherwise the label's number plus one. It holds
            what the caller marked and nothing else: the box is not painted into it.
        count: The number of labels, at least 2. Only `background` and `box_label` may have no
            marked pixel.
        box: Half-open (x0, y0, x1, y1), not empty and within the image.
        box_label: The number of the box's object, where there is a box.
        background: The number of the label that takes the unmarked pixels outside the box or,
            with no box, whatever is none of the marked objects. None if no label has that role.
    """

    pixels: NDArray[np.uint8]
    count: int
    box: Box | None = None
    box_label: int | None = None
    background: int | None = None


def marks_of(draft: Draft) -> tuple[Marks, tuple[int, ...]]:
    """The marks, and the id of each label number, ascending."""
    marked = draft.marks.read()
    boxes = {label: notes.box for label, notes in draft.notes.items() if notes.box}
    background = () if draft.background is None else (draft.background,)
    ids = sorted({*marked_in(marked), *boxes, *background})
    check_label_count(len(ids))
    if len(ids) == 1:  # It takes every pixel, and the solvers want a second label.
        return Marks(np.ones(marked.shape, np.uint8), 2, background=1), (ids[0],)
    box_label, box = next(iter(boxes.items()), (None, None))
    roles = (None if id_ is None else ids.index(id_) for id_ in (box_label, draft.background))
    return Marks(numbered(marked, ids), len(ids), box, *roles), tuple(ids)


def marked_in(marks: NDArray[Any], within: Box = NOWHERE) -> dict[int, Box]:
    """Each id in an array of a board's marks, with the box of its marks."""
    found = measure(marks, within) if marks.size else {}
    return {value - 1: summary.box for value, summary in found.items() if value}


def numbered(marks: NDArray[Any], ids: Sequence[int]) -> NDArray[np.uint8]:
    """Turn a board's marks into label numbers plus one. Those of other ids become 0."""
    table = np.zeros(MAX_LABEL_ID + 2, np.uint8)
    table[np.add(ids, 1)] = range(1, len(ids) + 1)
    return look_up(table, marks)


def restore_ids(numbers: NDArray[np.uint8], ids: Sequence[int]) -> NDArray[Any]:
    """Turn label numbers into ids: uint8, or uint16 if an id needs it."""
    table = np.zeros(256, np.min_scalar_type(max(ids)))
    if list(ids) == list(range(ids[0], ids[-1] + 1)):  # The usual ids, and four times as fast.
        return np.asarray(numbers + table.dtype.type(ids[0]))
    table[: len(ids)] = ids
    return look_up(table, numbers)

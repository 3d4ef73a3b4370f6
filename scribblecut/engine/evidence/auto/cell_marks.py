"""The prompts, brought down to a smaller size so that no mark is lost. Host only."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.marks import Marks
from scribblecut.engine.terms.seeds import border, core, shows_little

Bits = NDArray[np.uint64]


def _pool(pixels: NDArray[np.uint8], pooled: Bits) -> None:
    height, width = pixels.shape
    rows, columns = pooled.shape
    for y in range(height):
        top = y * rows // height
        bottom = max(top + 1, (y + 1) * rows // height)
        for start in range(0, width, 64):
            run = pixels[y, start : start + 64]
            seen = np.uint8(0)
            for x in range(len(run)):
                seen |= run[x]
            if seen:
                for x in range(start, start + len(run)):
                    if pixels[y, x]:
                        left = x * columns // width
                        for row in range(top, bottom):
                            for column in range(left, max(left + 1, (x + 1) * columns // width)):
                                pooled[row, column] |= np.uint64(1) << np.uint64(pixels[y, x] - 1)


_pool = jit(_pool, nogil=True)


def outside_box(marks: Marks, rows: int, columns: int) -> NDArray[np.bool_]:
    """At another size, the pixels that lie wholly outside the box."""
    outside = np.full((rows, columns), marks.box is not None)
    if marks.box is not None:
        (height, width), (x0, y0, x1, y1) = marks.pixels.shape, marks.box
        down = slice(y0 * rows // height, -(-y1 * rows // height))
        outside[down, x0 * columns // width : -(-x1 * columns // width)] = False
    return outside


def pooled_marks(marks: Marks, rows: int, columns: int) -> Bits:
    """For each pixel at another size, a bit for each label that is marked within it."""
    pooled = np.zeros((rows, columns), np.uint64)
    _pool(marks.pixels, pooled)
    if marks.box is not None and marks.background is not None:
        pooled[outside_box(marks, rows, columns) & (pooled == 0)] = 1 << marks.background
    return pooled


def per_label(pooled: Bits, count: int) -> NDArray[np.bool_]:
    return np.array([pooled & np.uint64(1 << label) != 0 for label in range(count)])


@dataclass(frozen=True, eq=False)
class CellMarks:
    """The prompts on the grid of cells.

    Attributes:
        marked: A plane for each label.
        seeds: Those cells and, for an object or background that has few, a guess. None is empty.
        roles: For each label: whether it is the background, the box's object, and guessed at.
    """

    marked: NDArray[np.bool_]
    seeds: NDArray[np.bool_]
    roles: NDArray[np.bool_]


def marks_on_cells(marks: Marks, rows: int, columns: int) -> CellMarks:
    marked = per_label(pooled_marks(marks, rows, columns), marks.count)
    seeds, roles = marked.copy(), np.zeros((marks.count, 3), np.bool_)
    guesses = {}
    if marks.background is not None:
        roles[marks.background, 0] = True
        guesses[marks.background] = border((rows, columns))
    if marks.box is not None and marks.box_label is not None:
        roles[marks.box_label, 1] = True
        height, width = marks.pixels.shape
        box = np.multiply(marks.box, 2 * (columns / width, rows / height))
        guesses[marks.box_label] = core((rows, columns), tuple(box))
    for label, likely in guesses.items():
        if shows_little(marked[label]):
            roles[label, 2] = True
            seeds[label] |= likely & ~marked.any(0)
    seeds[~seeds.any((1, 2))] = True
    return CellMarks(marked, seeds, roles)

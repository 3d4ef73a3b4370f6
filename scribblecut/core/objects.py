"""What a result says of each object."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import NOWHERE, Box


@dataclass(frozen=True, slots=True)
class ObjectSummary:
    """One label that is not the background.

    Attributes:
        box: Half-open (x0, y0, x1, y1) around its pixels, or all 0 if it has none.
        area: How many pixels it has.
        certainty: From 0 to 1: the overlap with the truth that `auto` or `learned` expected when
            it last solved this object. None from other methods, and for a mask that was kept.
    """

    box: Box = NOWHERE
    area: int = 0
    certainty: float | None = None


def measure(labels: NDArray[Any], within: Box = NOWHERE) -> dict[int, ObjectSummary]:
    """The box and area of every value, ascending, in an array of the image or of a box."""
    width = labels.shape[1]
    begins = np.ones(
        labels.shape, np.bool_
    )  # Maps are mostly long runs, so only those are counted.
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=labels.size)
    y, x = np.divmod(starts, width)
    order = np.argsort(values := labels[y, x], kind="stable")
    ids, first = np.unique(values[order], return_index=True)
    x, y, lengths = x[order] + within[0], y[order] + within[1], lengths[order]
    columns = (
        *(np.minimum.reduceat(low, first) for low in (x, y)),
        *(np.maximum.reduceat(high, first) for high in (x + lengths, y + 1)),
        np.add.reduceat(lengths, first),
    )
    rows = zip(ids.tolist(), *(column.tolist() for column in columns), strict=True)
    return {int(id_): ObjectSummary((x0, y0, x1, y1), area) for id_, x0, y0, x1, y1, area in rows}

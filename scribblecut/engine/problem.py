"""The Potts problem that every solver takes, and the answer that it gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.grid import Grid
from scribblecut.engine.language import Array
from scribblecut.result import StopReason


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the labels' costs plus the weighted length of the boundaries between them.

    Attributes:
        grid: The layout of the planes.
        cost: A plane for each label, zero in the padding.
        weight: One plane, lambda times g: what a straight, axis-aligned boundary costs between a
            pixel and the one to its right or below it. Zero in the padding.
    """

    grid: Grid
    cost: Array
    weight: Array

    @property
    def labels(self) -> int:
        return len(self.cost)


@dataclass(frozen=True, eq=False)
class Solution:
    """Label numbers from 0, with the diagnostics that `Result` describes."""

    labels: NDArray[np.uint8]
    energy: float | None
    gap: float | None
    iterations: int
    stop_reason: StopReason
    soft_labels: NDArray[np.float32] | None = None
    confidence: NDArray[np.float32] | None = None
    certainty: float | None = None

"""The Potts problem that every solver takes."""

from dataclasses import dataclass

from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.kernels.language import Array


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

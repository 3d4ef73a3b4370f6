"""Equation 9, a Potts energy over pairs of neighbours, in whole numbers.

Whole numbers make every cut exact, so a move never raises the energy and the moves come to an end.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.potts.problem import Problem

Labels = NDArray[np.uint8]  # one plane of the problem's grid
Integers = NDArray[np.int32]

# Cauchy and Crofton's shares, scaled so that one side and two diagonals make 1. No others bring the
# dearest direction of a boundary as near to the cheapest: within 8.3%.
_SIDE_SHARE = math.sqrt(2) - 1
_DIAGONAL_SHARE = (1 - _SIDE_SHARE) / 2
_TERM_BITS = 26  # A pixel's cost and all its pairs, twice over, still fit in 31.


@dataclass(frozen=True, eq=False)
class Energy:
    """The terms, as planes of the problem's grid.

    Attributes:
        cost: A plane for each label.
        weight: A plane for each step: what it costs if a pixel and the one that step ahead differ.
            Even, and zero where either lies outside the image.
        steps: In cells: right and down, then with 8 neighbours down-right and down-left.
        unit: What 1 stands for, in the problem's own terms.
    """

    cost: Integers
    weight: Integers
    steps: tuple[int, ...]
    unit: float

    def of(self, labels: Labels) -> float:
        """The energy of a labelling, in the problem's own terms."""
        total = sum(cost[labels == k].sum(dtype=np.int64) for k, cost in enumerate(self.cost))
        for weight, step in zip(self.weight, self.steps, strict=True):
            total += weight[:-step][labels[:-step] != labels[step:]].sum(dtype=np.int64)
        return float(total) * self.unit


def pairwise_energy(problem: Problem, connectivity: int) -> Energy:
    """The problem over 4 or 8 neighbours. A straight, axis-aligned boundary keeps its cost."""
    grid = problem.grid
    largest = max(problem.cost.max(), -problem.cost.min(), problem.weight.max(), 1.0)
    unit = 2.0 ** (math.frexp(largest)[1] - _TERM_BITS)
    steps = (1, grid.pitch, grid.pitch + 1, grid.pitch - 1)[: connectivity // 2]
    given = grid.download(problem.weight)[0]

    def even(share: float) -> Integers:
        return np.asarray(2 * np.rint(given * (share / 2 / unit)), np.int32)

    weight = grid.zeros(len(steps), np.int32)
    right, down, *diagonals = grid.download(weight)
    whole = even(1)
    right[:, :-1], down[:-1] = whole[:, :-1], whole[:-1]
    if diagonals:
        # Both diagonals of a square cross the gaps to the right of and below its first pixel, and
        # take their share from them. The last row and column start no square, and keep it all.
        diagonal = even(_DIAGONAL_SHARE)[:-1, :-1]
        diagonals[0][:-1, :-1] = diagonals[1][:-1, 1:] = diagonal
        right[:-1, :-1] = down[:-1, :-1] = np.maximum(whole[:-1, :-1] - 2 * diagonal, 0)
    cost = grid.zeros(problem.labels, np.int32)
    np.multiply(problem.cost, 1 / unit, out=cost, casting="unsafe")
    return Energy(cost, weight, steps, unit)

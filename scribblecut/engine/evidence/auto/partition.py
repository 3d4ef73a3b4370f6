"""The Potts partition of a box: at about the size of the evidence, and then up to its pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box
from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.evidence.auto.colours import rare_prices
from scribblecut.engine.evidence.auto.pixels import Pixels
from scribblecut.engine.evidence.auto.planes import Floats
from scribblecut.engine.evidence.auto.refine import to_full_size
from scribblecut.engine.evidence.auto.tiles import Bytes
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.solution import Solution
from scribblecut.engine.terms.costs import obey_marks

_WEIGHT = 1.0  # nats for a pixel's length of boundary, where the image shows no edge
_WEAKEST = 0.1  # of that, on the clearest edge
_EDGE_WIDTH = 0.08  # of the window's range
_COARSEST = 1.5  # pixels a side of a cell of evidence, past which the partition starts at half size
_STOP = PrimalDualParameters(tolerance=0.05, max_iterations=60)


@jit
def _halved_marks(fixed: Bytes) -> Bytes:
    """A pixel has a mark if any of its four children has, unless two of them differ."""
    height, width = fixed.shape
    halved = np.zeros(((height + 1) // 2, (width + 1) // 2), np.uint8)
    most, least = np.zeros(width + 1, np.uint8), np.full(width + 1, 255, np.uint8)
    for y in range(len(halved)):
        above, below, row = fixed[2 * y], fixed[min(2 * y + 1, height - 1)], halved[y]
        for x in range(width):
            most[x] = max(above[x], below[x])
            least[x] = min(np.uint8(above[x] - 1), np.uint8(below[x] - 1))  # 0 wraps round to 255.
        for x in range(len(row)):
            mark = max(most[2 * x], most[2 * x + 1])
            row[x] = mark if mark == np.uint8(min(least[2 * x], least[2 * x + 1]) + 1) else 0
    return halved


def _edge_weights(colours: Floats) -> Floats:
    steps = np.zeros_like(colours)
    steps[:, :-1] = np.square(colours[:, 1:] - colours[:, :-1])
    steps[:-1] += np.square(colours[1:] - colours[:-1])
    spread = cv2.transform(steps, np.array([[*[_EDGE_WIDTH**-2] * 3, 1]]))
    return np.asarray(_WEAKEST + (1 - _WEAKEST) / spread, np.float32)


@dataclass(eq=False)
class Partitioner:
    """Solves the partitions of one request, and keeps their totals."""

    backend: Backend
    image: NDArray[Any]
    boundary_weight: float
    totals: Solution = Solution(np.zeros(0, np.uint8), 0, 0, 0, "converged")  # noqa: RUF009
    seconds: float = 0

    def solve(
        self,
        box: Box,
        window: Box,
        cell: float,
        costs_on: Callable[[tuple[int, ...]], Floats],
        fixed: Bytes,
    ) -> Bytes:
        """Each pixel's label number.

        Args:
            window: Where the evidence is from. Edges count as strong by its range of values.
            cell: The side of the evidence's cells, in pixels.
            costs_on: Gives each label's costs on a grid of some shape over the box.
            fixed: 0, or the number plus one of the label that a pixel must have.
        """
        start, marks = perf_counter(), [fixed]
        for _ in range(math.ceil(math.log2(max(cell / _COARSEST, 1)))):
            marks.append(_halved_marks(marks[-1]))
        pixels, grid = (
            Pixels.stretched_for(self.image, window),
            Grid(self.backend, *marks[-1].shape),
        )
        colours, costs = pixels.read(box, grid.height, grid.width), costs_on(marks[-1].shape)
        costs = costs + rare_prices(colours, costs)
        weight, cost = _WEIGHT * self.boundary_weight, grid.upload(costs)
        # A pixel's four sides could not pay for a label other than its mark's.
        grid.run(obey_marks, grid.upload(marks[-1][None]), len(costs), 4 * weight + 1, cost)
        problem = Problem(grid, cost, grid.upload(weight * _edge_weights(colours)[None]))
        solution = solve_relaxed(LELLMANN, problem, _STOP, pyramid=self.boundary_weight > 3)
        coarse = np.ascontiguousarray(solution.labels)
        labels, iterations = to_full_size(
            self.backend, pixels, box, coarse, marks[:-1], len(costs), self.boundary_weight
        )
        self._add(replace(solution, iterations=solution.iterations + iterations))
        self.seconds += perf_counter() - start
        return np.asarray(cv2.copyTo(fixed - np.uint8(1), fixed, labels), np.uint8)

    def _add(self, part: Solution) -> None:
        totals = self.totals
        energy = (totals.energy or 0) + (part.energy or 0)
        excess = sum((s.gap or 0) * (s.energy or 0) for s in (totals, part))
        gap = excess / max(energy, 1)
        reason = "converged" if gap <= _STOP.tolerance else part.stop_reason
        self.totals = Solution(
            totals.labels, energy, gap, totals.iterations + part.iterations, reason
        )

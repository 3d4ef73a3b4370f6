"""Moving a problem down to half the size, and its solution back up."""

from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, parent, real, strided, where
from scribblecut.engine.potts.problem import Problem

_CHEAPEST_SHARE = 0.6  # of a coarse edge weight; the rest is the mean


def _children(plane: Array, i: int, pitch: int, left: bool, right: bool) -> float:
    total = where(left, plane[i] + plane[i + pitch], 0.0)
    return total + where(right, plane[i + 1] + plane[i + pitch + 1], 0.0)


def halve_problem(
    y: int, x: int, height: int, width: int, pitch: int,
    fine_width: int, fine_pitch: int, labels: int,
    fine_cost: Array, fine_weight: Array, cost: Array, weight: Array,
) -> None:  # fmt: skip
    """Costs add up over the four children. A boundary crosses two, and seeks the cheapest."""
    i = cell(y, x, pitch)
    j = cell(2 * y, strided(x, 2), fine_pitch)
    left = x < width
    right = strided(x, 2) + 1 < fine_width
    for k in range(labels):
        cost[k][i] = _children(fine_cost[k], j, fine_pitch, left, right)
    mean = 0.25 * _children(fine_weight[0], j, fine_pitch, left, right)
    upper = min(fine_weight[0][j], fine_weight[0][j + 1])
    lower = min(fine_weight[0][j + fine_pitch], fine_weight[0][j + fine_pitch + 1])
    cheapest = where(right, min(upper, lower), 0.0)
    weight[0][i] = 2.0 * (mean + _CHEAPEST_SHARE * (cheapest - mean))


def halved(problem: Problem) -> Problem:
    """The problem on a grid of half the size, with about the same energy."""
    fine, grid = problem.grid, problem.grid.halved()
    cost, weight = grid.zeros(problem.labels), grid.zeros(1)
    grid.run(
        halve_problem,
        *(fine.width, fine.pitch, problem.labels, problem.cost, problem.weight, cost, weight),
    )
    return Problem(grid, cost, weight)


def double_solution(
    y: int, x: int, height: int, width: int, pitch: int,
    coarse_pitch: int, labels: int, coarse_u: Array, coarse_px: Array, coarse_py: Array,
    u: Array, px: Array, py: Array,
) -> None:  # fmt: skip
    """Children share their parent's labels, and its flow so that each has a quarter of its outflow.

    A pixel's flow is through its far side. So a second child has half of its parent's, and a first
    child half of the mean of the flows through the parent's two sides.
    """
    i = cell(y, x, pitch)
    j = cell(y // 2, parent(x), coarse_pitch)
    near_x = where(real(x) == 2.0 * real(parent(x)), 0.25, 0.0)
    near_y = 0.25 if y % 2 == 0 else 0.0
    for k in range(labels):
        across = (0.5 - near_x) * coarse_px[k][j] + near_x * coarse_px[k][j - 1]
        down = (0.5 - near_y) * coarse_py[k][j] + near_y * coarse_py[k][j - coarse_pitch]
        u[k][i] = coarse_u[k][j]
        px[k][i] = where(x < width - 1, across, 0.0)
        py[k][i] = where(x < (width if y < height - 1 else 0), down, 0.0)

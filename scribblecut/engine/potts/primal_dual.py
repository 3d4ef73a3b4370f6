"""The primal-dual iteration, its pyramid and its stopping rule, for every relaxation and back end.

The problem is equation 13:  min over u in B,  max over p in K,  of  <u, cost> + <grad u, p>.
The recursion is Chambolle and Pock's, over-relaxed by rho:

    u' = project onto B (u + tau (div p - cost))
    p' = project onto K (p + sigma grad (2 u' - u))
    (u, p) += rho ((u', p') - (u, p))

Steps are per pixel. sigma follows the edge weight, as the size of K does, and 1 / tau is twice the
sum of sigma over the pixel's four edges, which meets the condition of diagonal preconditioning.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, Kernel, any_in_vector, byte, real, where
from scribblecut.engine.potts.confidence import confidence
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.potts.pyramid import double_solution, halved
from scribblecut.engine.potts.simplex import simplex_threshold
from scribblecut.engine.potts.stencil import divergence
from scribblecut.engine.solution import Solution

STILL = 1e-10  # a squared step that is only rounding
_BALANCE = 0.35  # sigma over the edge weight
_COARSEST = 1500  # pixels
_FEWEST_BETWEEN_CHECKS = 10  # iterations
_MOST_BETWEEN_CHECKS = 200


@dataclass(frozen=True)
class Relaxation:
    """A set K, as two kernels.

    Attributes:
        ascend: The step in p. It takes the arguments of `descend`.
        measure: Writes each pixel's part of the energy of u and of the lower bound from p.
        overshoot: rho, from 1 to below 2.
        extra_planes: How many planes the two need in `work`, after one for each label.
    """

    ascend: Kernel
    measure: Kernel
    overshoot: float
    extra_planes: Callable[[int], int] = lambda labels: 0


@dataclass(eq=False)
class Iterate:
    u: Array
    px: Array
    py: Array
    iterations: int = 0
    energy: float = 0.0
    gap: float = 0.0


def descend(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, balance: float, relaxation: float,
    cost: Array, weight: Array, u: Array, work: Array, px: Array, py: Array,
) -> bool:  # fmt: skip
    """The step in u. It leaves 2 u' - u in `work`."""
    i = cell(y, x, pitch)
    around = 2.0 * weight[0][i] + weight[0][i - 1] + weight[0][i - pitch]
    tau = 1.0 / (2.0 * balance * around + 1e-6)
    largest = real(-1e30)
    for k in range(labels):
        moved = u[k][i] + tau * (divergence(px[k], py[k], i, pitch) - cost[k][i])
        work[k][i] = moved
        largest = max(largest, moved)
    threshold = simplex_threshold(work, i, labels, largest)
    change = real(0.0)
    for k in range(labels):
        share = max(work[k][i] - largest - threshold, 0.0)
        step = share - u[k][i]
        work[k][i] = share + step
        u[k][i] = share + (relaxation - 1.0) * step
        change += step * step
    return any_in_vector(change > STILL)


def data_and_bound(
    i: int, pitch: int, labels: int, cost: Array, u: Array, px: Array, py: Array
) -> tuple[float, float]:
    """A pixel's part of <u, cost>, and of the least energy that any u has against this p."""
    data = real(0.0)
    bound = real(1e30)
    for k in range(labels):
        data += u[k][i] * cost[k][i]
        bound = min(bound, cost[k][i] - divergence(px[k], py[k], i, pitch))
    return data, bound


def choose_labels(
    y: int, x: int, height: int, width: int, pitch: int, labels: int, u: Array, chosen: Array
) -> None:
    i = cell(y, x, pitch)
    best = u[0][i]
    label = real(0.0)
    for k in range(1, labels):
        label = where(u[k][i] > best, k, label)
        best = max(best, u[k][i])
    chosen[0][i] = byte(label)


def _start(
    problem: Problem, relaxation: Relaxation, tolerance: float, limit: int, pyramid: bool
) -> Iterate:
    """The solution at half the size, enlarged; or zeros, where the problem is small."""
    grid, labels = problem.grid, problem.labels
    start = Iterate(grid.zeros(labels), grid.zeros(labels), grid.zeros(labels))
    if pyramid and grid.height * grid.width > _COARSEST:
        coarse = minimise_relaxed(halved(problem), relaxation, tolerance, limit)
        planes = (coarse.u, coarse.px, coarse.py, start.u, start.px, start.py)
        grid.run(double_solution, grid.halved().pitch, labels, *planes)
        start.iterations = coarse.iterations
    return start


def minimise_relaxed(
    problem: Problem, relaxation: Relaxation, tolerance: float, limit: int, pyramid: bool = True
) -> Iterate:
    """u and p once the gap is within `tolerance`, or after `limit` iterations at each level."""
    grid, labels, given = problem.grid, problem.labels, (problem.cost, problem.weight)
    now = _start(problem, relaxation, tolerance, limit, pyramid)
    planes = (*given, now.u, grid.zeros(labels + relaxation.extra_planes(labels)), now.px, now.py)
    totals = grid.zeros(2)
    iterate = grid.alternate(descend, relaxation.ascend)
    done, batch = 0, min(_FEWEST_BETWEEN_CHECKS, limit)
    while batch:
        iterate(batch - 1, labels, _BALANCE, relaxation.overshoot, *planes)
        iterate(1, labels, _BALANCE, 1.0, *planes)  # A plain step ends within B and K.
        done += batch
        grid.run(relaxation.measure, labels, _BALANCE, *planes, totals)
        now.energy, bound = grid.sums(totals)
        now.gap = max(now.energy - bound, 0.0) / max(now.energy, 1.0)
        if now.gap <= tolerance:
            break
        # The gap falls about as 1 / n. Go some of the way to where that would end.
        wanted = done * min(0.4 * (now.gap / max(tolerance, 1e-9) - 1), 2)
        batch = min(max(int(wanted), _FEWEST_BETWEEN_CHECKS), _MOST_BETWEEN_CHECKS, limit - done)
    now.iterations += done
    return now


def solve_relaxed(
    relaxation: Relaxation, problem: Problem, parameters: PrimalDualParameters, pyramid: bool = True
) -> Solution:
    """Iterate until the gap over the whole grid is `tolerance` of the energy, and round u."""
    tolerance = parameters.tolerance
    end = minimise_relaxed(problem, relaxation, tolerance, parameters.max_iterations, pyramid)
    chosen = problem.grid.zeros(1, np.uint8)
    problem.grid.run(choose_labels, problem.labels, end.u, chosen)
    shares = sureness = None
    if parameters.soft_labels:
        shares = np.moveaxis(problem.grid.download(end.u), 0, 2).clip(0, 1)
    if parameters.confidence:
        sureness = problem.grid.download(confidence(problem, end.u, chosen))[0]
    return Solution(
        labels=problem.grid.download(chosen)[0],
        energy=end.energy,
        gap=end.gap,
        iterations=end.iterations,
        stop_reason="converged" if end.gap <= tolerance else "iteration-limit",
        soft_labels=shares,
        confidence=sureness,
    )

"""The primal-dual iteration, its pyramid and its stopping rule, for every relaxation and back end.

The problem is equation 13:  min over u in B,  max over p in K,  of  <u, cost> + <grad u, p>.
The recursion is Chambolle and Pock's, over-relaxed by rho:

    u' = project onto B (u + tau (div p - cost))
    p' = project onto K (p + sigma grad (2 u' - u))
    (u, p) += rho ((u', p') - (u, p))

Steps are per pixel. sigma follows the edge weight, as the size of K does, and 1 / tau is twice the
sum of sigma over the pixel's four edges, which meets the condition of diagonal preconditioning.
"""

from dataclasses import dataclass

import numpy as np

from scribblecut.engine.grid import cell
from scribblecut.engine.language import Array, Kernel, any_lane, real, sqrt, where
from scribblecut.engine.problem import Problem, Solution
from scribblecut.engine.pyramid import double_solution, halved
from scribblecut.engine.simplex import simplex_threshold

BALANCE = 0.25  # sigma over the edge weight
RELAXATION = 1.8
CHECK_EVERY = 10  # iterations
COARSEST = 1500  # pixels
COARSE_TOL = 1.0
TRACE = []
_STILL = 1e-10
_TINY = 1e-20
_ROOT_HALF = 0.70710678


def divergence(px: Array, py: Array, i: int, pitch: int) -> float:
    """Minus the adjoint of the gradient, given no flow out of the last column and the last row."""
    return real(px[i] - px[i - 1] + py[i] - py[i - pitch])


def primal_step(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, balance: float, relaxation: float,
    cost: Array, weight: Array, u: Array, ahead: Array, px: Array, py: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    around = 2.0 * weight[0][i] + weight[0][i - 1] + weight[0][i - pitch]
    tau = 1.0 / (2.0 * balance * around + 1e-6)
    largest = real(-1e30)
    for k in range(labels):
        moved = u[k][i] + tau * (divergence(px[k], py[k], i, pitch) - cost[k][i])
        ahead[k][i] = moved
        largest = max(largest, moved)
    threshold = simplex_threshold(ahead, i, labels, largest)
    change = real(0.0)
    for k in range(labels):
        old = u[k][i]
        new = max(ahead[k][i] - threshold, 0.0)
        ahead[k][i] = new + new - old
        u[k][i] = new + (relaxation - 1.0) * (new - old)
        change += (new - old) * (new - old)
    return any_lane(change > _STILL)


def dual_step(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, balance: float, relaxation: float,
    cost: Array, weight: Array, u: Array, ahead: Array, px: Array, py: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    below = i + (pitch if y < height - 1 else 0)
    sigma = balance * weight[0][i]
    sigma_x = where(x < width - 1, sigma, 0.0)
    squares = real(_TINY)
    for k in range(labels):
        across = px[k][i] + sigma_x * (ahead[k][i + 1] - ahead[k][i])
        down = py[k][i] + sigma * (ahead[k][below] - ahead[k][i])
        squares += across * across + down * down
    change = real(0.0)
    shrink = min(_ROOT_HALF * weight[0][i] / sqrt(squares), 1.0)
    for k in range(labels):
        across = px[k][i] + sigma_x * (ahead[k][i + 1] - ahead[k][i])
        down = py[k][i] + sigma * (ahead[k][below] - ahead[k][i])
        across = shrink * across - px[k][i]
        down = shrink * down - py[k][i]
        px[k][i] += relaxation * across
        py[k][i] += relaxation * down
        change += across * across + down * down
    return any_lane(change > _STILL * sigma * sigma)


def measure(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, cost: Array, weight: Array, u: Array, px: Array, py: Array, totals: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    below = i + (pitch if y < height - 1 else 0)
    energy = real(0.0)
    bound = real(1e30)
    squares = real(0.0)
    for k in range(labels):
        across = where(x < width - 1, u[k][i + 1] - u[k][i], 0.0)
        down = u[k][below] - u[k][i]
        squares += across * across + down * down
        energy += u[k][i] * cost[k][i]
        bound = min(bound, cost[k][i] - divergence(px[k], py[k], i, pitch))
    totals[0][i] = energy + _ROOT_HALF * weight[0][i] * sqrt(squares)
    totals[1][i] = bound


def choose_labels(
    y: int, x: int, height: int, width: int, pitch: int, labels: int, u: Array, chosen: Array
) -> None:
    i = cell(y, x, pitch)
    best = u[0][i]
    label = real(0.0)
    for k in range(1, labels):
        label = where(u[k][i] > best, k, label)
        best = max(best, u[k][i])
    chosen[0][i] = label


def _solve(problem, tolerance, max_iterations, depth=0):
    grid, labels = problem.grid, problem.labels
    iterations = 0
    u, px, py = (grid.zeros(labels) for _ in range(3))
    if grid.height * grid.width > COARSEST:
        coarse = halved(problem)
        *state, _, _, iterations = _solve(coarse, tolerance * (COARSE_TOL if depth == 0 else 1), max_iterations, depth + 1)
        grid.run(double_solution, coarse.grid.pitch, labels, *state, u, px, py)
    ahead, totals = grid.zeros(labels), grid.zeros(2)
    arrays = (problem.cost, problem.weight, u, ahead, px, py)
    done = 0
    iterate = grid.alternate(primal_step, dual_step)
    count = CHECK_EVERY
    balance = BALANCE * BSCALE ** depth
    while True:
        count = min(count, max_iterations - done)
        iterate(count - 1, labels, balance, RELAXATION, *arrays)
        iterate(1, labels, balance, 1.0, *arrays)
        done += count
        grid.run(measure, labels, problem.cost, problem.weight, u, px, py, totals)
        energy, bound = map(float, grid.backend.download(totals.sum(axis=1)))
        gap = max(energy - bound, 0.0) / max(energy, 1e-6)
        if gap <= tolerance or done == max_iterations:
            TRACE.append((depth, done, gap))
            return u, px, py, energy, gap, iterations + done
        count = int(min(max(PRED * done * (gap / max(tolerance,1e-9) - 1), CHECK_EVERY), 2*done, 200))
BSCALE = 1.0
PRED = 0.4

def solve_relaxed(problem, tolerance, max_iterations):
    u, _, _, energy, gap, iterations = _solve(problem, tolerance, max_iterations)
    grid = problem.grid
    chosen = grid.zeros(1, np.uint8)
    grid.run(choose_labels, problem.labels, u, chosen)
    reason = "converged" if gap <= tolerance else "iteration-limit"
    return Solution(grid.download(chosen)[0], energy, gap, iterations, reason)

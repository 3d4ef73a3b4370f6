"""Lellmann's relaxation, equation 14: one ball holds the flows of all labels at a pixel.

A boundary between two labels is a jump of length root 2 in u, so the ball's radius is the edge
weight over root 2.
"""

from functools import partial

from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, any_in_vector, real, sqrt
from scribblecut.engine.potts.primal_dual import STILL, Relaxation, data_and_bound, solve_relaxed
from scribblecut.engine.potts.segment import segment_potts
from scribblecut.engine.potts.stencil import gradient

_ROOT_HALF = 0.70710678


def ascend_in_ball(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, balance: float, relaxation: float,
    cost: Array, weight: Array, u: Array, work: Array, px: Array, py: Array,
) -> bool:  # fmt: skip
    i = cell(y, x, pitch)
    sigma = balance * weight[0][i]
    squares = real(1e-20)
    for k in range(labels):
        across, down = gradient(work[k], i, y, x, height, width, pitch)
        across = px[k][i] + sigma * across
        down = py[k][i] + sigma * down
        squares += across * across + down * down
    shrink = min(_ROOT_HALF * weight[0][i] / sqrt(squares), 1.0)
    change = real(0.0)
    for k in range(labels):
        across, down = gradient(work[k], i, y, x, height, width, pitch)
        across = shrink * (px[k][i] + sigma * across) - px[k][i]
        down = shrink * (py[k][i] + sigma * down) - py[k][i]
        px[k][i] += relaxation * across
        py[k][i] += relaxation * down
        change += across * across + down * down
    return any_in_vector(change > STILL * sigma * sigma)


def measure_in_ball(
    y: int, x: int, height: int, width: int, pitch: int, labels: int, balance: float,
    cost: Array, weight: Array, u: Array, work: Array, px: Array, py: Array, totals: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    squares = real(0.0)
    for k in range(labels):
        across, down = gradient(u[k], i, y, x, height, width, pitch)
        squares += across * across + down * down
    data, bound = data_and_bound(i, pitch, labels, cost, u, px, py)
    totals[0][i] = data + _ROOT_HALF * weight[0][i] * sqrt(squares)
    totals[1][i] = bound


LELLMANN = Relaxation(ascend_in_ball, measure_in_ball, overshoot=1.8)
segment = partial(segment_potts, partial(solve_relaxed, LELLMANN))

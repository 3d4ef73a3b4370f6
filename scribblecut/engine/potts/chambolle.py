"""Chambolle's tight relaxation, equations 15 to 19: |p_i - p_j| <= weight for every pair of labels.

The paper orders the labels and constrains sums of consecutive flows. Taking differences of its
indicator functions gives this equivalent form, on the same simplex as Lellmann's.

The projection onto K has no closed form. Each step makes one sweep of Dykstra's algorithm over the
pairs, and keeps each pair's correction for the next, so that the sweeps add up to the exact
projection as the iteration settles. Over sigma, a correction is the pair's Lagrange multiplier:
the part of the gradient of u that is a boundary between those two labels.

`work` holds, after the planes of `descend`, an x and a y plane for each label and for each pair.
"""

from functools import partial

from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, any_in_vector, real, sqrt
from scribblecut.engine.potts.primal_dual import STILL, Relaxation, data_and_bound, solve_relaxed
from scribblecut.engine.potts.segment import segment_potts
from scribblecut.engine.potts.stencil import gradient


def _transfer(work: Array, i: int, giver: int, taker: int, across: float, down: float) -> None:
    work[giver][i] -= across
    work[giver + 1][i] -= down
    work[taker][i] += across
    work[taker + 1][i] += down


def _apply_corrections(work: Array, i: int, labels: int, scale: float) -> float:
    """Subtract `scale` times each correction from its two labels; return their total length."""
    length = real(0.0)
    pair = 3 * labels
    for a in range(labels, 3 * labels, 2):
        for b in range(a + 2, 3 * labels, 2):
            across = scale * work[pair][i]
            down = scale * work[pair + 1][i]
            squares = across * across + down * down
            if any_in_vector(squares > 0.0):
                _transfer(work, i, a, b, across, down)
                length += sqrt(squares)
            pair += 2
    return length


def _sweep(work: Array, i: int, labels: int, limit: float) -> float:
    """Meet each pair's constraint in turn; return the squared change of the corrections."""
    change = real(0.0)
    pair = 3 * labels
    for a in range(labels, 3 * labels, 2):
        for b in range(a + 2, 3 * labels, 2):
            old_x = work[pair][i]
            old_y = work[pair + 1][i]
            across = work[a][i] - work[b][i] + 2.0 * old_x
            down = work[a + 1][i] - work[b + 1][i] + 2.0 * old_y
            squares = across * across + down * down + 1e-20
            if any_in_vector((squares > limit * limit) | (old_x * old_x + old_y * old_y > 0.0)):
                excess = 0.5 * max(1.0 - limit / sqrt(squares), 0.0)
                work[pair][i] = excess * across
                work[pair + 1][i] = excess * down
                across = work[pair][i] - old_x
                down = work[pair + 1][i] - old_y
                _transfer(work, i, a, b, across, down)
                change += across * across + down * down
            pair += 2
    return change


def _diameter(work: Array, i: int, labels: int) -> float:
    widest = real(1e-20)
    for a in range(labels, 3 * labels, 2):
        for b in range(a + 2, 3 * labels, 2):
            across = work[a][i] - work[b][i]
            down = work[a + 1][i] - work[b + 1][i]
            widest = max(widest, across * across + down * down)
    return sqrt(widest)


def ascend_in_pairs(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, balance: float, relaxation: float,
    cost: Array, weight: Array, u: Array, work: Array, px: Array, py: Array,
) -> bool:  # fmt: skip
    i = cell(y, x, pitch)
    sigma = balance * weight[0][i]
    for k in range(labels):
        across, down = gradient(work[k], i, y, x, height, width, pitch)
        work[labels + 2 * k][i] = px[k][i] + sigma * across
        work[labels + 2 * k + 1][i] = py[k][i] + sigma * down
    _apply_corrections(work, i, labels, 1.0)
    change = _sweep(work, i, labels, weight[0][i])
    # One sweep may end just outside K. Within it, the bound holds and p cannot run away.
    shrink = min(weight[0][i] / _diameter(work, i, labels), 1.0)
    for k in range(labels):
        across = shrink * work[labels + 2 * k][i] - px[k][i]
        down = shrink * work[labels + 2 * k + 1][i] - py[k][i]
        px[k][i] += relaxation * across
        py[k][i] += relaxation * down
        change += across * across + down * down
    return any_in_vector(change > STILL * sigma * sigma)


def _length_through_largest(work: Array, i: int, labels: int) -> float:
    """The boundary that these gradients make if every label meets only the one with the largest."""
    total = real(0.0)
    largest = real(0.0)
    for a in range(labels, 3 * labels, 2):
        length = sqrt(work[a][i] * work[a][i] + work[a + 1][i] * work[a + 1][i])
        total += length
        largest = max(largest, length)
    return total - largest


def measure_in_pairs(
    y: int, x: int, height: int, width: int, pitch: int, labels: int, balance: float,
    cost: Array, weight: Array, u: Array, work: Array, px: Array, py: Array, totals: Array,
) -> None:  # fmt: skip
    """Any split of the gradient into pairs bounds the energy from above: take the better of two."""
    i = cell(y, x, pitch)
    for k in range(labels):
        across, down = gradient(u[k], i, y, x, height, width, pitch)
        work[labels + 2 * k][i] = across
        work[labels + 2 * k + 1][i] = down
    length = _length_through_largest(work, i, labels)
    if any_in_vector(length > 0.0):
        paired = _apply_corrections(work, i, labels, 1.0 / (balance * weight[0][i] + 1e-12))
        length = min(length, paired + _length_through_largest(work, i, labels))
    data, bound = data_and_bound(i, pitch, labels, cost, u, px, py)
    totals[0][i] = data + weight[0][i] * length
    totals[1][i] = bound


# With a projection that lags, over-relaxation gains little, and from 1.5 on it can diverge.
CHAMBOLLE = Relaxation(ascend_in_pairs, measure_in_pairs, 1.2, lambda labels: labels * (labels + 1))
segment = partial(segment_potts, partial(solve_relaxed, CHAMBOLLE))

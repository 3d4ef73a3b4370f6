"""How sure a relaxed solver is of each pixel's label.

The relaxed labels alone say little, since they are 0 or 1 nearly everywhere. A label is also in
doubt where the costs around a pixel do not favour it, and only smoothness put it there.
"""

from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, exp2, real, where
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.terms.blur import blurred
from scribblecut.engine.terms.seeds import unit_of_length

_REACHES = (1, 2, 4, 8)  # pixels at the reference size, of the blurs that pool the evidence
_PER_NAT = 1.0  # bits of odds


def weigh_evidence(
    y: int, x: int, height: int, width: int, pitch: int,
    labels: int, cost: Array, chosen: Array, support: Array,
) -> None:  # fmt: skip
    """The chosen label's probability at a pixel, by the costs alone."""
    i = cell(y, x, pitch)
    total = real(1e-30)
    own = real(0.0)
    for k in range(labels):
        odds = exp2(-_PER_NAT * cost[k][i])
        total += odds
        own = where(real(chosen[0][i]) == k, odds, own)
    support[0][i] = own / total


def temper_by_shares(
    y: int, x: int, height: int, width: int, pitch: int, labels: int, u: Array, support: Array
) -> None:
    """Scale by the lead of the largest share over the next."""
    i = cell(y, x, pitch)
    first = real(0.0)
    second = real(0.0)
    for k in range(labels):
        second = max(second, min(first, u[k][i]))
        first = max(first, u[k][i])
    support[0][i] = min(max(support[0][i] * (first - second), 0.0), 1.0)


def confidence(problem: Problem, u: Array, chosen: Array) -> Array:
    """A plane of how sure each pixel's chosen label is, from 0 to 1."""
    grid = problem.grid
    support = grid.zeros(1)
    grid.run(weigh_evidence, problem.labels, problem.cost, chosen, support)
    unit = unit_of_length(grid.height * grid.width)
    for reach in _REACHES:
        support = blurred(grid, support, max(1, round(reach * unit)))
    grid.run(temper_by_shares, problem.labels, u, support)
    return support

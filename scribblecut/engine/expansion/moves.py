"""Boykov, Veksler and Zabih's cycle of expansion moves, from the relaxation's rough answer."""

from collections.abc import Iterator
from itertools import cycle

from scribblecut.engine.expansion.cut import Cutter
from scribblecut.engine.expansion.energy import Energy, Labels, pairwise_energy
from scribblecut.engine.lellmann import LELLMANN
from scribblecut.engine.primal_dual import solve_relaxed
from scribblecut.engine.problem import Problem, Solution
from scribblecut.methods.expansion import ExpansionParameters
from scribblecut.methods.potts import PrimalDualParameters

_ROUGHLY = PrimalDualParameters(tolerance=0.1, max_iterations=100)


def expand(energy: Energy, labels: Labels) -> Iterator[int]:
    """Make each label's best move in turn, in place, until none helps. Yields each move's size."""
    cutter, count = Cutter(energy), len(energy.cost)
    untried = count
    for alpha in cycle(range(count)):
        move = cutter.best_move(labels, alpha)
        labels[move] = alpha
        yield len(move)
        # Two labels are submodular, so one move of each reaches the optimum.
        untried = count - 1 if len(move) and count > 2 else untried - 1
        if not untried:
            return


def minimise(problem: Problem, parameters: ExpansionParameters) -> Solution:
    """A labelling that no expansion move improves. `iterations` counts the moves tried."""
    grid = problem.grid
    labels = grid.upload(solve_relaxed(LELLMANN, problem, _ROUGHLY).labels[None])
    energy = pairwise_energy(problem, parameters.connectivity)
    moves = sum(1 for _ in expand(energy, labels[0]))
    return Solution(
        labels=grid.download(labels)[0],
        energy=energy.of(labels[0]),
        gap=None,
        iterations=moves,
        stop_reason="converged",
    )

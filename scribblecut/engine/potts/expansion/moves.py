"""Boykov, Veksler and Zabih's cycle of expansion moves, from the relaxation's rough answer."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from scribblecut.core.methods.expansion import ExpansionParameters
from scribblecut.engine.potts.expansion.cut import Cutter
from scribblecut.engine.potts.expansion.energy import Energy, Labels, pairwise_energy
from scribblecut.engine.potts.expansion.network import Floats
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import choose_labels, minimise_relaxed
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.solution import Solution

_START_GAP = 0.2
_START_ITERATIONS = 100  # at each level


def _start(problem: Problem) -> tuple[Labels, tuple[Floats, Floats]]:
    """The labels and flows of Lellmann's relaxation, roughly solved."""
    end = minimise_relaxed(problem, LELLMANN, _START_GAP, _START_ITERATIONS)
    labels = problem.grid.zeros(1, np.uint8)
    problem.grid.run(choose_labels, problem.labels, end.u, labels)
    return labels[0], (end.px, end.py)


def expand(energy: Energy, labels: Labels, flows: tuple[Floats, Floats]) -> Iterator[int]:
    """Make each label's best move in turn, in place, until none helps. Yields each move's size."""
    cutter, count = Cutter(energy, flows), len(energy.cost)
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
    labels, flows = _start(problem)
    energy = pairwise_energy(problem, parameters.connectivity)
    moves = sum(1 for _ in expand(energy, labels, flows))
    return Solution(
        labels=problem.grid.download(labels[None])[0],
        energy=energy.of(labels),
        gap=None,
        iterations=moves,
        stop_reason="converged",
    )

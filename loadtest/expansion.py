"""Alpha expansion beside gco's, on the same costs and weights, on one thread.

python -m loadtest.expansion --data FOLDER
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import gco
import numpy as np

from loadtest.sets import numbered_marks
from loadtest.timing import processor, table, timed, use_one_thread
from scribblecut.core.methods.expansion import ExpansionParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.potts.expansion.energy import Energy, Labels, pairwise_energy
from scribblecut.engine.potts.expansion.moves import minimise
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.potts.segment import build_problem
from scribblecut.engine.terms.seeds import place_seeds
from training.cases import Case, load_cases

_GCO_LARGEST_TERM = 10_000_000


def problem_of(case: Case) -> Problem:
    marks = numbered_marks(case.scribbles)
    seeds = place_seeds(marks)
    return build_problem(load_backend("cpu"), case.image, seeds, marks.count, ExpansionParameters())


def solve_with_gco(grid: Grid, energy: Energy) -> tuple[Labels, float]:
    """gco's labels, and the milliseconds of its moves alone. It starts from the cheapest labels."""
    divisor = max(energy.cost.max(), energy.weight.max()) // _GCO_LARGEST_TERM + 1
    cost = np.rint(grid.download(energy.cost) / divisor).reshape(len(energy.cost), -1)
    sites = np.arange(grid.height * grid.width).reshape(1, grid.height, grid.width)
    site = grid.upload(sites)[0]
    planes, cells = np.nonzero(energy.weight)
    solver = gco.GCO()
    solver.create_general_graph(sites.size, len(cost))
    solver.set_data_cost(np.ascontiguousarray(cost.T))
    # Its smoothness is Potts by default, and that is its fastest form.
    solver.set_all_neighbors(
        site[cells],
        site[cells + np.take(energy.steps, planes)],
        np.rint(energy.weight[planes, cells] / divisor),
    )
    for index, label in enumerate(cost.argmin(axis=0).tolist()):
        if label:
            solver.init_label_at_site(index, label)
    _, milliseconds = timed(solver.expansion)
    labels = solver.get_labels().astype(np.uint8).reshape(sites.shape)
    solver.destroy_graph()
    return grid.upload(labels)[0], milliseconds


def _compare(problem: Problem, connectivity: int) -> tuple[float, float, float]:
    """Our milliseconds, gco's, and by what share our energy is above gco's."""
    solution, ours = timed(minimise, problem, ExpansionParameters(connectivity=connectivity))
    energy = pairwise_energy(problem, connectivity)
    labels, theirs = solve_with_gco(problem.grid, energy)
    return ours, theirs, solution.energy / energy.of(labels) - 1


def against_gco(cases: Sequence[Case]) -> str:
    """A table of the two solvers, each run until no move helps.

    Our time runs from the costs to the labels, with the start and the pair weights. gco's leaves
    out handing it the terms. A negative difference means that our energy is the lower.
    """
    minimise(problem_of(cases[0]), ExpansionParameters())
    rows = []
    for connectivity in (4, 8):
        figures = [_compare(problem_of(case), connectivity) for case in cases]
        ours, theirs, above = np.transpose(figures)
        ratios = (theirs.mean() / ours.mean(), (theirs / ours).min())
        rows.append(
            (
                connectivity,
                *(f"{times.mean():.0f}" for times in (ours, theirs)),
                *(f"{ratio:.1f}x" for ratio in ratios),
                *(f"{share:+.3%}" for share in (above.mean(), above.max())),
            )
        )
    times = ("`alpha-expansion`, mean ms", "gco, mean ms", "speed-up", "least speed-up")
    return table(("neighbours", *times, "mean energy difference", "worst"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds graz/")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    options = parser.parse_args()
    cases = load_cases(options.data / "graz", options.every)
    use_one_thread()
    print(f"{len(cases)} cases on one thread of {processor()}\n")
    print(against_gco(cases))


if __name__ == "__main__":
    main()

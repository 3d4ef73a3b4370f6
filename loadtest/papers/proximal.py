"""`lellmann` against PyProximal's `Segment`, on the same costs and a uniform edge weight.

`Segment` has one ball for each label, so both answers are scored by its objective, not by ours.
"""

import contextlib
import os
from time import perf_counter

import numpy as np

from loadtest.sets import numbered_marks
from loadtest.timing import table, timed, use_one_thread
from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.segment import build_problem
from scribblecut.engine.terms.seeds import place_seeds
from training.cases import Case

PARAMETERS = PrimalDualParameters(smoothness=50, edge_sensitivity=0, soft_labels=True)
MOST_SECONDS = 8
STEP = 3.0  # its primal step, times the weight: the best of 0.1, 0.3, 1 and 3


def objective(u: np.ndarray, cost: np.ndarray, weight: float) -> float:
    down, across = (np.diff(u, axis=axis, append=u.take([-1], axis)) for axis in (1, 2))
    return float((u * cost).sum() + weight / 2 * np.hypot(down, across).sum())


def chase(cost: np.ndarray, weight: float, goal: float, seconds: float) -> tuple[float, float]:
    """Run it until it reaches the goal or has had its time. Return its ms and its energy."""
    os.environ["CUPY_PYLOPS"] = "0"
    from pyproximal.optimization.segmentation import Segment

    use_one_thread()
    spent, energy, resumed = 0.0, np.inf, perf_counter()

    def watch(u: np.ndarray) -> None:
        nonlocal spent, energy, resumed
        spent += perf_counter() - resumed
        energy = objective(u.reshape(cost.shape), cost, weight)
        if energy <= goal or spent > seconds:
            raise TimeoutError
        resumed = perf_counter()

    with contextlib.suppress(TimeoutError):
        Segment(
            np.zeros(cost.shape[1:]),
            np.zeros(len(cost)),
            sigma=0,
            alpha=weight,
            z=cost.ravel(),
            tau=STEP / weight,
            niter=10**6,
            callback=watch,
            kwargs_simplex={"engine": "numba", "maxiter": 100, "call": False},
        )
    return 1000 * spent, energy


def against_pyproximal(cases: list[Case]) -> str:
    """The cases are halved, so that the peer can finish."""
    chase(np.ones((2, 8, 8)), 1, 0, 0)
    rows = []
    for case in cases:
        image, scribbles = case.image[::2, ::2].copy(), case.scribbles[::2, ::2]
        marks = numbered_marks(scribbles)
        seeds = place_seeds(marks)
        problem = build_problem(load_backend("cpu"), image, seeds, marks.count, PARAMETERS)
        cost, weight = np.float64(problem.grid.download(problem.cost)), float(problem.weight.max())
        solve_relaxed(LELLMANN, problem, PARAMETERS)
        solution, ours = timed(solve_relaxed, LELLMANN, problem, PARAMETERS)
        goal = objective(np.moveaxis(np.float64(solution.soft_labels), 2, 0), cost, weight)
        theirs, energy = chase(cost, weight, goal, MOST_SECONDS)
        ratio = f"{'' if energy <= goal else 'over '}{theirs / ours:.0f}"
        rows.append((marks.count, f"{ours:.1f}", f"{theirs:.0f}", f"{energy / goal:.3f}", ratio))
    return table(("labels", "our ms", "its ms", "its energy over ours", "times faster"), rows)

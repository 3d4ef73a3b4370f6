"""The engine's entry point: an image and its marks in, label numbers out."""

from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.backends import Backend, load_backend, resolve_device
from scribblecut.engine.colour import to_lab
from scribblecut.engine.costs import colour_costs, obey_marks
from scribblecut.engine.edges import edge_weights
from scribblecut.engine.grid import Grid
from scribblecut.engine.lellmann import LELLMANN
from scribblecut.engine.marks import Marks
from scribblecut.engine.primal_dual import solve_relaxed
from scribblecut.engine.problem import Problem
from scribblecut.engine.seeds import Seeds, place_seeds
from scribblecut.methods import Parameters, PottsParameters, PrimalDualParameters
from scribblecut.result import Result

__all__ = ["resolve_device", "solve"]


def build_problem(
    backend: Backend, image: NDArray[Any], seeds: Seeds, count: int, parameters: PottsParameters
) -> Problem:
    """The energy of Nieuwenhuis et al. over the seeds' window."""
    grid = Grid(backend, *seeds.fixed.shape)
    lab = to_lab(grid, image[seeds.window])
    smoothness = parameters.smoothness * seeds.unit
    weight = edge_weights(grid, lab, parameters.edge_sensitivity, seeds.unit, smoothness)
    cost = colour_costs(grid, lab, seeds.samples, count, seeds.unit, parameters)
    # Leaving its mark could save a pixel no more than its four sides.
    grid.run(obey_marks, grid.upload(seeds.fixed[None]), count, 4 * smoothness + 1, cost)
    return Problem(grid, cost, weight)


def solve(
    image: NDArray[Any], marks: Marks, method: str, device: str, parameters: Parameters
) -> Result:
    """Label an H x W x 3 RGB image of uint8, uint16 or float32. The arguments are not checked."""
    assert isinstance(parameters, PrimalDualParameters)
    backend = load_backend(resolve_device(device))
    started = perf_counter()
    seeds = place_seeds(marks)
    problem = build_problem(backend, image, seeds, marks.count, parameters)
    costed = perf_counter()
    solution = solve_relaxed(problem, LELLMANN, parameters.tolerance, parameters.max_iterations)
    labels = np.full(marks.pixels.shape, marks.background or 0, np.uint8)
    labels[seeds.window] = solution.labels
    np.subtract(seeds.fixed, 1, out=labels[seeds.window], where=seeds.fixed != 0)
    return Result(
        labels=labels,
        label_ids=tuple(range(marks.count)),
        method="lellmann",
        device=backend.name,
        energy=solution.energy,
        gap=solution.gap,
        iterations=solution.iterations,
        stop_reason=solution.stop_reason,
        timings={"costs": costed - started, "solve": perf_counter() - costed},
    )

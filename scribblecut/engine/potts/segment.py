"""The energy of Nieuwenhuis et al., from an image and its marks to any of its solvers and back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.methods.potts import PottsParameters
from scribblecut.engine.clock import Clock
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.solution import Solution
from scribblecut.engine.terms.colour import to_lab
from scribblecut.engine.terms.costs import colour_costs, obey_marks
from scribblecut.engine.terms.edges import edge_weights
from scribblecut.engine.terms.seeds import Seeds, place_seeds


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


def over_whole_image(solution: Solution, seeds: Seeds, marks: Marks) -> Solution:
    """Put a window's solution in its place, with background around it and every mark kept."""
    shape, background, fixed = marks.pixels.shape, marks.background or 0, seeds.fixed != 0
    labels = np.full(shape, background, np.uint8)
    labels[seeds.window] = solution.labels
    np.subtract(seeds.fixed, 1, out=labels[seeds.window], where=fixed)
    shares = confidence = None
    if solution.soft_labels is not None:
        shares = np.eye(marks.count, dtype=np.float32)[labels]
        np.copyto(shares[seeds.window], solution.soft_labels, where=~fixed[..., None])
    if solution.confidence is not None:
        confidence = np.ones(shape, np.float32)
        np.copyto(confidence[seeds.window], solution.confidence, where=~fixed)
    return replace(solution, labels=labels, soft_labels=shares, confidence=confidence)


def segment_potts(
    minimise: Callable[[Problem, Any], Solution],
    backend: Backend,
    image: NDArray[Any],
    marks: Marks,
    parameters: PottsParameters,
    clock: Clock,
) -> Solution:
    seeds = place_seeds(marks)
    problem = build_problem(backend, image, seeds, marks.count, parameters)
    clock.lap("costs")
    return over_whole_image(minimise(problem, parameters), seeds, marks)

"""The space-varying colour cost, equations 5 to 8 of Nieuwenhuis et al."""

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.methods.potts import PottsParameters
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, exp2, log2, real, where
from scribblecut.engine.terms.distances import distance_at, seed_distances
from scribblecut.engine.terms.samples import (
    COLUMN,
    FALLOFF,
    GAUSSIAN,
    LOG_WEIGHT,
    ROW,
    cluster_samples,
)

FLOOR = 1e-5  # added to the likelihood, so that no colour rules a label out
NARROWEST = 10.0  # the spatial kernel's width on a stroke, in units of length
POWER = 0.6  # the spatial kernel is normalised by rho to this power; the paper leaves it open
_EVERYWHERE = 1e12  # pixels
_LN2 = 0.69314718


def evaluate_likelihood(
    y: int, x: int, height: int, width: int, pitch: int,
    lab: Array, clusters: Array, groups: int, distances: Array, step: int, labels: int,
    alpha: float, narrowest: float, floor: float, power: float, cost: Array,
) -> None:  # fmt: skip
    """-log of equation 6, with the kernels of equation 8."""
    i = cell(y, x, pitch)
    for label in range(labels):
        reach = alpha * distance_at(distances[label], step, y, x, pitch)
        variance = reach * reach + narrowest * narrowest
        falloff = GAUSSIAN / variance
        total = real(floor)
        for j in range(label * groups, (label + 1) * groups):
            a = lab[0][i] - clusters[0][j]
            b = lab[1][i] - clusters[1][j]
            c = lab[2][i] - clusters[2][j]
            across = real(x) - clusters[COLUMN][j]
            down = real(y) - clusters[ROW][j]
            colour = clusters[LOG_WEIGHT][j] + clusters[FALLOFF][j] * (a * a + b * b + c * c)
            total += exp2(colour + falloff * (across * across + down * down))
        cost[label][i] = (0.5 * power * log2(variance) - log2(total)) * _LN2


def obey_marks(
    y: int, x: int, height: int, width: int, pitch: int,
    marks: Array, labels: int, penalty: float, cost: Array,
) -> None:  # fmt: skip
    """Make each pixel's cheapest label free, and all but its own cost `penalty` if it is marked."""
    i = cell(y, x, pitch)
    mark = real(marks[0][i])
    least = cost[0][i]
    for label in range(1, labels):
        least = min(least, cost[label][i])
    for label in range(labels):
        chosen = where(mark > 0.0, where(mark == label + 1, 0.0, penalty), cost[label][i] - least)
        cost[label][i] = where(x < width, chosen, 0.0)


def colour_costs(
    grid: Grid,
    lab: Array,
    seeds: NDArray[np.uint8],
    count: int,
    unit: float,
    parameters: PottsParameters,
) -> Array:
    """A plane for each label, in nats."""
    # With all of the image within one unit, only colour counts: the marginal of equation 7.
    reach = unit if parameters.space_varying else _EVERYWHERE
    clusters = cluster_samples(grid, lab, seeds, count, parameters.colour_bandwidth, reach)
    distances = seed_distances(grid, seeds, count, unit, parameters.neighbour_rank)
    cost = grid.zeros(count)
    grid.run(
        evaluate_likelihood,
        *(lab, clusters, clusters.shape[1] // count, distances.rows, distances.step, count),
        *(parameters.spatial_bandwidth, NARROWEST * reach, FLOOR, POWER, cost),
    )
    return cost

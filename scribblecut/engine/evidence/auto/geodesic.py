"""Shortest paths from a label's marks over the cells, in four senses of length. Host only."""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit

Floats = NDArray[np.float32]

METRICS = 4  # along edges, colours and descriptions, and plain distance
_NEIGHBOURS = ((0, -1), (-1, -1), (-1, 0), (-1, 1))  # those before a cell in raster order
_FARTHEST = 1e3
_SWEEPS = 2  # down and back up. Paths that wind more come out a little long.


def _measure(edginess: Floats, colours: Floats, description: Floats, steps: Floats) -> None:
    height, width = edginess.shape
    for n, (dy, dx) in enumerate(_NEIGHBOURS):
        plain = np.float32(np.hypot(dy, dx))
        for y in range(-dy, height):
            for x in range(max(-dx, 0), width - max(dx, 0)):
                colour = other = np.float32(0)
                for k in range(len(colours)):
                    colour += (colours[k, y, x] - colours[k, y + dy, x + dx]) ** 2
                for k in range(len(description)):
                    other += (description[k, y, x] - description[k, y + dy, x + dx]) ** 2
                edge = edginess[y, x] + edginess[y + dy, x + dx]
                steps[y, x, n, 0] = plain * (0.005 + 4 * edge * edge)
                steps[y, x, n, 1] = plain * 0.01 + np.sqrt(colour)
                steps[y, x, n, 2] = plain * 0.005 + other / plain
                steps[y, x, n, 3] = plain


def _sweep(steps: Floats, distance: Floats) -> None:
    """`distance` has a border of one cell, and `steps` none."""
    height, width = steps.shape[:2]
    for _ in range(_SWEEPS):
        for y in range(1, height + 1):
            for x in range(1, width + 1):
                for m in range(METRICS):
                    step = steps[y - 1, x - 1]
                    above = min(
                        distance[y - 1, x - 1, m] + step[1, m], distance[y - 1, x, m] + step[2, m]
                    )
                    above = min(
                        min(above, distance[y - 1, x + 1, m] + step[3, m]), distance[y, x, m]
                    )
                    distance[y, x, m] = min(above, distance[y, x - 1, m] + step[0, m])
        for y in range(height, 0, -1):
            for x in range(width, 0, -1):
                for m in range(METRICS):
                    step, here = steps[y - 1, x - 1], distance[y, x, m]
                    distance[y, x - 1, m] = min(distance[y, x - 1, m], here + step[0, m])
                    distance[y - 1, x - 1, m] = min(distance[y - 1, x - 1, m], here + step[1, m])
                    distance[y - 1, x, m] = min(distance[y - 1, x, m], here + step[2, m])
                    distance[y - 1, x + 1, m] = min(distance[y - 1, x + 1, m], here + step[3, m])


_measure = jit(_measure, nogil=True, error_model="numpy")
_sweep = jit(_sweep, nogil=True, fastmath={"nnan", "ninf", "nsz"})


def step_lengths(edginess: Floats, colours: Floats, description: Floats) -> Floats:
    """H x W x neighbour x metric. A step off the grid is as long as can be."""
    steps = np.full((*edginess.shape, len(_NEIGHBOURS), METRICS), _FARTHEST, np.float32)
    _measure(edginess, colours, description, steps)
    return steps


def geodesic_distances(steps: Floats, seeds: NDArray[np.bool_]) -> Floats:
    """A plane for each metric."""
    distance = np.full((seeds.shape[0] + 2, seeds.shape[1] + 2, METRICS), _FARTHEST, np.float32)
    distance[1:-1, 1:-1][seeds] = 0
    _sweep(steps, distance)
    return np.ascontiguousarray(np.moveaxis(distance[1:-1, 1:-1], 2, 0))

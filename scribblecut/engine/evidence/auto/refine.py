"""From a partition at one size to the next, by a Potts problem on the band along its boundaries.

A pixel's costs come from the coarse pixels around it: the space-varying colour model again, with
every coarse pixel as a mark.
"""

import math

import cv2
import numpy as np

from scribblecut.core.boxes import Box
from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.evidence.auto import tiles
from scribblecut.engine.evidence.auto.pixels import Pixels
from scribblecut.engine.evidence.auto.tiles import SAMPLE_FIELDS, SIDE, Bytes, Ints
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, index, log2, real, where, whole
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.terms.costs import obey_marks

_COLOUR_WIDTH = 0.06  # of the window's range
_EDGE_WIDTH = 0.08
_WEIGHT = 6.0  # bits for a pixel's length of boundary, where there is no edge
_REACH = 3.2  # coarse pixels
_STOP = PrimalDualParameters(tolerance=0.03, max_iterations=6)  # More gain no accuracy.
_MOST_TILES = {"cpu": 96, "gpu": 4096}  # in one problem: for the cache, and to bound its memory


def weigh_samples(
    y: int, x: int, height: int, width: int, pitch: int,
    colours: Array, samples: Array, counts: Array, room: int, labels: int,
    per_colour: float, per_row: float, per_column: float, cost: Array,
) -> None:  # fmt: skip
    tile = y // SIDE
    i = cell(y, x, pitch)
    columns = counts[1][tile]
    for row in range(counts[0][tile]):
        first = tile * room + row * columns
        down = (y - tile * SIDE - samples[3][first]) * per_row
        if down * down < 1.0:
            for j in range(first, first + columns):
                across = (real(x) - samples[4][index(j)]) * per_column
                near = max(1.0 - down * down - across * across, 0.0)
                spread = real(1.0)
                for k in range(3):
                    offset = (colours[k][i] - samples[k][index(j)]) * per_colour
                    spread += min(offset * offset, 1e3)
                cost[index(whole(samples[5][index(j)]))][i] += (
                    near * near * near / (spread * spread)
                )
    for k in range(labels):
        cost[k][i] = 0.0 - log2(cost[k][i] + 1e-15)


def weigh_tile_edges(
    y: int, x: int, height: int, width: int, pitch: int,
    colours: Array, per_colour: float, scale: float, weight: Array,
) -> None:  # fmt: skip
    """A tile's last row has next to no weight, which parts it from the tile below."""
    i = cell(y, x, pitch)
    spread = real(1.0)
    for k in range(3):
        here = colours[k][i] * per_colour
        across = where(x < width - 1, colours[k][i + 1] * per_colour - here, 0.0)
        down = colours[k][i + pitch] * per_colour - here
        spread += across * across + down * down
    weight[0][i] = scale * (0.1 + 0.9 / spread) * (1e-3 if y % SIDE == SIDE - 1 else 1.0)


def _solve_tiles(
    backend: Backend, corners: Ints, count: int, weight: float,
    coarse: Bytes, image: Pixels, box: Box, fixed: Bytes, labels: Bytes,
) -> int:  # fmt: skip
    """`box` is where the labels lie in the image."""
    height, width = labels.shape
    down, across = height / coarse.shape[0], width / coarse.shape[1]
    room = (math.ceil(SIDE / down) + 3) * (math.ceil(SIDE / across) + 3)
    samples = np.zeros((SAMPLE_FIELDS, len(corners) * room), np.float32)
    counts, palettes = (
        np.empty((3, len(corners)), np.int32),
        np.zeros((len(corners), count), np.uint8),
    )
    view = image.view(box, coarse.shape)
    tiles.gather_samples(corners, height, width, coarse, view, samples, counts, palettes)
    grid, most = Grid(backend, len(corners) * SIDE, SIDE), max(int(counts[2].max()), 2)
    pixels, marks = (
        np.empty((3, grid.height, SIDE), np.float32),
        np.zeros((1, grid.height, SIDE), np.uint8),
    )
    tiles.gather_pixels(corners, height, width, image.view(box, labels.shape), pixels)
    tiles.gather_marks(corners, fixed, palettes, counts, marks[0])

    colours, cost, weights = grid.upload(pixels), grid.zeros(most), grid.zeros(1)
    grid.run(
        weigh_samples,
        *(colours, backend.upload(samples), backend.upload(counts), room, most),
        *(1 / _COLOUR_WIDTH, 1 / (_REACH * down), 1 / (_REACH * across), cost),
    )
    grid.run(obey_marks, grid.upload(marks), most, 4 * weight + 1, cost)
    grid.run(weigh_tile_edges, colours, 1 / _EDGE_WIDTH, weight, weights)
    solution = solve_relaxed(LELLMANN, Problem(grid, cost, weights), _STOP, pyramid=False)
    tiles.scatter_labels(corners, np.ascontiguousarray(solution.labels), palettes, labels)
    return solution.iterations


def to_full_size(
    backend: Backend, pixels: Pixels, box: Box, labels: Bytes,
    marks: list[Bytes], count: int, boundary_weight: float,
) -> tuple[Bytes, int]:  # fmt: skip
    """Take the labels of a box up through the sizes of `marks`, whose first is the box's own.

    Returns the iterations too.
    """
    iterations, most = 0, _MOST_TILES[backend.name]
    for fixed in marks[::-1]:
        coarse = labels
        labels = np.asarray(
            cv2.resize(coarse, fixed.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
        )
        corners = tiles.find_tiles(coarse, *labels.shape)
        given = (count, _WEIGHT * boundary_weight, coarse, pixels, box, fixed, labels)
        for first in range(0, len(corners), most):
            iterations += _solve_tiles(backend, corners[first : first + most], *given)
        if fixed is not marks[0]:  # The caller sees to the last size's.
            cv2.copyTo(fixed - np.uint8(1), fixed, labels)
    return labels, iterations

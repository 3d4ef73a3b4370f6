"""From a partition at one size to the next, by a Potts problem on the band along its boundaries.

A pixel's costs come from the coarse pixels around it: the space-varying colour model again, with
every coarse pixel as a mark.
"""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.evidence.auto import tiles
from scribblecut.engine.evidence.auto.edits import Edit
from scribblecut.engine.evidence.auto.scene import Floats, Scene, resized, resized_labels
from scribblecut.engine.evidence.auto.tiles import SAMPLE_FIELDS, SIDE, Bytes, Ints
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, index, log2, real, where, whole
from scribblecut.engine.marks import Marks
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.solution import Solution
from scribblecut.engine.terms.costs import obey_marks
from scribblecut.engine.terms.seeds import settled

_COLOUR_WIDTH = 0.06  # of the image's range
_EDGE_WIDTH = 0.08
_WEIGHT = 6.0  # bits for a pixel's length of boundary, where there is no edge
_REACH = 3.2  # coarse pixels
_STOP = PrimalDualParameters(tolerance=0.03, max_iterations=6)  # More gain no accuracy.
_TILE_IN_CELLS = np.ones((3, 3), np.uint8)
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
    scene: Scene, corners: Ints, count: int, weight: float,
    coarse: Bytes, coarse_image: Floats, image: NDArray[Any], fixed: Bytes, labels: Bytes,
) -> int:  # fmt: skip
    backend, (height, width) = scene.grid.backend, labels.shape
    down, across = height / coarse.shape[0], width / coarse.shape[1]
    room = (math.ceil(SIDE / down) + 3) * (math.ceil(SIDE / across) + 3)
    samples = np.zeros((SAMPLE_FIELDS, len(corners) * room), np.float32)
    counts, palettes = (
        np.empty((3, len(corners)), np.int32),
        np.zeros((len(corners), count), np.uint8),
    )
    tiles.gather_samples(corners, height, width, coarse, coarse_image, samples, counts, palettes)
    grid, most = Grid(backend, len(corners) * SIDE, SIDE), max(int(counts[2].max()), 2)
    pixels, marks = (
        np.empty((3, grid.height, SIDE), np.float32),
        np.zeros((1, grid.height, SIDE), np.uint8),
    )
    stretch = (scene.black, scene.gain) if image is scene.levels[0] else (0.0, 1.0)
    tiles.gather_pixels(corners, image, *stretch, pixels)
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


def _halved_marks(fixed: Bytes) -> Bytes:
    """A pixel has a mark if any of its four children has, unless two of them differ."""
    block, corner = np.ones((2, 2), np.uint8), (0, 0)
    most = cv2.dilate(fixed, block, anchor=corner)[::2, ::2]
    least = cv2.erode(fixed - np.uint8(1), block, anchor=corner)[::2, ::2]  # 0 wraps round to 255
    return np.asarray(most * (most == least + np.uint8(1)), np.uint8)


def to_full_size(
    scene: Scene, marks: Marks, solution: Solution, boundary_weight: float, edit: Edit | None
) -> Solution:
    """Take a partition at the working size up through the image's levels."""
    pyramid = [settled(marks)]
    for _ in scene.levels[1:]:
        pyramid.append(_halved_marks(pyramid[-1]))
    labels, iterations = solution.labels, solution.iterations
    most = _MOST_TILES[scene.grid.backend.name]
    colours = resized(scene.working, *labels.shape)
    for image, fixed in zip(scene.levels[::-1], pyramid[::-1], strict=True):
        coarse, labels = labels, resized_labels(labels, fixed.shape)
        corners = tiles.find_tiles(coarse, *labels.shape)
        if edit is not None:
            centres = np.minimum(corners + SIDE // 2, np.subtract(labels.shape, 1))
            cells = centres * edit.free.shape // labels.shape
            corners = corners[cv2.dilate(edit.free, _TILE_IN_CELLS)[cells[:, 0], cells[:, 1]] != 0]
        given = (marks.count, _WEIGHT * boundary_weight, coarse, colours, image, fixed, labels)
        for first in range(0, len(corners), most):
            iterations += _solve_tiles(scene, corners[first : first + most], *given)
        cv2.copyTo(fixed - np.uint8(1), fixed, labels)
        colours = image
    if edit is not None:
        free = resized_labels(edit.free, labels.shape) | fixed
        labels = np.asarray(cv2.copyTo(labels, free, edit.last.copy()), np.uint8)
    return replace(solution, labels=labels, iterations=iterations)

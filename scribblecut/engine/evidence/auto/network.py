"""A small U-Net, as kernels. `training` defines the same network for fitting.

Planes hold a batch, one item's channels after another's. Both sides of the grid are multiples of
`MULTIPLE`, and a layer's outputs are a multiple of eight.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.cpu import vector_fills_one_register
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, index, parent, real, strided, where

LEVELS = 4
MULTIPLE = 2 ** (LEVELS - 1)
# Eight sums fit the registers only where one holds a whole vector. Either size gives one result.
GROUP = 8 if vector_fills_one_register() else 4


def convolve(
    job: int, x: int, height: int, width: int, pitch: int,
    inputs: int, outputs: int, reach: int, floor: float,
    weights: Array, source: Array, target: Array,
) -> None:  # fmt: skip
    """`GROUP` outputs of one row of one item, so that each value read is used that many times.

    A group's weights are its biases, and then `GROUP` for each input, row and column.
    """
    groups = outputs // GROUP
    group = job % groups
    y = job // groups % height
    item = job // groups // height
    i = cell(y, x, pitch)
    w = weights[group]
    a0 = real(w[0])
    a1 = real(w[1])
    a2 = real(w[2])
    a3 = real(w[3])
    a4 = real(w[GROUP - 4])
    a5 = real(w[GROUP - 3])
    a6 = real(w[GROUP - 2])
    a7 = real(w[GROUP - 1])
    side = 2 * reach + 1
    for dx in range(side):
        inside = (x + dx >= reach) & (x + dx < width + reach)
        for dy in range(side):
            at = i + ((dy - reach) * pitch + dx - reach)
            for k in range(inputs):
                value = where(inside, source[index(item * inputs + k)][at], 0.0)
                j = GROUP + GROUP * ((dx * side + dy) * inputs + k)
                a0 += value * w[index(j)]
                a1 += value * w[index(j + 1)]
                a2 += value * w[index(j + 2)]
                a3 += value * w[index(j + 3)]
                if GROUP == 8:
                    a4 += value * w[index(j + 4)]
                    a5 += value * w[index(j + 5)]
                    a6 += value * w[index(j + 6)]
                    a7 += value * w[index(j + 7)]
    first = item * outputs + GROUP * group
    target[first][i] = max(a0, floor)
    target[first + 1][i] = max(a1, floor)
    target[first + 2][i] = max(a2, floor)
    target[first + 3][i] = max(a3, floor)
    if GROUP == 8:
        target[first + 4][i] = max(a4, floor)
        target[first + 5][i] = max(a5, floor)
        target[first + 6][i] = max(a6, floor)
        target[first + 7][i] = max(a7, floor)


def average_children(
    job: int, x: int, height: int, pitch: int, fine_pitch: int, fine: Array, coarse: Array
) -> None:
    k = job // height
    y = job % height
    j = cell(2 * y, strided(x, 2), fine_pitch)
    total = fine[k][j] + fine[k][j + 1] + fine[k][j + fine_pitch] + fine[k][j + fine_pitch + 1]
    coarse[k][cell(y, x, pitch)] = 0.25 * total


def add_parents(
    job: int, x: int, height: int, pitch: int, coarse_pitch: int, coarse: Array, fine: Array
) -> None:
    k = job // height
    y = job % height
    fine[k][cell(y, x, pitch)] += coarse[k][cell(y // 2, parent(x), coarse_pitch)]


class Network:
    """`layers` has each layer's weights, outputs x inputs x side x side, and its biases."""

    def __init__(self, backend: Backend, layers: Mapping[str, tuple[NDArray[Any], ...]]) -> None:
        self._layers = {}
        for name, (weights, biases) in layers.items():
            groups = len(biases) // GROUP
            taps = weights.reshape(groups, GROUP, *weights.shape[1:]).transpose(0, 4, 3, 2, 1)
            packed = np.hstack([biases.reshape(groups, GROUP), taps.reshape(groups, -1)])
            self._layers[name] = backend.upload(packed.astype(np.float32)), weights.shape

    def _apply(self, name: str, grid: Grid, source: Array, floor: float = 0.0) -> Array:
        weights, (outputs, inputs, side, _) = self._layers[name]
        items = len(source) // inputs
        target = grid.zeros(items * outputs)
        grid.backend.run(
            convolve,
            *(
                items * grid.height * outputs // GROUP,
                grid.pitch,
                grid.height,
                grid.width,
                grid.pitch,
            ),
            *(inputs, outputs, side // 2, floor, weights, source, target),
        )
        return target

    def __call__(self, grid: Grid, planes: Array) -> list[Array]:
        """Eight planes for each item from each head: at full size, and then at half."""
        run, grids = grid.backend.run, [grid]
        skips: list[Array] = []
        for level in range(LEVELS):
            if level:
                fine, grid = grid, grid.halved()
                grids.append(grid)
                planes = grid.zeros(len(skips[-1]))
                shape = (len(planes) * grid.height, grid.pitch, grid.height, grid.pitch)
                run(average_children, *shape, fine.pitch, skips[-1], planes)
            planes = self._apply(f"down{level}b", grid, self._apply(f"down{level}a", grid, planes))
            skips.append(planes)
        for level in range(LEVELS - 1, 0, -1):
            coarse, grid = grids[level], grids[level - 1]
            planes = self._apply(f"up{level}", coarse, skips[level])
            shape = (len(planes) * grid.height, grid.pitch, grid.height, grid.pitch)
            run(add_parents, *shape, coarse.pitch, planes, skips[level - 1])
        skips[0] = self._apply("up0", grid, skips[0])
        heads = [level for level in range(2) if f"head{level}" in self._layers]
        return [self._apply(f"head{k}", grids[k], skips[k], -1e30) for k in heads]

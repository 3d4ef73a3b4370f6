"""Each pixel's distance to each label's seeds, which sets the width rho of the spatial kernel.

A distance changes slowly, so it is found on a coarse lattice, on the host and from the prompts
alone. Only every few rows are uploaded; kernels interpolate between them.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.kernels.language import Array, real

Indices = NDArray[np.intp]

_LATTICE = 4.0  # units of length between the lattice's points


@dataclass(frozen=True)
class Distances:
    """For each label, rows of distances in pixels: one for every `step` rows, and a spare."""

    rows: Array
    step: int


def distance_at(rows: Array, step: int, y: int, x: int, pitch: int) -> float:
    """A kernel's look-up in one label's rows."""
    halves = max(2 * y + 1 - step, 0)  # half pixels below the middle of the first row
    row = halves // (2 * step)
    above = rows[row * pitch + x]
    return real(above + (rows[(row + 1) * pitch + x] - above) * (halves / (2.0 * step) - row))


def _to_nearest(y: Indices, x: Indices, shape: tuple[int, int], step: int) -> NDArray[np.floating]:
    empty = np.ones(shape, np.uint8)
    empty[y // step, x // step] = 0
    cells = cv2.distanceTransform(empty, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    cells = np.minimum(cells, sum(shape))  # finite, also with no seed at all
    # OpenCV's last bit depends on where its buffers lie. The squares are whole numbers.
    distances: NDArray[np.floating] = np.sqrt(np.rint(cells * cells)) * step
    return distances


def _to_kth_nearest(
    y: Indices, x: Indices, shape: tuple[int, int], step: int, rank: int
) -> NDArray[np.floating]:
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    centres = np.moveaxis(np.indices(shape), 0, 2) * step + (step - 1) / 2
    tree = KDTree(np.column_stack([y, x]), balanced_tree=False)
    return np.asarray(tree.query(centres, [min(rank, y.size)])[0][..., 0], np.float32)


def seed_distances(
    grid: Grid, seeds: NDArray[np.uint8], count: int, unit: float, rank: int = 1
) -> Distances:
    """Distances to each label's `rank`-th nearest seed, or its farthest if it has fewer."""
    step = max(1, round(_LATTICE * unit))
    height, width = -(-grid.height // step) + 1, -(-grid.pitch // step)
    marked = np.flatnonzero(seeds.ravel() != 0)
    labels = seeds.ravel()[marked]
    rows = np.empty((count, height, grid.pitch), np.float32)
    for label in range(count):
        y, x = np.divmod(marked[labels == label + 1], grid.width)
        if rank == 1 or not y.size:
            lattice = _to_nearest(y, x, (height, width), step)
        else:
            lattice = _to_kth_nearest(y, x, (height, width), step, rank)
        rows[label] = cv2.resize(lattice, (width * step, height))[:, : grid.pitch]
    return Distances(grid.backend.upload(rows.reshape(count, -1)), step)

"""Each pixel's distance to each label's seeds, which sets the width rho of the spatial kernel.

A distance changes slowly, so it is found on a coarse lattice, on the host and from the prompts
alone. Only every few rows are uploaded; kernels interpolate between them.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.grid import Grid
from scribblecut.engine.language import Array, real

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


def seed_distances(grid: Grid, seeds: NDArray[np.uint8], count: int, unit: float) -> Distances:
    step = max(1, round(_LATTICE * unit))
    height, width = -(-grid.height // step) + 1, -(-grid.pitch // step)
    marked = np.flatnonzero(seeds.ravel() != 0)
    y, x = np.divmod(marked, grid.width)
    empty = np.ones((count, height, width), np.uint8)
    empty[seeds.ravel()[marked] - 1, y // step, x // step] = 0

    rows = np.empty((count, height, grid.pitch), np.float32)
    for label in range(count):
        lattice = cv2.distanceTransform(empty[label], cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        lattice = np.minimum(lattice, height + width)  # finite, also with no seed at all
        # OpenCV's last bit depends on where its buffers lie. The squares are whole numbers.
        lattice = np.sqrt(np.rint(lattice * lattice)) * step
        rows[label] = cv2.resize(lattice, (width * step, height))[:, : grid.pitch]
    return Distances(grid.backend.upload(rows.reshape(count, -1)), step)

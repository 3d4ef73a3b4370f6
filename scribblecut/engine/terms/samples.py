"""The sets S_i of equation 5, each reduced to a few weighted clusters in space and colour.

The colour cost is linear in the number of samples. A cluster stands for its pixels with their
mean, their share and their colour variance, which is far closer to the full sum than as many
pixels drawn at random.
"""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.grid import Grid, cell, whole_vectors
from scribblecut.engine.kernels.language import Array, log2, real, where

MOST_POINTS = 2048  # pixels taken from each label's marks
MOST_CLUSTERS = 80
ROUNDS = 2  # of k-means
REACH = 0.1  # the CIELab distance that one unit of length counts as, when clustering

GAUSSIAN = -0.72134752  # exp(-t / 2) is 2 ** (GAUSSIAN * t)

# The planes of the points and of the clusters. The first three are the colour.
COLUMN, ROW, LOG_WEIGHT, FALLOFF = 3, 4, 5, 6

_GOLDEN = (5**0.5 - 1) / 2


def _pick_pixels(seeds: NDArray[np.uint8], count: int) -> NDArray[np.intp]:
    """For each label, the flat indices of as many pixels, spread evenly over its seeds."""
    marked = np.flatnonzero(seeds.ravel() != 0)
    labels = seeds.ravel()[marked]
    groups = [marked[labels == label + 1] for label in range(count)]
    # A label has no seed only if every pixel is settled, and then its costs do not matter.
    groups = [group if group.size else marked for group in groups]
    runs = np.arange(min(MOST_POINTS, whole_vectors(max(map(len, groups)))))
    # One from each of equal runs, at offsets that cannot line up with a stroke's width.
    spread = (runs + runs * _GOLDEN % 1) / runs.size
    return np.array([group[(spread * group.size).astype(np.intp)] for group in groups])


def assign_points(
    label: int, x: int, size: int, groups: int,
    points: Array, clusters: Array, nearness: float, owner: Array,
) -> None:  # fmt: skip
    i = label * size + x
    best = real(1e30)
    nearest = real(0.0)
    for number in range(groups):
        distance = real(0.0)
        for k in range(ROW + 1):
            offset = points[k][i] - clusters[k][label * groups + number]
            distance += offset * offset * (1.0 if k < COLUMN else nearness)
        nearest = where(distance < best, number, nearest)
        best = min(best, distance)
    owner[0][i] = nearest


def average_clusters(
    label: int, x: int, size: int, groups: int,
    points: Array, owner: Array, bandwidth: float, clusters: Array,
) -> None:  # fmt: skip
    """Each cluster adds up its own points, in order, so that the sums repeat exactly."""
    j = label * groups + x
    count = real(0.0)
    first = real(0.0)
    second = real(0.0)
    third = real(0.0)
    column = real(0.0)
    row = real(0.0)
    squares = real(0.0)
    for i in range(label * size, (label + 1) * size):
        member = where(real(x) == owner[0][i], 1.0, 0.0)
        a = member * (points[0][i] - clusters[0][j])
        b = member * (points[1][i] - clusters[1][j])
        c = member * (points[2][i] - clusters[2][j])
        count += member
        first += a
        second += b
        third += c
        column += member * (points[COLUMN][i] - clusters[COLUMN][j])
        row += member * (points[ROW][i] - clusters[ROW][j])
        squares += a * a + b * b + c * c
    each = 1.0 / max(count, 1.0)
    clusters[0][j] += first * each
    clusters[1][j] += second * each
    clusters[2][j] += third * each
    clusters[COLUMN][j] += column * each
    clusters[ROW][j] += row * each
    spread = (squares - (first * first + second * second + third * third) * each) * each
    widening = 1.0 + max(spread, 0.0) / (3.0 * bandwidth * bandwidth)
    clusters[LOG_WEIGHT][j] = log2(max(count / size, 1e-30)) - 1.5 * log2(widening)
    clusters[FALLOFF][j] = GAUSSIAN / (widening * bandwidth * bandwidth)


def cluster_samples(
    grid: Grid, lab: Array, seeds: NDArray[np.uint8], count: int, bandwidth: float, unit: float
) -> Array:
    """Planes of Gaussians, as many for each label, one label after another."""
    backend = grid.backend
    picked = _pick_pixels(seeds, count)
    size, groups = picked.shape[1], min(picked.shape[1], MOST_CLUSTERS)
    rows, columns = np.divmod(picked.ravel(), grid.width)
    points = backend.zeros(ROW + 1, picked.size)
    points[:COLUMN] = lab.take(backend.upload(cell(rows, columns, grid.pitch)), axis=1)  # type: ignore[arg-type]
    points[COLUMN:] = backend.upload(np.array([columns, rows], np.float32))

    clusters = backend.zeros(FALLOFF + 1, count * groups)
    starts = (2 * np.arange(count * groups) + 1) * size // (2 * groups)
    clusters[: ROW + 1] = points.take(backend.upload(starts), axis=1)
    owner = backend.zeros(1, picked.size)
    nearness = (REACH / unit) ** 2
    for _ in range(ROUNDS):
        backend.run(assign_points, count, size, size, groups, points, clusters, nearness, owner)
        backend.run(
            average_clusters, count, groups, size, groups, points, owner, bandwidth, clusters
        )
    return clusters

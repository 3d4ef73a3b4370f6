"""The sets S_i of equation 5, each reduced to a few weighted clusters in space and colour.

The colour cost is linear in the number of samples. A cluster stands for its pixels with their
mean, their share and their colour variance, which is far closer to the full sum than as many
pixels drawn at random.
"""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.grid import Grid, cell
from scribblecut.engine.language import Array, log2, real, where

POINTS = 1024  # pixels taken from each label's marks
CLUSTERS = 48
ROUNDS = 4  # of k-means
REACH = 0.1  # the CIELab distance that one unit of length counts as, when clustering

# The planes of the points and of the clusters. The first three are the colour.
COLUMN, ROW, LOG_WEIGHT, FALLOFF = 3, 4, 5, 6

_GOLDEN = (5**0.5 - 1) / 2
# One point from each of POINTS equal runs, at offsets that cannot line up with a stroke's width.
_SPREAD = (np.arange(POINTS) + np.arange(POINTS) * _GOLDEN % 1) / POINTS


def _pick_pixels(seeds: NDArray[np.uint8], count: int) -> NDArray[np.intp]:
    flat = seeds.ravel()
    marked = np.flatnonzero(flat != 0)
    labels = flat[marked]
    groups = (marked[labels == label + 1] for label in range(count))
    # A label has no seed only if all pixels are marked, and then its costs do not matter.
    groups = (group if group.size else marked for group in groups)
    return np.concatenate([group[(_SPREAD * group.size).astype(np.intp)] for group in groups])


def assign_points(
    label: int, x: int, points: Array, clusters: Array, nearness: float, owner: Array
) -> None:
    i = label * POINTS + x
    best = real(1e30)
    nearest = real(0.0)
    for number in range(CLUSTERS):
        distance = real(0.0)
        for k in range(ROW + 1):
            offset = points[k][i] - clusters[k][label * CLUSTERS + number]
            distance += offset * offset * (1.0 if k < COLUMN else nearness)
        nearest = where(distance < best, number, nearest)
        best = min(best, distance)
    owner[0][i] = nearest


def average_clusters(
    label: int, x: int, points: Array, owner: Array, bandwidth: float, clusters: Array
) -> None:
    """Each cluster adds up its own points, in order, so that the sums repeat exactly."""
    j = label * CLUSTERS + x
    count = real(0.0)
    first = real(0.0)
    second = real(0.0)
    third = real(0.0)
    column = real(0.0)
    row = real(0.0)
    squares = real(0.0)
    for i in range(label * POINTS, (label + 1) * POINTS):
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
    clusters[LOG_WEIGHT][j] = log2(max(count / POINTS, 1e-30)) - 1.5 * log2(widening)
    clusters[FALLOFF][j] = -0.72134752 / (widening * bandwidth * bandwidth)  # log2(e) / 2


def cluster_samples(
    grid: Grid, lab: Array, seeds: NDArray[np.uint8], count: int, bandwidth: float, unit: float
) -> Array:
    """Planes of `count` x `CLUSTERS` Gaussians."""
    backend = grid.backend
    rows, columns = np.divmod(_pick_pixels(seeds, count), grid.width)
    points = backend.zeros(ROW + 1, count * POINTS)
    points[:COLUMN] = lab.take(backend.upload(cell(rows, columns, grid.pitch)), axis=1)  # type: ignore[arg-type]
    points[COLUMN:] = backend.upload(np.array([columns, rows], np.float32))

    clusters = backend.zeros(FALLOFF + 1, count * CLUSTERS)
    starts = (2 * np.arange(count * CLUSTERS) + 1) * POINTS // (2 * CLUSTERS)
    clusters[: ROW + 1] = points.take(backend.upload(starts), axis=1)
    owner = backend.zeros(1, count * POINTS)
    for _ in range(ROUNDS):
        backend.run(assign_points, count, POINTS, points, clusters, (REACH / unit) ** 2, owner)
        backend.run(average_clusters, count, CLUSTERS, points, owner, bandwidth, clusters)
    return clusters

"""Regions as a graph, and the steps that fusing, merging and pruning them have in common."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.language import Array

Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Graph:
    """Which regions touch, and their colours.

    Attributes:
        moments: For each region its area, its sums of L, a and b, and the sum of their squares.
        edges: E x 2: each pair of regions that touch, once.
    """

    moments: NDArray[np.float64]
    edges: Indices

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def areas(self) -> NDArray[np.float64]:
        return self.moments[:, 0]

    @property
    def colours(self) -> NDArray[np.float64]:
        return self.moments[:, 1:4] / self.moments[:, :1]

    def with_areas(self, areas: NDArray[np.float64]) -> "Graph":
        """The same colours over other areas, of a pixel at least."""
        return Graph(self.moments * (np.maximum(areas, 1) / self.areas)[:, None], self.edges)

    def nearest(self) -> tuple[Indices, NDArray[np.float32]]:
        """Each region's neighbour of the closest mean colour, and the distance to it.

        The closest variance breaks a tie. A region with no neighbour is infinitely far from itself.
        """
        neighbours, squares = _nearest(self.moments, self.edges)
        return neighbours, np.sqrt(squares)

    def merged(self, groups: Indices) -> "Graph":
        """The graph of these groups of regions, which are numbered from 0 with no gap."""
        count = int(groups.max()) + 1
        return Graph(_pool(self.moments, groups, count), _distinct(self.edges, groups, count))


def connect(count: int, first: NDArray[np.integer], second: NDArray[np.integer]) -> Indices:
    """Number the connected components that these pairs make of `count` regions."""
    groups: Indices = _connect(count, np.asarray(first, np.int32), np.asarray(second, np.int32))
    return groups


def touching(ids: Indices, count: int) -> Indices:
    """The edges between the regions of a map."""
    edges: Indices = _distinct(_borders(ids), np.arange(count, dtype=np.int32), count)
    return edges


def plateaus(modes: NDArray[np.float32], tolerance: float) -> Indices:
    """A map of the connected pixels whose colours are within `tolerance` of a neighbour's."""
    ids: Indices = _plateaus(modes, np.float32(tolerance**2))
    return ids.reshape(modes.shape[:2])


@jit
def _join(parents: Array, a: int, b: int) -> None:
    """Unite two sets. A parent never comes after its child."""
    while parents[a] != parents[b]:
        if parents[a] < parents[b]:
            a, b = b, a
        above = parents[a]
        parents[a] = parents[b]
        if above == a:
            return
        a = above


@jit
def _number(parents: Array) -> Array:
    count = 0
    for i in range(len(parents)):
        if parents[i] == i:
            parents[i] = count
            count += 1
        else:
            parents[i] = parents[parents[i]]
    return parents


@jit
def _connect(count: int, first: Array, second: Array) -> Array:
    parents = np.empty(count, np.int32)
    for i in range(count):
        parents[i] = i
    for i in range(len(first)):
        _join(parents, np.intp(first[i]), np.intp(second[i]))
    return _number(parents)


@jit
def _plateaus(modes: Array, limit: float) -> Array:
    height, width, _ = modes.shape
    parents = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            i, left, up = y * width + x, np.float32(0), np.float32(0)
            for c in range(3):
                left += (modes[y, x, c] - modes[y, max(x - 1, 0), c]) ** 2
                up += (modes[y, x, c] - modes[max(y - 1, 0), x, c]) ** 2
            parents[i] = parents[i - 1] if x > 0 and left <= limit else i
            if y > 0 and up <= limit and parents[i] != parents[i - width]:
                _join(parents, i, i - width)
    return _number(parents)


@jit
def _borders(ids: Array) -> Array:
    """Pairs of unequal neighbours, less those that only continue a straight border."""
    height, width = ids.shape
    pairs, count = np.empty((2 * ids.size, 2), np.int32), 0  # Pages left unwritten cost nothing.
    for y in range(height):
        row, above = ids[y], ids[max(y - 1, 0)]
        left, corner = row[0], -1
        for x in range(width):
            here, up = row[x], above[x]
            if here != left and (y == 0 or here != up or left != corner):
                pairs[count, 0], pairs[count, 1] = here, left
                count += 1
            if here != up and (here != left or up != corner):
                pairs[count, 0], pairs[count, 1] = here, up
                count += 1
            left, corner = here, up
    return pairs[:count]


@jit
def _distinct(pairs: Array, groups: Array, count: int) -> Array:
    """Each pair of different groups once, in linear time."""
    heads, seen = np.zeros(count, np.int32), np.zeros(count, np.int32)  # These count from 1.
    chain = np.empty((len(pairs), 2), np.int32)
    for i in range(len(pairs)):
        a, b = groups[pairs[i, 0]], groups[pairs[i, 1]]
        if a != b:
            chain[i, 0], chain[i, 1] = min(a, b), heads[max(a, b)]
            heads[max(a, b)] = i + 1
    edges, kept = np.empty((len(pairs), 2), np.int32), 0
    for b in range(count):
        link = heads[b]
        while link:
            a, link = chain[link - 1, 0], chain[link - 1, 1]
            edges[kept, 0], edges[kept, 1] = a, b
            kept += seen[a] != b + 1
            seen[a] = b + 1
    return edges[:kept]


@jit
def _pool(moments: Array, groups: Array, count: int) -> Array:
    pooled = np.zeros((count, 5), np.float64)
    for i in range(len(groups)):
        for k in range(5):
            pooled[groups[i], k] += moments[i, k]
    return pooled


@jit
def _nearest(moments: Array, edges: Array) -> tuple[Array, Array]:
    count = len(moments)
    traits = np.empty((count, 4), np.float32)  # the mean colour and the variance
    nearest, best = np.empty(count, np.int32), np.empty(count, np.float32)
    for i in range(count):
        share = 1 / moments[i, 0]
        variance = moments[i, 4] * share
        for c in range(3):
            traits[i, c] = mean = moments[i, c + 1] * share
            variance -= mean**2
        traits[i, 3], nearest[i], best[i] = variance, i, np.inf
    for k in range(len(edges)):
        a, b, apart = edges[k, 0], edges[k, 1], np.float32(0)
        for c in range(3):
            apart += (traits[a, c] - traits[b, c]) ** 2
        for _ in range(2):
            if apart == best[a]:
                if abs(traits[b, 3] - traits[a, 3]) < abs(traits[nearest[a], 3] - traits[a, 3]):
                    nearest[a] = b
            else:
                nearest[a] = b if apart < best[a] else nearest[a]
                best[a] = min(apart, best[a])
            a, b = b, a
    return nearest, best

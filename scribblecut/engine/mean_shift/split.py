"""Divides each region that holds marks of several labels, which the paper assumes none does."""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.language import Array
from scribblecut.engine.mean_shift.graph import Graph, Indices, touching

_LEVELS = 256


@jit
def _flood(ids: Array, relief: Array, width: int, contested: Array, owners: Array) -> None:
    """A watershed within each contested region: marks spread evenly, and cross edges last.

    The maps are flat. Each level has a queue, as a list that is linked through `after`.
    """
    after = np.empty(len(ids), np.int32)
    heads, tails = np.zeros(_LEVELS, np.int32), np.zeros(_LEVELS, np.int32)  # These count from 1.
    for i in range(len(ids)):
        if owners[i] and contested[ids[i]]:
            after[i], heads[0] = heads[0], i + 1
            tails[0] = tails[0] or i + 1
    for level in range(_LEVELS):
        link = heads[level]
        while link:
            i = link - 1
            x = i % width
            for j in (i - (x > 0), i + (x < width - 1), i - width, i + width):
                if 0 <= j < len(ids) and not owners[j] and ids[j] == ids[i]:
                    owners[j], after[j], queue = owners[i], 0, max(level, relief[j])
                    if tails[queue]:
                        after[tails[queue] - 1] = j + 1
                    else:
                        heads[queue] = j + 1
                    tails[queue] = j + 1
            link = after[i]


@jit
def _renumber(ids: Array, owners: Array, slots: Array, pieces: Array, count: int) -> Array:
    """Number each owner's part of a contested region from `count`, and return the parts' areas."""
    areas, made = np.zeros(pieces.size, np.float64), 0
    for i in range(len(ids)):
        slot = slots[ids[i]]
        if slot >= 0 and owners[i]:
            if not pieces[slot, owners[i]]:
                pieces[slot, owners[i]] = count + made
                made += 1
            ids[i] = pieces[slot, owners[i]]
            areas[ids[i] - count] += 1
    return areas[:made]


def split_regions(
    ids: Indices,
    graph: Graph,
    relief: NDArray[np.uint8],
    pixels: NDArray[np.uint8],
    contested: NDArray[np.bool_],
) -> tuple[Indices, Graph]:
    """The map and graph with a new region, of its parent's colour, for each label in a contest.

    A parent keeps its number, for any of its pixels that no mark reaches.
    """
    ids, owners, parents = ids.copy(), pixels.flatten(), np.flatnonzero(contested)
    _flood(ids.ravel(), relief.ravel(), ids.shape[1], contested, owners)
    slots = np.where(contested, np.cumsum(contested) - 1, -1)
    pieces = np.zeros((len(parents), int(pixels.max()) + 1), np.int32)
    areas = _renumber(ids.ravel(), owners, slots, pieces, len(graph))
    origins = parents[pieces.nonzero()[0][np.argsort(pieces[pieces > 0])]]
    moments = np.vstack([graph.moments, graph.moments[origins]])
    areas = np.concatenate([graph.areas - np.bincount(origins, areas, len(graph)), areas])
    return ids, Graph(moments, touching(ids, len(moments))).with_areas(areas)

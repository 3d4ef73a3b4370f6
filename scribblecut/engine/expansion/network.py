"""The flow network of one expansion move, held as planes, and the loops that work on it.

A pixel's `excess` is what it would gain by taking the label alpha, and `room[k][i]` is what it
costs if pixel i takes it and its neighbour i + steps[k] does not. The best move is the set of
pixels with the most excess less the room on the arcs that leave it. Pushing excess along an arc
changes that sum for no set. Arc k + len(steps) / 2 is the reverse of arc k.

Numba's cache does not see edits to a callee in another file, so all the compiled code is here.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.backends.cpu import jit
from scribblecut.engine.expansion.energy import Integers, Labels

Floats = NDArray[np.float32]
OUTSIDE = -1  # in `node`, a pixel that is not in the graph
_HALF = np.float32(0.5)

_compiled = partial(jit, nogil=True, error_model="numpy")


@_compiled
def open_move(
    cost: Integers, weight: Integers, steps: Integers, labels: Labels, alpha: int,
    excess: Integers, room: Integers,
) -> None:  # fmt: skip
    """Fill `excess` and `room`. A pixel that has alpha already gets neither.

    A pair of two other labels saves its weight only if both take alpha. So each has half of it as
    excess, and the arcs between them take that half back from one that goes alone.
    """
    for i in range(len(labels)):
        excess[i] = cost[labels[i], i] - cost[alpha, i]
    for k in range(len(weight)):
        step = steps[k]
        weights, forward, backward = weight[k], room[k], room[k + len(weight), step:]
        others, theirs = labels[step:], excess[step:]
        for i in range(len(others)):
            shared = weights[i] if labels[i] == others[i] else weights[i] >> 1
            forward[i] = backward[i] = 0 if (labels[i] == alpha) | (others[i] == alpha) else shared
        for i in range(len(others)):
            excess[i] += 0 if labels[i] == alpha else weights[i] - forward[i]
        for i in range(len(others)):
            theirs[i] += 0 if others[i] == alpha else weights[i] - forward[i]


@_compiled
def net_flow(
    flow: Floats, step: int, labels: Labels, alpha: int, scale: float, net: Floats
) -> None:
    """The relaxation's flow from each pixel to the one `step` ahead: their labels', less alpha's."""
    others, whole = labels[step:], np.float32(scale)
    for i in range(len(others)):
        net[i] = whole * (_HALF * (flow[labels[i], i] + flow[others[i], i]) - flow[alpha, i])


@_compiled
def follow(steps: Integers, across: Floats, down: Floats, excess: Integers, room: Integers) -> None:
    """Push a flow between 4 neighbours, as far as there is room.

    With 8, half of it goes by the diagonals, each of which carries the mean over its square.
    """
    half, pitch = len(steps) // 2, steps[1]
    share = np.float32(1.0) if half == 2 else _HALF
    across_below, down_beside = across[pitch:], down[1:]
    for k in range(half):
        first = 1 if k == 3 else 0  # The down-left arc starts at its square's second pixel.
        forward, backward = room[k, first:], room[k + half, first + steps[k] :]
        cells = len(excess) - pitch - 1
        if k < 2:
            along = across if k == 0 else down
            for i in range(cells):
                forward[i] -= _clipped(share * along[i], forward[i])
        else:
            sign = np.float32(1 - 2 * first)
            for i in range(cells):
                total = sign * (across[i] + across_below[i]) + down[i] + down_beside[i]
                forward[i] -= _clipped(np.float32(0.125) * total, forward[i])
        # Both arcs had the same room, so their difference is now what was pushed.
        mine, theirs = excess[first:], excess[first + steps[k] :]
        for i in range(cells):
            mine[i] -= backward[i] - forward[i]
        for i in range(cells):
            pushed = backward[i] - forward[i]
            theirs[i] += pushed
            backward[i] += pushed


@_compiled
def _clipped(flow: np.float32, room: np.int32) -> np.int32:
    return np.int32(max(min(np.int32(flow), room), np.int32(-room)))


@_compiled
def sweep(steps: Integers, arcs: Integers, excess: Integers, room: Integers) -> None:
    """Carry excess across the image along `arcs`, which all lead forward or all back."""
    cells, count = len(excess), len(steps)
    for turn in range(cells):
        i = np.uint64(turn if steps[arcs[0]] > 0 else cells - 1 - turn)
        left = excess[i]
        if left > 0:
            for k in arcs:
                pushed = min(left, room[k, i])
                if pushed > 0:
                    j = np.uint64(np.int64(i) + steps[k])
                    room[k, i] -= pushed
                    room[(k + count // 2) & (count - 1), j] += pushed
                    excess[j] += pushed
                    left -= pushed
                    if left == 0:
                        break
            excess[i] = left


@_compiled
def grow(
    steps: Integers, room: Integers, seeds: Integers, reach: int,
    node: Integers, pixel: Integers, size: int,
) -> int:  # fmt: skip
    """Number the pixels up to `reach` open arcs from the seeds, from `size` on. Gives the new size.

    `node` maps a pixel to its number and `pixel` maps back.
    """
    for i in seeds:
        if node[i] == OUTSIDE:
            node[i], pixel[size] = size, i
            size += 1
    layer = seeds
    for _ in range(reach):
        first = size
        for i in layer:
            for k in range(len(steps)):
                if room[k, i] > 0 and node[i + steps[k]] == OUTSIDE:
                    node[i + steps[k]], pixel[size] = size, i + steps[k]
                    size += 1
        layer = pixel[first:size]
    return size


@_compiled
def list_edges(
    steps: Integers, room: Integers, node: Integers, pixel: Integers, first: int, last: int
) -> NDArray[np.int64]:
    """The edges from nodes `first` to `last` to earlier ones: both ends, and the room each way."""
    count = len(steps)
    edges = np.empty((4, (last - first) * count), np.int64)
    size = 0
    for near in range(first, last):
        i = pixel[near]
        for k in range(count):
            j = i + steps[k]
            if OUTSIDE < node[j] < near:
                out, back = room[k, i], room[(k + count // 2) & (count - 1), j]
                edges[0, size], edges[1, size] = near, node[j]
                edges[2, size], edges[3, size] = out, back
                size += out + back > 0
    return edges[:, :size]


@_compiled
def leaking(steps: Integers, room: Integers, node: Integers, pixels: Integers) -> Integers:
    """Those of the pixels that have an open arc out of the graph."""
    found = np.empty(len(pixels), np.int32)
    size = 0
    for i in pixels:
        for k in range(len(steps)):
            if node[i + steps[k]] == OUTSIDE and room[k, i] > 0:
                found[size] = i
                size += 1
                break
    return found[:size]

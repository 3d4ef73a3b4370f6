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

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.language import VECTOR_WIDTH
from scribblecut.engine.potts.expansion.energy import Integers, Labels

Floats = NDArray[np.float32]
OUTSIDE = -1  # in `node`, a pixel that is not in the graph
_STRIP = 2048  # cells whose arcs are all laid out together, so that they stay cached
_HALF = np.float32(0.5)

_compiled = partial(jit, nogil=True, error_model="numpy")


@_compiled
def net_flow(
    flow: Floats, step: int, labels: Labels, alpha: int, scale: float, net: Floats
) -> None:
    """The relaxation's flow to the pixel `step` ahead: the mean of their labels', less alpha's."""
    others, whole = labels[step:], np.float32(scale)
    for i in range(len(others)):
        net[i] = whole * (_HALF * (flow[labels[i], i] + flow[others[i], i]) - flow[alpha, i])


@_compiled
def _share_of_flow(steps: Integers, k: int, net: Floats, start: int, wanted: Integers) -> None:
    """Arc k's part of the net flow. Diagonals take half of it, as the mean over their square."""
    if k < 2:
        share, along = np.float32(4 / len(steps)), net[k, start:]
        for i in range(len(wanted)):
            wanted[i] = np.int32(share * along[i])
    else:
        corner, sign = (start, np.float32(1)) if k == 2 else (start - 1, np.float32(-1))
        top, bottom = net[0, corner:], net[0, corner + steps[1] :]
        left, right = net[1, corner:], net[1, corner + 1 :]
        for i in range(len(wanted)):
            total = sign * (top[i] + bottom[i]) + left[i] + right[i]
            wanted[i] = np.int32(np.float32(0.125) * total)


@_compiled
def open_move(
    cost: Integers, weight: Integers, steps: Integers, labels: Labels, alpha: int, net: Floats,
    excess: Integers, room: Integers,
) -> None:  # fmt: skip
    """Fill `excess` and `room`, with as much of the flow `net` pushed as there is room for.

    A pixel that has alpha already gets neither. A pair of two other labels saves its weight only if
    both take alpha, so each has half of it as excess, and the arcs between them have half as room.
    """
    for i in range(len(labels)):
        excess[i] = cost[labels[i], i] - cost[alpha, i]
    half, end = len(weight), len(labels) - steps[1] - 1
    buffer = np.empty(_STRIP, np.int32)
    for start in range(steps[1], end, _STRIP):
        wanted = buffer[: min(_STRIP, end - start)]
        for k in range(half):
            ahead = start + steps[k]
            weights, near, far = weight[k, start:], labels[start:], labels[ahead:]
            forward, backward = room[k, start:], room[k + half, ahead:]
            near_excess, far_excess = excess[start:], excess[ahead:]
            _share_of_flow(steps, k, net, start, wanted)
            for i in range(len(wanted)):
                shared = weights[i] if near[i] == far[i] else weights[i] >> 1
                shared = np.int32(0 if (near[i] == alpha) | (far[i] == alpha) else shared)
                pushed = max(min(wanted[i], shared), np.int32(-shared))
                forward[i], backward[i] = shared - pushed, shared + pushed
            for i in range(len(wanted)):
                near_excess[i] += 0 if near[i] == alpha else weights[i] - backward[i]
            for i in range(len(wanted)):
                far_excess[i] += 0 if far[i] == alpha else weights[i] - forward[i]


@_compiled
def sweep(steps: Integers, arcs: Integers, excess: Integers, room: Integers) -> None:
    """Carry excess across the image along `arcs`, which all lead forward or all back."""
    runs, count, forward = len(excess) // VECTOR_WIDTH, len(steps), steps[arcs[0]] > 0
    for turn in range(runs):
        start = VECTOR_WIDTH * (turn if forward else runs - 1 - turn)
        found = False
        for offset in range(VECTOR_WIDTH):
            found |= excess[np.uint64(start + offset)] > 0
        if not found:
            continue
        for offset in range(VECTOR_WIDTH):
            i = np.uint64(start + (offset if forward else VECTOR_WIDTH - 1 - offset))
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

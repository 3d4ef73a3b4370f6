"""The best expansion move, by a minimum cut over only the pixels that might take part in it."""

import maxflow
import numpy as np

from scribblecut.engine.potts.expansion.energy import Energy, Integers, Labels
from scribblecut.engine.potts.expansion.network import (
    OUTSIDE,
    Floats,
    grow,
    leaking,
    list_edges,
    net_flow,
    open_move,
    sweep,
)

_ROUNDS = 2  # of four sweeps
_FIRST_REACH = 4  # arcs
_BATCH = 2**13  # nodes whose edges are listed at once
# Down, up, right and left: each sweep's arcs in order of preference, by the count of neighbours.
_SWEEPS = {
    4: ((1, 0), (3, 2), (0, 1), (2, 3)),
    8: ((1, 3, 2, 0), (5, 7, 6, 4), (0, 2, 1, 3), (4, 6, 5, 7)),
}


class Cutter:
    """Finds moves on one energy, in planes that it reuses.

    `flows` are the relaxation's px and py. Better ones make it faster, and change no move.
    """

    def __init__(self, energy: Energy, flows: tuple[Floats, Floats]) -> None:
        cells = energy.cost.shape[1]
        self._energy, self._flows = energy, flows
        self._net = np.zeros((2, cells), np.float32)
        self._steps = np.array([*energy.steps, *(-step for step in energy.steps)], np.int32)
        self._sweeps = np.array(_SWEEPS[len(self._steps)], np.int32)
        self._excess = np.zeros(cells, np.int32)
        self._room = np.zeros((len(self._steps), cells), np.int32)
        self._node = np.full(cells, OUTSIDE, np.int32)
        self._pixel = np.zeros(cells, np.int32)
        self._graph = maxflow.GraphInt()

    def best_move(self, labels: Labels, alpha: int) -> Integers:
        """The fewest cells whose taking `alpha` lowers the energy most; none if nothing lowers it.

        The graph starts around the pixels that are left with excess. No pixel outside it has any,
        and arcs out of it are left free, so its best move gains at least as much as the whole
        image's. If that move cuts no such arc, it is the whole image's. Otherwise the graph grows
        there, and keeps its flow.
        """
        steps, room = self._steps, self._room
        self._prepare(labels, alpha)
        seeds = move = np.flatnonzero(self._excess > 0).astype(np.int32)
        size, reach = 0, _FIRST_REACH
        while len(seeds):
            known, size = size, grow(steps, room, seeds, reach, self._node, self._pixel, size)
            self._add_nodes(known, size)
            self._graph.maxflow()
            move = self._pixel[:size][self._graph.get_grid_segments(np.arange(size))]
            seeds, reach = leaking(steps, room, self._node, move), reach + reach // 2
        self._node[self._pixel[:size]] = OUTSIDE
        self._graph.reset()
        return move

    def _prepare(self, labels: Labels, alpha: int) -> None:
        """Lay out the move's network, and push most of its excess to pixels that are short."""
        energy, steps, excess, room = self._energy, self._steps, self._excess, self._room
        for flow, step, net in zip(self._flows, energy.steps, self._net, strict=False):
            net_flow(flow, step, labels, alpha, 1 / energy.unit, net)
        open_move(energy.cost, energy.weight, steps, labels, alpha, self._net, excess, room)
        for _ in range(_ROUNDS):
            for arcs in self._sweeps:
                sweep(steps, arcs, excess, room)

    def _add_nodes(self, first: int, last: int) -> None:
        """PyMaxflow gives ties to the source, so the sink stands for alpha and arcs are turned."""
        excess = self._excess[self._pixel[first:last]]
        nodes = self._graph.add_nodes(last - first)
        self._graph.add_grid_tedges(nodes, np.maximum(-excess, 0), np.maximum(excess, 0))
        for start in range(first, last, _BATCH):
            near, far, out, back = list_edges(
                self._steps, self._room, self._node, self._pixel, start, min(start + _BATCH, last)
            )
            if len(near):
                self._graph.add_edges(near, far, back, out)

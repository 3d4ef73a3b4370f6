"""Each label's cost at each cell: the label network's reading of the cues, round after round."""

from collections.abc import Callable

import cv2
import numpy as np

from scribblecut.engine.evidence.auto.cell_marks import CellMarks
from scribblecut.engine.evidence.auto.cues import add_guess
from scribblecut.engine.evidence.auto.scene import Floats, Scene, resized
from scribblecut.engine.evidence.auto.tiles import Bytes
from scribblecut.engine.evidence.auto.weights import load_network
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks
from scribblecut.engine.terms.seeds import settled

_ROUNDS = 3
_STEPS = 255  # of confidence. Finer ones would mean nothing, and would not travel as runs.
_LABELS_AT_ONCE = 2  # so that a layer's planes stay in the cache


def read_cues(scene: Scene, cues: Floats) -> Floats:
    """Minus the log of each label's odds against the likeliest, on all the cells or a window."""
    backend = scene.grid.backend
    grid, network, parts = Grid(backend, *cues.shape[2:]), load_network(backend, scene.reader), []
    for first in range(0, len(cues), _LABELS_AT_ONCE):
        planes = cues[first : first + _LABELS_AT_ONCE].reshape(-1, *cues.shape[2:])
        parts.append(grid.download(network(grid, grid.upload(planes))[0][::8]))
    logits = np.concatenate(parts)
    return np.asarray(np.minimum(logits.max(0) - logits, 30), np.float32)


def probabilities(costs: Floats) -> Floats:
    odds = np.exp(-costs)
    return np.asarray(odds / odds.sum(0), np.float32)


def label_costs(
    scene: Scene,
    cell_marks: CellMarks,
    cues: Floats,
    enforce: Callable[[Floats], Floats],
    add_estimate: Callable[[Floats, Scene, CellMarks, Floats], None],
) -> Floats:
    """Run the network on `prompt_cues` in rounds, each of which sees the answer of the last."""
    add_guess(cues, scene, cell_marks)
    earlier = costs = read_cues(scene, cues)
    for turn in range(1, _ROUNDS):
        costs = enforce(costs) if turn == _ROUNDS - 1 else costs
        add_estimate(cues, scene, cell_marks, probabilities(costs))
        # The network errs a little differently in a mirror, so two rounds' mean is better than one.
        way = -1 if turn % 2 else 1
        earlier, costs = costs, read_cues(scene, cues[..., ::way])[..., ::way]
    return enforce((earlier + costs) / 2)


def certainty_of(costs: Floats) -> float:
    """The least overlap with the truth that any label can expect, by its own probabilities."""
    shares, chosen = probabilities(costs), costs == 0
    both = (shares * chosen).sum((1, 2))
    return float((both / (shares.sum((1, 2)) + chosen.sum((1, 2)) - both + 1e-6)).min())


def confidence_in(labels: Bytes, costs: Floats, marks: Marks) -> Floats:
    """The label network's probability for each pixel's label, and 1 where that is settled."""
    confidence = np.full(labels.shape, _STEPS, np.uint8)
    free = settled(marks) == 0
    for label, shares in enumerate(probabilities(costs)):
        steps = cv2.convertScaleAbs(resized(shares, *labels.shape), alpha=_STEPS)
        np.copyto(confidence, steps, where=free & (labels == label))
    return np.asarray(confidence / np.float32(_STEPS), np.float32)

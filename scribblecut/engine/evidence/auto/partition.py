"""The Potts partition at the working size, on the label network's costs and the image's edges."""

from dataclasses import replace

import cv2
import numpy as np

from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.evidence.auto.cell_marks import per_label, pooled_marks
from scribblecut.engine.evidence.auto.edits import Edit
from scribblecut.engine.evidence.auto.histograms import colour_shares
from scribblecut.engine.evidence.auto.scene import Floats, Scene, Window, resized, resized_labels
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.problem import Problem
from scribblecut.engine.solution import Solution

_RARE, _RAREST = 0.2, 0.002  # a label's shares of a colour, between which its price rises
_WEIGHT = 2.5  # nats for a pixel's length of boundary, where the image shows no edge
_WEAKEST = 0.05  # of that, on the clearest edge
_EVEN_ODDS = -1.0  # the log odds of an edge at which a boundary is half price
_OUTLINE_NATS = 12
_TOLERANCE = 0.05


def _at_each_pixel(scene: Scene, costs: Floats, shape: tuple[int, int], window: Window) -> Floats:
    """The cells' costs, and a price for a colour that a label hardly has: cells are too coarse."""
    shares = colour_shares(scene.bins, np.exp(-3 * costs, dtype=np.float32) + np.float32(1e-6))
    prices = np.log(_RARE / shares.clip(_RAREST, _RARE))
    bins = cv2.resize(scene.bins, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[window]
    pairs = zip(costs, prices, strict=True)
    return np.array([resized(plane, *shape)[window] + price.take(bins) for plane, price in pairs])


def _within_cells(scene: Scene, logits: Floats, shape: tuple[int, int]) -> Floats:
    """What the logits add to their own means over the cells, which the costs know already."""
    planes, grid = _OUTLINE_NATS * np.tanh(logits / 4), scene.grid
    means = (resized(resized(plane, grid.height, grid.width), *plane.shape) for plane in planes)
    return np.array([resized(p - mean, *shape) for p, mean in zip(planes, means, strict=True)])


def partition(
    scene: Scene,
    marks: Marks,
    costs: Floats,
    boundary_weight: float,
    edit: Edit | None,
    outlines: Floats | None = None,
) -> Solution:
    """Labels at the working size, or at the image's where that is less."""
    rows, columns = np.minimum(scene.edges.shape, marks.pixels.shape).tolist()
    labels, pooled = np.zeros((rows, columns), np.uint8), pooled_marks(marks, rows, columns)
    window = np.s_[0:rows, 0:columns]
    if edit is not None:
        labels, free = (resized_labels(plane, labels.shape) for plane in (edit.last, edit.free))
        left, top, width, height = cv2.boundingRect(free)
        window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        np.left_shift(np.uint64(1), labels[window], out=pooled[window], where=free[window] == 0)

    weight = _WEIGHT * boundary_weight
    costs = _at_each_pixel(scene, costs, (rows, columns), window)
    if outlines is not None:
        costs -= _within_cells(scene, outlines, (rows, columns))[:, window[0], window[1]]
    # A pixel takes one of the labels marked within it: its four sides could not pay for another.
    held = pooled[window] != 0
    costs[:, held] = np.where(per_label(pooled[window][held], marks.count), 0, 4 * weight + 1)
    odds = np.exp(np.minimum(resized(scene.edges, rows, columns)[window] - _EVEN_ODDS, 30))
    weights = weight * (_WEAKEST + (1 - _WEAKEST) / (1 + odds))

    grid = Grid(scene.grid.backend, *weights.shape)
    problem = Problem(grid, grid.upload(costs), grid.upload(weights[None]))
    solution = solve_relaxed(LELLMANN, problem, PrimalDualParameters(tolerance=_TOLERANCE))
    labels[window] = solution.labels
    return replace(solution, labels=labels)

"""What the label network sees: for each label, planes of cues that name no label and no colour.

A cue is a label's own value, or its lead over the best of the others, so the order of the labels
cannot matter.
"""

import numpy as np

from scribblecut.engine.evidence.auto.cell_marks import CellMarks
from scribblecut.engine.evidence.auto.geodesic import METRICS, geodesic_distances
from scribblecut.engine.evidence.auto.histograms import colour_odds
from scribblecut.engine.evidence.auto.likeness import KINDS, unlikeness
from scribblecut.engine.evidence.auto.scene import Floats, Scene
from scribblecut.engine.terms.seeds import border

_FROM_SEEDS = METRICS + KINDS
FROM_ESTIMATE = KINDS + 4
_CONSTANT = 10
_CONTEXT = 4
CUES = 2 * _FROM_SEEDS + 3 + _CONTEXT + _CONSTANT + FROM_ESTIMATE
_SEED_SAMPLES = 64
_ESTIMATE_SAMPLES = 80


def behind_the_best_other(costs: Floats) -> Floats:
    """Along the first axis, each cost less the least of the others."""
    best, second = np.minimum(costs[0], costs[1]), np.maximum(costs[0], costs[1])
    for cost in costs[2:]:
        np.minimum(second, np.maximum(best, cost), out=second)
        np.minimum(best, cost, out=best)
    # Only the best label is compared with the second best.
    return np.asarray(costs - best - (second - np.minimum(costs, second)), np.float32)


def seed_costs(scene: Scene, seeds: np.ndarray) -> Floats:
    """How far each cell is from one label's seeds, and how unlike them."""
    distances = np.log1p(geodesic_distances(scene.steps, seeds))
    return np.concatenate([distances, unlikeness(scene, seeds, _SEED_SAMPLES)])


def _constants(cell_marks: CellMarks, costs: Floats) -> Floats:
    """What a label's marks say as a whole. Those of a background are spread out near the border."""
    rows, columns = cell_marks.seeds.shape[1:]
    nearest = costs[:, [0, METRICS - 1]][..., border((rows, columns))]
    shares = (nearest == nearest.min(0)).mean(2)
    layout = []
    for seeds in cell_marks.seeds:
        places = np.argwhere(seeds) * (2 / rows, 2 / columns) - 1
        layout.append(
            (np.log(len(places)) / 3, 2 * abs(places).max(1).mean(), 2 * places.std(0).sum())
        )
    count = len(costs)
    leads = (
        (np.hstack([layout, shares]) - np.hstack([layout, shares]).mean(0)) * count / (count - 1)
    )
    anyone = np.full((count, 2), (2 / count, cell_marks.roles[:, 0].any()))
    return np.hstack([leads, cell_marks.roles, anyone], dtype=np.float32)


def prompt_cues(scene: Scene, cell_marks: CellMarks, costs: Floats) -> Floats:
    """Labels x `CUES` x cells, with no estimate yet. `costs` has each label's `seed_costs`."""
    cues = np.zeros((len(costs), CUES, *costs.shape[2:]), np.float32)
    own, lead, marks, context, constants, _ = np.split(
        cues, np.cumsum([_FROM_SEEDS, _FROM_SEEDS, 3, _CONTEXT, _CONSTANT]), axis=1
    )
    own[:] = costs * 0.5 - 1
    lead[:] = behind_the_best_other(costs)
    marks[:, 0] = 2 * cell_marks.marked
    marks[:, 1] = 2 * (cell_marks.marked.sum(0) > cell_marks.marked)
    marks[:, 2] = 0.4 * colour_odds(scene.bins, cell_marks.seeds.astype(np.float32))
    context[:] = scene.context
    constants[:] = _constants(cell_marks, costs)[..., None, None]
    return cues


def add_guess(cues: Floats, scene: Scene, cell_marks: CellMarks) -> None:
    """With no estimate yet, a label's colours are those of its box, or of the cells nearest it."""
    territory = (cues[:, _FROM_SEEDS] <= 0) | cell_marks.seeds
    if cell_marks.roles[:, 1].any():
        territory[cell_marks.roles[:, 0]] = cell_marks.seeds[cell_marks.roles[:, 0]]
        territory[cell_marks.roles[:, 1]] |= ~cell_marks.marked.any(0)
    cues[:, -4] = 0.4 * colour_odds(scene.bins, territory.astype(np.float32))


def add_estimate(cues: Floats, scene: Scene, cell_marks: CellMarks, shares: Floats) -> None:
    """Write in each label's share of each cell so far, and the colour models that follow."""
    weights = shares * shares * shares + cell_marks.seeds * np.float32(0.01)
    costs = np.array([unlikeness(scene, plane, _ESTIMATE_SAMPLES) for plane in weights])
    cues[:, -FROM_ESTIMATE:-4] = behind_the_best_other(costs)
    cues[:, -4] = 0.4 * colour_odds(scene.bins, weights)
    cues[:, -3] = 2 * shares - 1
    cues[:, -2] = 0.5 * np.log(shares.mean((1, 2), keepdims=True) + 1e-3) + 0.5
    cues[:, -1] = 1

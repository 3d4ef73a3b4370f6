"""Makes a click count where the label network would leave it as a speck in another label."""

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.cell_marks import CellMarks
from scribblecut.engine.evidence.auto.cues import behind_the_best_other
from scribblecut.engine.evidence.auto.geodesic import METRICS, geodesic_distances
from scribblecut.engine.evidence.auto.scene import Floats, Scene

_LARGEST_CLICK = 12  # cells
_LARGEST_SPECK = 60
_CLEARLY = 1.5  # nats by which a label wins a cell of its speck
_FARTHEST = 1.5  # the mean log distance from the click, past which no cell is drawn to it
_SURE = 3.0  # nats by which the click's label wins the cells that are


def _specks(marked: NDArray[np.bool_], won: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The clicks around which their label has won hardly any cells."""
    count, regions = cv2.connectedComponents((marked | won).view(np.uint8))
    regions = np.asarray(regions, np.intp)
    small = np.bincount(regions.ravel()) <= _LARGEST_SPECK
    small &= np.bincount(regions[marked], minlength=count) <= _LARGEST_CLICK
    return np.asarray(small[regions] & marked)


def enforce_clicks(
    scene: Scene, cell_marks: CellMarks, seed_costs: Floats, costs: Floats
) -> Floats:
    """Give each speck the cells that are near it by the image, and farther from other labels."""
    behind, costs = behind_the_best_other(costs), costs.copy()
    by_image = np.s_[: METRICS - 1]
    for label, marked in enumerate(cell_marks.marked):
        if (specks := _specks(marked, behind[label] < -_CLEARLY)).any():
            own = np.log1p(geodesic_distances(scene.steps, specks)[by_image]).mean(0)
            others = np.delete(seed_costs[:, by_image], label, 0).mean(1).min(0)
            pull = (3 * (np.minimum(others, _FARTHEST) - own)).clip(0, 1)
            costs[label] -= pull * np.maximum(behind[label] + _SURE, 0)
    return np.asarray(costs - costs.min(0), np.float32)

"""The field's simulated annotator, who clicks the point deepest inside the larger error."""

from collections.abc import Callable

import cv2
import numpy as np

from loadtest.scores import Labels, iou
from scribblecut import Stroke
from scribblecut.core.shapes import DEFAULT_DIAMETER

GOAL = 0.90
MOST_CLICKS = 20
BACKGROUND, OBJECT = 1, 2


def next_click(labels: Labels, truth: Labels) -> Stroke:
    """A click no wider than fits in the error. `truth` is 0 where it is ignored."""
    depths = {}
    for wanted in (OBJECT, BACKGROUND):
        wrong = np.pad((truth == wanted) & (labels != wanted), 1).view(np.uint8)
        depths[wanted] = cv2.distanceTransform(wrong, cv2.DIST_L2, 0)[1:-1, 1:-1]
    label = max(depths, key=lambda wanted: depths[wanted].max())
    y, x = np.unravel_index(depths[label].argmax(), truth.shape)
    width = 2 * int(np.ceil(depths[label][y, x])) - 1
    return Stroke(label, [(x, y)], min(max(width, 1), DEFAULT_DIAMETER))


def overlaps_by_click(
    truth: Labels, click: Callable[[Stroke], Labels], fewest: int = 1
) -> list[float]:
    """The IoU after each click, until one has reached the goal or the clicks run out.

    It goes on past the goal to `fewest` clicks, while any error is left to click on.
    """
    labels, overlaps = np.full_like(truth, BACKGROUND), []
    while len(overlaps) < MOST_CLICKS:
        labels = click(next_click(labels, truth))
        overlaps.append(iou(labels, truth))
        if max(overlaps) >= (GOAL if len(overlaps) >= fewest else 1):
            break
    return overlaps

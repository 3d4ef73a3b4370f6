"""A simulated annotator, who strokes the largest error until the object is good enough."""

from collections.abc import Callable

import cv2
import numpy as np
from skimage.morphology import skeletonize

from loadtest.scores import Labels, iou
from training.cases import Case

GOAL = 0.90
MOST_STROKES = 20


def next_stroke(labels: Labels, truth: Labels) -> np.ndarray:
    """A scribble map with one stroke, 3 pixels wide, along the middle of the largest error."""
    largest, label = np.zeros(truth.shape, bool), 0
    for wanted in (1, 2):
        wrong = np.uint8((truth == wanted) & (labels != wanted))
        count, parts, stats, _ = cv2.connectedComponentsWithStats(wrong, connectivity=4)
        if count > 1 and stats[1:, cv2.CC_STAT_AREA].max() > largest.sum():
            largest, label = parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax(), wanted
    depth = cv2.distanceTransform(np.pad(largest, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    thick = cv2.connectedComponents(np.uint8(depth >= 0.5 * depth.max()))[1]
    middle = skeletonize(thick == thick.flat[depth.argmax()])
    return cv2.dilate(np.uint8(middle), None) * largest * np.uint8(label)


def strokes_to_goal(case: Case, first: Labels, add: Callable[[np.ndarray], Labels]) -> int:
    """How many corrections it takes from the first answer, or `MOST_STROKES` if that is too few."""
    labels = first
    for count in range(MOST_STROKES):
        if iou(labels, case.truth) >= GOAL:
            return count
        labels = add(next_stroke(labels, case.truth))
    return MOST_STROKES

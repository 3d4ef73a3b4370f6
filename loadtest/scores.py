"""How well labels match a case's truth, in which 0 is ignored."""

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.integer]


def _shared(labels: Labels, truth: Labels, label: int) -> tuple[int, int]:
    """The pixels that both give to a label, and the sum of their two counts."""
    ours, theirs = (labels == label) & (truth > 0), truth == label
    return np.count_nonzero(ours & theirs), np.count_nonzero(ours) + np.count_nonzero(theirs)


def dice(labels: Labels, truth: Labels) -> float:
    """Equation 20 of Nieuwenhuis et al., averaged over the truth's labels."""
    present = np.flatnonzero(np.bincount(truth.ravel())[1:]) + 1
    counts = [_shared(labels, truth, label) for label in present]
    return float(np.mean([2 * both / total for both, total in counts]))


def iou(labels: Labels, truth: Labels) -> float:
    """The intersection over union of the object, which is label 2."""
    both, total = _shared(labels, truth, 2)
    return both / (total - both)


def object_dice(labels: Labels, truth: Labels) -> float:
    both, total = _shared(labels, truth, 2)
    return 2 * both / total

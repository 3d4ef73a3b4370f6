"""Masks that were smoothed, resized or once a JPEG have values that nobody meant as labels.

Such a value is told by where it lies: in threads one pixel wide, and not in flat areas.
"""

import numpy as np

from scribblecut.core.limits import MAX_LABELS
from scribblecut.core.look_up import histogram, values_in
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.arrays import Pixels

_FEWEST_SMEARS = 6  # values, in a mask that has no white
_SMEARED = 0.6  # of a value's pixels
_RINGING = 32  # levels from black or white


def without_soft_edges(ids: Pixels) -> Pixels:
    """One soft object is cut at half its height. Several cannot be told apart, and are refused."""
    present = values_in(ids)
    if len(present) < 3 or min(ids.shape) < 3:
        return ids
    low, high, areas = present[0], present[-1], histogram(ids)
    thin, sloping = _threads(ids)
    grain = thin.sum() - sloping.sum()
    if len(present) > MAX_LABELS and grain > max(ids.size / 10, 10 * len(present)):
        raise InvalidPromptError(
            "mask: it is grainy, like a photograph; give a map with one id for each object"
        )
    # JPEG and sharp resampling leave ripples just below white, where few maps have an id.
    ripples = slice(256 - _RINGING, 255)
    rings = high == 255 and thin[ripples].sum() > areas[ripples].sum() / 4 < areas[255]
    solid = [value for value in present if sloping[value] < _SMEARED * areas[value]]
    fewest = 1 if high in (255, 65_535) else _FEWEST_SMEARS
    if not rings and len(present) - len(solid) < max(fewest, (len(present) - 2) / 2):
        return ids
    near = _RINGING if rings else 2
    others = [value for value in solid if low + near < value < high - near]
    if (areas - thin)[others].sum() > sloping.sum() / 10:
        raise InvalidPromptError(
            "mask: its labels' edges were smoothed into other values, as by resizing or JPEG; "
            "resize it by the nearest neighbour and save it as PNG, or give one object's mask"
        )
    return np.where(ids > (low + high) / 2, high, low).astype(ids.dtype)


def _threads(ids: Pixels) -> tuple[Pixels, Pixels]:
    """By value: the pixels unlike both of two opposite neighbours, and those between the two."""
    middle = ids[1:-1, 1:-1]
    thin, slope = np.zeros((2, *middle.shape), np.bool_)
    for one, other in ((ids[1:-1, :-2], ids[1:-1, 2:]), (ids[:-2, 1:-1], ids[2:, 1:-1])):
        thin |= (one != middle) & (middle != other)
        slope |= (np.minimum(one, other) < middle) & (middle < np.maximum(one, other))
    size = 256**ids.itemsize
    return np.bincount(middle[thin], minlength=size), np.bincount(middle[slope], minlength=size)

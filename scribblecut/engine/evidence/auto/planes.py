"""What the network reads of a window. Fitting makes its examples with the same functions."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SIDES = (96, 128, 192)  # of the usual squares that windows are stretched to; prompts are half that
PROMPTS = ("own", "other", "last", "box", "rough")
_DEEP = 0.11  # of the side of a square as large as the mask


def colour_planes(square: NDArray[Any], black: float, white: float) -> Floats:
    """Channels first, and stretched to the window's own range, so that faint objects show."""
    planes = np.array(cv2.split(square), np.float32)
    planes -= np.float32(0.55 * black + 0.45 * white)
    planes *= np.float32(4 / (white - black))
    return np.asarray(planes.clip(-5, 5, out=planes))


def doubted(
    last: Floats, marked: NDArray[np.bool_], gains: bool, forgets: bool
) -> tuple[Floats, Floats]:
    """The last mask as the network should read it, and each cell's distance from a correction's
    marks, in units of their depth.

    People mark the middle of an error, so the mask is in doubt as far as its outline is from the
    marks. If that is far, the whole mask was a bad guess, and the network does better without it.
    """
    wrong = np.pad((last > 0.5) != gains, 1, constant_values=gains) | np.pad(marked, 1)
    depths = cv2.distanceTransform(wrong.view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    depth = min(float(depths[marked].min()), len(last))
    away = np.asarray(cv2.distanceTransform((~marked).view(np.uint8), cv2.DIST_L2, 3), np.float32)
    away /= depth
    if forgets and depth > _DEEP * last.sum() ** 0.5:
        return np.zeros_like(last), away
    return np.where(wrong[1:-1, 1:-1] & (away < 1), np.float32(0.5), last), away


def resized(plane: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Resize one plane, or an image with its channels last. Shrinking averages, not to alias."""
    while plane.shape[0] > 1.7 * height or plane.shape[1] > 1.7 * width:
        # OpenCV's averaging is quick only for exact halves, and so is this.
        rows, columns = (
            max(-(-now // 2), wanted) if now > 1.7 * wanted else now
            for now, wanted in zip(plane.shape, (height, width), strict=False)
        )
        plane = cv2.resize(plane, (columns, rows))
    return np.asarray(cv2.resize(plane, (width, height)))

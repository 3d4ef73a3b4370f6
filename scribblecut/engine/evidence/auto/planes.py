"""What the network reads of a window. Fitting makes its examples with the same functions."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.terms.colour import intensity_range

Floats = NDArray[np.float32]

SIDES = (96, 128, 192)  # of the squares that windows are stretched to. Prompts are at half size.
PROMPTS = ("own", "other", "last", "box", "rough")


def colour_planes(square: NDArray[Any]) -> Floats:
    """Channels first, and stretched to the window's own range, so that faint objects show."""
    black, white = intensity_range(square)
    planes = np.array(cv2.split(square), np.float32)
    planes -= np.float32(0.55 * black + 0.45 * white)
    planes *= np.float32(4 / (white - black))
    return np.asarray(planes.clip(-5, 5, out=planes))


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

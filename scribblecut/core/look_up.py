"""Counting and mapping the values of a uint8 or uint16 picture, in one pass and with no sort."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]


def histogram(pixels: Pixels) -> Pixels:
    """How often each value of the type occurs. Counts above 2**24 are rounded."""
    size = 256**pixels.itemsize
    return cv2.calcHist([pixels], [0], None, [size], [0, size]).ravel()


def values_in(pixels: Pixels) -> list[int]:
    """The values that occur, ascending."""
    flat = pixels.ravel()
    # Maps are mostly long runs, which a histogram is slow at, so only their ends are counted.
    ends = np.append(flat[:-1][flat[:-1] != flat[1:]], flat[-1])
    values: list[int] = np.flatnonzero(histogram(ends)).tolist()
    return values


def look_up(table: Pixels, pixels: Pixels) -> Pixels:
    """`table[pixels]` in C order, for a table with an entry for each value of the type."""
    if pixels.dtype == np.uint8:
        return cv2.LUT(pixels, table[:256])
    return np.ascontiguousarray(table[pixels])

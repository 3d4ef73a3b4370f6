"""From prompts to the window to solve, and the pixels that show each label's colours."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.marks import Marks

REFERENCE_SIDE = 500  # An image of this side, or of this area, has a unit of length of one pixel.
_BOX_MARGIN = 0.08  # of the box's side: how much of what lies around it is looked at
_BOX_CORE = 0.5  # of the box's sides: the ellipse that stands for an object with no marks
_PATCHES = 20  # along a side of the window
_FEW_PATCHES = 8  # Marks in no more of them than this show too little of a label.
_BORDER = 0.01  # of the image's side: the frame that stands for a background with no marks


@dataclass(frozen=True, eq=False)
class Seeds:
    """The prompts within a window of the image. Maps hold 0, or a label's number plus one.

    Attributes:
        window: The rows and columns to solve. All else is background.
        fixed: The pixels whose label is settled: those marked, and those outside the box.
        samples: Those, and a guess for the object or background where it has few.
        unit: The unit of length in pixels, which makes parameters mean the same at any resolution.
    """

    window: tuple[slice, slice]
    fixed: NDArray[np.uint8]
    samples: NDArray[np.uint8]
    unit: float


def unit_of_length(area: int) -> float:
    return math.sqrt(area) / REFERENCE_SIDE


def _around_box(marks: Marks, box: tuple[int, int, int, int]) -> tuple[slice, slice]:
    x0, y0, x1, y1 = box
    margin = 2 + round(_BOX_MARGIN * math.sqrt((x1 - x0) * (y1 - y0)))
    x0, y0, x1, y1 = x0 - margin, y0 - margin, x1 + margin, y1 + margin
    left, top, width, height = cv2.boundingRect(marks.pixels)
    if width:
        x0, y0, x1, y1 = min(x0, left), min(y0, top), max(x1, left + width), max(y1, top + height)
    return slice(max(y0, 0), y1), slice(max(x0, 0), x1)


def _guess(samples: NDArray[np.uint8], label: int, likely: NDArray[np.bool_]) -> None:
    """Sample a label where it is likely too, unless it has more than a click or two to go by."""
    own = samples == label + 1
    side = max(1, round(math.sqrt(samples.size) / _PATCHES))
    rows, columns = (np.arange(0, length, side) for length in own.shape)
    patches = np.logical_or.reduceat(np.logical_or.reduceat(own, rows), columns, axis=1)
    if np.count_nonzero(patches) > _FEW_PATCHES:
        return
    free = samples == 0
    samples[likely & free if own.any() or (likely & free).any() else free] = label + 1


def _core(shape: tuple[int, ...], box: tuple[int, int, int, int]) -> NDArray[np.bool_]:
    x0, y0, x1, y1 = box
    across = (2 * np.arange(shape[1], dtype=np.float32) + 1 - x0 - x1) / (x1 - x0)
    down = (2 * np.arange(shape[0], dtype=np.float32) + 1 - y0 - y1) / (y1 - y0)
    return across**2 <= _BOX_CORE**2 - down[:, None] ** 2


def _border(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    depth = max(1, round(_BORDER * min(shape)))
    frame = np.ones(shape, np.bool_)
    frame[depth:-depth, depth:-depth] = False
    return frame


def place_seeds(marks: Marks) -> Seeds:
    height, width = marks.pixels.shape
    window, fixed, area = (slice(0, height), slice(0, width)), marks.pixels, height * width
    if marks.background is None:
        return Seeds(window, fixed, fixed, unit_of_length(area))

    if marks.box is not None:
        window = _around_box(marks, marks.box)
        top, left = window[0].start, window[1].start
        x0, y0, x1, y1 = box = tuple(np.subtract(marks.box, (left, top, left, top)).tolist())
        area = (x1 - x0) * (y1 - y0)
        marked = marks.pixels[window]
        fixed = np.where(marked, marked, np.uint8(marks.background + 1))
        fixed[y0:y1, x0:x1] = marked[y0:y1, x0:x1]
    samples = fixed.copy()
    if marks.box_label is not None:
        _guess(samples, marks.box_label, _core(samples.shape, box))
    _guess(samples, marks.background, _border(samples.shape))
    return Seeds(window, fixed, samples, unit_of_length(area))

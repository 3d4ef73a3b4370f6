"""From prompts to the window to solve, and the pixels that show each label's colours."""

import math
from dataclasses import dataclass, replace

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


def crop_to_box(marks: Marks, with_marks: bool = False) -> tuple[tuple[slice, slice], Marks]:
    """The window of the box, a margin and perhaps every mark; and the marks within it."""
    if marks.box is None:
        return (slice(0, marks.pixels.shape[0]), slice(0, marks.pixels.shape[1])), marks
    x0, y0, x1, y1 = marks.box
    margin = 2 + round(_BOX_MARGIN * math.sqrt((x1 - x0) * (y1 - y0)))
    x0, y0, x1, y1 = max(x0 - margin, 0), max(y0 - margin, 0), x1 + margin, y1 + margin
    left, top, width, height = cv2.boundingRect(marks.pixels) if with_marks else (0, 0, 0, 0)
    if width:
        x0, y0, x1, y1 = min(x0, left), min(y0, top), max(x1, left + width), max(y1, top + height)
    box = (marks.box[0] - x0, marks.box[1] - y0, marks.box[2] - x0, marks.box[3] - y0)
    window = slice(y0, y1), slice(x0, x1)
    return window, replace(marks, pixels=np.ascontiguousarray(marks.pixels[window]), box=box)


def shows_little(marked: NDArray[np.bool_]) -> bool:
    """Whether a label's marks amount to no more than a click or two."""
    side = max(1, round(math.sqrt(marked.size) / _PATCHES))
    rows, columns = (np.arange(0, length, side) for length in marked.shape)
    patches = np.logical_or.reduceat(np.logical_or.reduceat(marked, rows), columns, axis=1)
    return bool(np.count_nonzero(patches) <= _FEW_PATCHES)


def _guess(samples: NDArray[np.uint8], label: int, likely: NDArray[np.bool_]) -> None:
    """Sample a label where it is likely too, if its own pixels show little of it."""
    own = samples == label + 1
    if not shows_little(own):
        return
    free = samples == 0
    samples[likely & free if own.any() or (likely & free).any() else free] = label + 1


def core(shape: tuple[int, ...], box: tuple[float, ...]) -> NDArray[np.bool_]:
    """Where a box's object is likely to be."""
    x0, y0, x1, y1 = box
    across = (2 * np.arange(shape[1], dtype=np.float32) + 1 - x0 - x1) / (x1 - x0)
    down = (2 * np.arange(shape[0], dtype=np.float32) + 1 - y0 - y1) / (y1 - y0)
    return across**2 <= _BOX_CORE**2 - down[:, None] ** 2


def border(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Where the background is likely to be."""
    depth = max(1, round(_BORDER * min(shape)))
    frame = np.ones(shape, np.bool_)
    frame[depth:-depth, depth:-depth] = False
    return frame


def settled(marks: Marks) -> NDArray[np.uint8]:
    """The marks, with the background's on every other pixel outside the box."""
    if marks.box is None or marks.background is None:
        return marks.pixels
    x0, y0, x1, y1 = marks.box
    fixed = np.where(marks.pixels, marks.pixels, np.uint8(marks.background + 1))
    fixed[y0:y1, x0:x1] = marks.pixels[y0:y1, x0:x1]
    return fixed


def place_seeds(marks: Marks) -> Seeds:
    window, marks = crop_to_box(marks, with_marks=True)
    samples = fixed = settled(marks)
    x0, y0, x1, y1 = marks.box or (0, 0, *fixed.shape[::-1])
    if marks.background is not None:
        samples = fixed.copy()
        if marks.box_label is not None:
            _guess(samples, marks.box_label, core(samples.shape, (x0, y0, x1, y1)))
        _guess(samples, marks.background, border(samples.shape))
    return Seeds(window, fixed, samples, unit_of_length((x1 - x0) * (y1 - y0)))

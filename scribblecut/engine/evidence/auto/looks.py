"""One look of the network: at a window, for one label."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, contains, shape_of
from scribblecut.engine.draft import Draft
from scribblecut.engine.evidence.auto.network import run_network
from scribblecut.engine.evidence.auto.opinion import Mask, Opinion, cells_of
from scribblecut.engine.evidence.auto.pixels import Pixels
from scribblecut.engine.evidence.auto.planes import PROMPTS, SIDES, Floats, colour_planes, resized

_LARGEST = (64, 110)  # pixels a side, of the windows that the smaller squares do for


def around(box: Box, image: Box, margin: float = 1.35) -> Box:
    """A window on an object, of the proportions that the network was fitted on."""
    rows, columns = shape_of(box)
    corners = []
    for low, length, limit in zip(box[:2], (columns, rows), image[2:], strict=True):
        side = min(int(max(length, max(rows, columns) / 2.5) * margin) + 10, limit)
        first = min(max(low - (side - length) // 2, 0), limit - side)
        corners.append((first, first + side))
    return corners[0][0], corners[1][0], corners[0][1], corners[1][1]


def side_for(window: Box) -> int:
    """Of the square that the window is stretched to."""
    return SIDES[np.searchsorted(_LARGEST, np.prod(shape_of(window)) ** 0.5)]


def share_of(mask: Mask, side: int) -> Floats:
    """How much of each cell of a square grid the mask covers."""
    return np.asarray(resized(mask.view(np.uint8) * np.uint8(255), side, side) / np.float32(255))


class Looker:
    """Looks at one image, with the marks and labels of a draft."""

    def __init__(self, image: NDArray[Any], draft: Draft) -> None:
        self.image, self.draft, self.whole = image, draft, draft.labels.box
        self._marks: tuple[Box, tuple[NDArray[Any], ...]] | None = None
        self.focus: Box | None = None

    @cached_property
    def pixels(self) -> Pixels:
        """Stretched to the whole image's range."""
        return Pixels.stretched_for(self.image, self.whole)

    def focused(self, focus: Box) -> Self:
        """A looker for which a label's own marks count only within a box."""
        other = copy(self)
        other.focus = focus
        return other

    def marked(self, window: Box) -> tuple[NDArray[Any], ...]:
        """The rows, columns and values of a window's marks."""
        if self._marks is None or not contains(self._marks[0], window):
            self._marks = window, self.draft.marks.nonzero(window)
        read, (y, x, marks) = self._marks
        if read == window:
            return y, x, marks
        (height, width), y, x = shape_of(window), y + read[1] - window[1], x + read[0] - window[0]
        within = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return y[within], x[within], marks[within]

    def marks_in(self, window: Box, label: int, shape: tuple[int, ...]) -> tuple[Mask, Mask]:
        """On a grid over a window, the cells that hold any mark of a label, and of the others."""
        y, x, marks = self.marked(window)
        own, other = marks == label + 1, marks != label + 1
        if self.focus:
            x0, y0, x1, y1 = np.subtract(self.focus, window[:2] * 2)
            own &= (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
        return cells_at(y[own], x[own], window, shape), cells_at(y[other], x[other], window, shape)

    def look(
        self,
        label: int,
        window: Box,
        side: int = 0,
        *,
        last: Floats | None = None,
        box: Box | None = None,
        rough: Opinion | None = None,
    ) -> Opinion:
        """`last` is the label's present mask, on any grid, and `rough` an opinion to improve."""
        side = side or side_for(window)
        prompts = np.zeros((len(PROMPTS), side // 2, side // 2), np.float32)
        plane = dict(zip(PROMPTS, prompts, strict=True))
        plane["own"][:], plane["other"][:] = self.marks_in(window, label, prompts.shape[1:])
        if last is not None:
            plane["last"][:] = resized(last, side // 2, side // 2)
        if box == self.whole:  # It says only that the border is not the object.
            plane["other"][[0, -1]] = plane["other"][:, [0, -1]] = 1
            plane["box"][(inset := side // 16) : -inset, inset:-inset] = 1
        elif box is not None:
            inside = np.zeros((side, side), np.bool_)
            inside[cells_of(box, window, inside.shape)] = True
            plane["box"][:] = share_of(inside, side // 2)
        if rough is not None:
            plane["rough"][:] = share_of(rough.on(window, (side, side)) > 0, side // 2)
        square = Pixels.stretched_for(self.image, window).read(window, side, side)
        colours = colour_planes(square, 0, 1)
        return Opinion(label, window, run_network(colours, prompts))


def cells_at(y: NDArray[np.intp], x: NDArray[np.intp], window: Box, shape: tuple[int, ...]) -> Mask:
    """The cells of a grid over a window that hold some of its pixels."""
    height, width = shape_of(window)
    rows, columns = min(height, shape[0]), min(width, shape[1])
    cells = np.zeros((rows, columns), np.uint8)
    cells[(2 * y + 1) * rows // (2 * height), (2 * x + 1) * columns // (2 * width)] = 1
    return np.asarray(cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) != 0)

"""What the evidence says of one label, in one window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import NOWHERE, Box, box_of, contains, is_empty, overlap, shape_of
from scribblecut.engine.evidence.auto.planes import Floats

NEVER = -20.0  # log odds

Mask = NDArray[np.bool_]


def chance(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)


def cells_of(box: Box, window: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The cells, of a grid over a window, whose centres lie in a box."""
    if is_empty(box := overlap(box, window)):
        return np.s_[:0, :0]
    down, across = shape[0] / (window[3] - window[1]), shape[1] / (window[2] - window[0])
    top, bottom = (round((y - window[1]) * down) for y in box[1::2])
    left, right = (round((x - window[0]) * across) for x in box[::2])
    return np.s_[top:bottom, left:right]


def islands_on(mask: Mask, seeds: Mask) -> Mask:
    """The connected parts of a mask that hold a seed."""
    count, found = cv2.connectedComponents((mask | seeds).view(np.uint8))
    reached, parts = np.zeros(count, np.bool_), np.asarray(found, np.int32)
    reached[parts[seeds]] = True
    return np.asarray(reached.take(parts))


def island_boxes(mask: Mask) -> list[Box]:
    """Around each connected part of a mask that lies in no other's hole."""
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [
        (x, y, x + width, y + height) for x, y, width, height in map(cv2.boundingRect, outlines)
    ]


def border_of[T: np.generic](plane: NDArray[T]) -> NDArray[T]:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def widened(mask: Mask, cells: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)) != 0)


@dataclass(frozen=True, eq=False)
class Opinion:
    """
    Attributes:
        logits: The log odds of the label, on a grid of any size over the window.
        limit: A box that the label must keep within.
        trust: From 0 to 1: what its certainty is worth.
    """

    label: int
    window: Box
    logits: Floats
    limit: Box | None = None
    trust: float = 1

    @cached_property
    def area(self) -> float:
        """In pixels."""
        return np.count_nonzero(self.logits > 0) * self.cell**2

    @property
    def cell(self) -> float:
        """The side of a cell, in pixels."""
        rows, columns = shape_of(self.window)
        return float((rows * columns / self.logits.size) ** 0.5)

    @property
    def certainty(self) -> float:
        """The overlap with the truth that it can expect, by its own odds."""
        shares, chosen = chance(self.logits), self.logits > 0
        both = shares[chosen].sum()
        return self.trust * float(both / (shares.sum() + np.count_nonzero(chosen) - both + 1e-6))

    def box_of(self, cells: Mask) -> Box:
        """The pixels that some of its cells cover."""
        return self.pixels_of(box_of(cells))

    def pixels_of(self, box: Box) -> Box:
        """The pixels that a box of its cells covers."""
        if is_empty(box):
            return NOWHERE
        (rows, columns), (x, y) = shape_of(self.window), self.window[:2]
        height, width = self.logits.shape
        return (
            x + box[0] * columns // width,
            y + box[1] * rows // height,
            x - (-box[2] * columns // width),
            y - (-box[3] * rows // height),
        )

    def only(self, cells: Mask) -> Self:
        return replace(self, logits=np.where(cells, self.logits, np.float32(NEVER)))

    def on(self, box: Box, shape: tuple[int, ...] | None = None, beyond: float = NEVER) -> Floats:
        """The logits on a grid over another box, or on its pixels."""
        shape = shape or shape_of(box)
        matrix = np.zeros((2, 3))
        for axis in (0, 1):
            per_pixel = self.logits.shape[1 - axis] / (self.window[axis + 2] - self.window[axis])
            step = (box[axis + 2] - box[axis]) / shape[1 - axis] * per_pixel
            matrix[axis, axis] = step
            matrix[axis, 2] = (box[axis] - self.window[axis]) * per_pixel + step / 2 - 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(self.logits, matrix, shape[::-1], None, flags, cv2.BORDER_REPLICATE)
        if contains(reach := overlap(self.window, self.limit or self.window), box):
            return np.asarray(warped, np.float32)
        logits, inside = np.full(shape, beyond, np.float32), cells_of(reach, box, shape)
        logits[inside] = warped[inside]
        return logits

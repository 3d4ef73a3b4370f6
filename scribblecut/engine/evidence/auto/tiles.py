"""Cuts the band along the boundaries into small tiles, and puts their labels back. Host only.

The tiles are stacked into one tall image, `SIDE` wide, which the solver takes like any other. Each
overlaps its neighbours by `HALO`, and numbers its own few labels from 0.
"""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.pixels import View, colour_of
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.language import VECTOR_WIDTH

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Ints = NDArray[np.int32]

SIDE = VECTOR_WIDTH
HALO = 2
CORE = SIDE - 2 * HALO
REACH = 2  # coarse pixels: how far a boundary may move, and how far colours are compared
SAMPLE_FIELDS = 6  # of a coarse pixel: its colour, its row and column in the tile, and its label


@jit
def find_tiles(coarse: Bytes, height: int, width: int) -> Ints:
    """The top left corners of the tiles, at the finer size, within reach of a coarse boundary."""
    rows, columns = coarse.shape
    wanted = np.zeros((-(-height // CORE), -(-width // CORE)), np.bool_)
    for y in range(rows):
        row, below = coarse[y], coarse[min(y + 1, rows - 1)]
        for x in range(columns):
            if row[x] != below[x] or row[x] != row[min(x + 1, columns - 1)]:
                top, left = (
                    max(y + 1 - REACH, 0) * height // rows,
                    max(x + 1 - REACH, 0) * width // columns,
                )
                bottom, right = (y + 1 + REACH) * height // rows, (x + 1 + REACH) * width // columns
                for v in range(top // CORE, min((bottom - 1) // CORE + 1, wanted.shape[0])):
                    for u in range(left // CORE, min((right - 1) // CORE + 1, wanted.shape[1])):
                        wanted[v, u] = True
    corners = np.empty((wanted.sum(), 2), np.int32)
    count = 0
    for v in range(wanted.shape[0]):
        for u in range(wanted.shape[1]):
            if wanted[v, u]:
                corners[count, 0], corners[count, 1] = v * CORE - HALO, u * CORE - HALO
                count += 1
    return corners


@jit
def gather_samples(
    corners: Ints, height: int, width: int, coarse: Bytes, view: View,
    samples: Floats, counts: Ints, palettes: Bytes,
) -> None:  # fmt: skip
    """For each tile, the coarse pixels in reach, and the labels among them, ascending."""
    rows, columns = coarse.shape
    down, across = height / rows, width / columns
    numbers = np.empty(256, np.int32)
    room = samples.shape[1] // len(corners)
    for tile in range(len(corners)):
        top, left = corners[tile, 0], corners[tile, 1]
        y0, y1 = max(int(top / down) - 1, 0), min(int((top + SIDE - 1) / down) + 2, rows)
        x0, x1 = max(int(left / across) - 1, 0), min(int((left + SIDE - 1) / across) + 2, columns)
        numbers[: palettes.shape[1]] = 0
        for y in range(y0, y1):
            for x in range(x0, x1):
                numbers[coarse[y, x]] = 1
        labels = 0
        for label in range(palettes.shape[1]):
            if numbers[label]:
                numbers[label], palettes[tile, labels] = labels, label
                labels += 1
        j = tile * room
        for y in range(y0, y1):
            for x in range(x0, x1):
                samples[0, j], samples[1, j], samples[2, j] = colour_of(view, y, x)
                samples[3, j] = (y + 0.5) * down - 0.5 - top
                samples[4, j] = (x + 0.5) * across - 0.5 - left
                samples[5, j] = numbers[coarse[y, x]]
                j += 1
        counts[0, tile], counts[1, tile], counts[2, tile] = y1 - y0, x1 - x0, labels


@jit
def gather_pixels(corners: Ints, height: int, width: int, view: View, planes: Floats) -> None:
    """The tiles' colours. Past the border, the last pixel repeats."""
    for tile in range(len(corners)):
        for v in range(SIDE):
            y, row = min(max(corners[tile, 0] + v, 0), height - 1), tile * SIDE + v
            for u in range(SIDE):
                x = min(max(corners[tile, 1] + u, 0), width - 1)
                planes[0, row, u], planes[1, row, u], planes[2, row, u] = colour_of(view, y, x)


@jit
def gather_marks(corners: Ints, fixed: Bytes, palettes: Bytes, counts: Ints, plane: Bytes) -> None:
    """The tiles' settled pixels: 0, or the label's number within the tile plus one."""
    height, width = fixed.shape
    for tile in range(len(corners)):
        top, left = corners[tile, 0], corners[tile, 1]
        for y in range(max(top, 0), min(top + SIDE, height)):
            for x in range(max(left, 0), min(left + SIDE, width)):
                if fixed[y, x]:
                    for number in range(counts[2, tile]):
                        if palettes[tile, number] == fixed[y, x] - 1:
                            plane[tile * SIDE + y - top, x - left] = number + 1


@jit
def scatter_labels(corners: Ints, chosen: Bytes, palettes: Bytes, labels: Bytes) -> None:
    height, width = labels.shape
    for tile in range(len(corners)):
        top, left = corners[tile, 0], corners[tile, 1]
        for v in range(HALO, min(SIDE - HALO, height - top)):
            for u in range(HALO, min(SIDE - HALO, width - left)):
                labels[top + v, left + u] = palettes[tile, chosen[tile * SIDE + v, u]]

"""Section 2.1: the over-segmentation, which depends on the image alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.kernels.language import Array
from scribblecut.engine.mean_shift.graph import Graph, Indices, connect, plateaus, touching
from scribblecut.engine.mean_shift.modes import WIDEST_RADIUS, find_modes
from scribblecut.engine.terms.colour import LIGHTNESS_WEIGHT, convert_to_lab, intensity_range
from scribblecut.engine.terms.seeds import REFERENCE_SIDE

# In colour radii:
_SAME_MODE = 0.1  # neighbouring pixels whose modes are this close start as one region
_FUSION = 0.5  # neighbouring regions whose means are this close are fused
_RELIEF_STEP = 0.25  # a weaker edge does not steer a split
_BAND = 2**17  # pixels of a large image that are in CIELab at a time


@dataclass(frozen=True, eq=False)
class Regions:
    """An over-segmentation. The cache shares it between jobs, so nothing may change it.

    Attributes:
        ids: H x W: each pixel's region.
        graph: The regions' colours and neighbours.
        relief: H x W: the strength of the edges that are left after the mean shift.
    """

    ids: Indices
    graph: Graph
    relief: NDArray[np.uint8]

    @property
    def nbytes(self) -> int:
        arrays = self.ids, self.relief, self.graph.moments, self.graph.edges
        return sum(array.nbytes for array in arrays)


def _to_lab(backend: Backend, black: float, white: float, rgb: NDArray[Any]) -> tuple[Grid, Array]:
    grid = Grid(backend, *rgb.shape[:2])
    lab, gain = grid.zeros(3), 1 / (white - black)
    grid.run(convert_to_lab, grid.upload(rgb[None]), black, gain, LIGHTNESS_WEIGHT, lab)
    return grid, lab


@jit
def _measure(ids: Array, lab: Array, count: int) -> Array:
    moments = np.zeros((count, 5), np.float64)
    for y in range(ids.shape[0]):
        for x in range(ids.shape[1]):
            i, squares = ids[y, x], 0.0
            for c in range(3):
                value = np.float64(lab[c, y, x])
                moments[i, c + 1] += value
                squares += value * value
            moments[i, 0] += 1
            moments[i, 4] += squares
    return moments


@jit
def _relief(modes: Array, gain: float) -> Array:
    height, width, _ = modes.shape
    relief = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            squares = np.float32(0)
            for c in range(3):
                squares += (modes[y, min(x + 1, width - 1), c] - modes[y, max(x - 1, 0), c]) ** 2
                squares += (modes[min(y + 1, height - 1), x, c] - modes[max(y - 1, 0), x, c]) ** 2
            relief[y, x] = min(math.sqrt(squares) * gain, 255)
    return relief


@jit
def _snap(coarse: Array, modes: Array, lab: Array, top: int, height: int, band: Array) -> None:
    """Give each pixel the region of the closest mode among the four coarse pixels around it."""
    rows, columns = coarse.shape
    down, across = rows / height, columns / band.shape[1]
    for y in range(len(band)):
        v0 = int((top + y + 0.5) * down - 0.5)
        v1 = min(v0 + 1, rows - 1)
        for x in range(band.shape[1]):
            u0 = int((x + 0.5) * across - 0.5)
            u1 = min(u0 + 1, columns - 1)
            band[y, x] = region = coarse[v0, u0]
            if coarse[v0, u1] == region and coarse[v1, u0] == region and coarse[v1, u1] == region:
                continue
            best = np.float32(np.inf)
            for v in range(v0, v1 + 1):
                for u in range(u0, u1 + 1):
                    apart = np.float32(0)
                    for c in range(3):
                        apart += (lab[c, y, x] - modes[v, u, c]) ** 2
                    if apart < best:
                        best, band[y, x] = apart, coarse[v, u]


def fuse(graph: Graph, tolerance: float, min_area: float) -> tuple[Indices, Graph]:
    """Join each region that is small, or like a neighbour, to its most similar, until none is."""
    steps = []
    while len(graph) > 1:
        nearest, distance = graph.nearest()
        joining = np.flatnonzero((distance < tolerance) | (graph.areas < min_area))
        if not len(joining):
            break
        steps.append(connect(len(graph), joining, nearest[joining]))
        graph = graph.merged(steps[-1])
    groups = np.arange(len(graph), dtype=np.int32)
    for step in reversed(steps):
        groups = groups.take(step)
    return groups, Graph(graph.moments, graph.edges.copy())


def _shrink(image: NDArray[Any], factor: int) -> NDArray[Any]:
    if factor == 1:
        return image
    size = [-(-side // factor) for side in image.shape[1::-1]]
    # Sums of the largest floats overflow, and the conversion to CIELab clips them.
    return np.nan_to_num(cv2.resize(image, size, interpolation=cv2.INTER_AREA), copy=False)


def _enlarge(
    coarse: Regions,
    modes: NDArray[np.float32],
    image: NDArray[Any],
    convert: Callable[[NDArray[Any]], tuple[Grid, Array]],
) -> Regions:
    height, width = image.shape[:2]
    ids, rows = np.empty((height, width), np.int32), max(1, _BAND // width)
    areas = np.zeros(len(coarse.graph))
    for top in range(0, height, rows):
        lab = Grid.download(*convert(image[top : top + rows]))
        _snap(coarse.ids, modes, lab, top, height, ids[top : top + rows])
        areas += np.bincount(ids[top : top + rows].ravel(), minlength=len(areas))
    relief = cv2.resize(coarse.relief, (width, height), interpolation=cv2.INTER_LINEAR)
    return Regions(ids, coarse.graph.with_areas(areas), np.asarray(relief, np.uint8))


def find_regions(
    backend: Backend, image: NDArray[Any], spatial_radius: float, reach: float, min_size: int
) -> Regions:
    """Mean shift and fusion, on a reduced image if the radius is too many pixels."""
    unit = max(1.0, math.sqrt(image.shape[0] * image.shape[1]) / REFERENCE_SIDE)
    factor = math.ceil(spatial_radius * unit / WIDEST_RADIUS)
    convert = partial(_to_lab, backend, *intensity_range(image))
    grid, lab = convert(_shrink(image, factor))
    modes = find_modes(grid, lab, spatial_radius * unit / factor, reach)

    ids = plateaus(modes, _SAME_MODE * reach)
    count = int(ids.max()) + 1
    graph = Graph(_measure(ids, grid.download(lab), count), touching(ids, count))
    groups, graph = fuse(graph, _FUSION * reach, min_size * (unit / factor) ** 2)
    regions = Regions(groups.take(ids), graph, _relief(modes, 1 / (_RELIEF_STEP * reach)))
    return regions if factor == 1 else _enlarge(regions, modes, image, convert)

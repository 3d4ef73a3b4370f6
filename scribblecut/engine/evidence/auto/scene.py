"""All that the default method needs of an image, whatever the prompts."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.geodesic import step_lengths
from scribblecut.engine.evidence.auto.histograms import colour_bins
from scribblecut.engine.evidence.auto.network import MULTIPLE, Network
from scribblecut.engine.kernels.backends import Backend
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.kernels.language import Array
from scribblecut.engine.terms.colour import convert_to_lab, intensity_range

Floats = NDArray[np.float32]
Window = tuple[slice, slice]

CELLS = 10_000  # of the grid on which the evidence is weighed, whatever the image's size
_MOST_CELLS_A_SIDE = 400
_LARGEST_UNHALVED = 14 * CELLS  # pixels
EXTREME = 1e4  # times the image's range: the most that an outlier counts for
COLOURS = 3  # of the features; the rest are the image network's description of a cell
_COLOUR_SCALE = np.array([0.08, 0.16, 0.16], np.float32)[:, None, None]  # per CIELab unit
_LAB_MIDDLE = np.array([50, 0, 0], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Scene:
    """
    Attributes:
        levels: The image, and its halvings while they are well above the working size.
        black, gain: What turns the image's values into about 0 to 1, as all the rest are.
        working: The image at twice the size of `grid`.
        edges: At that size, the log odds of an object's boundary to the right of or below a pixel.
        bins: At that size, each pixel's colour, for `colour_odds`.
        grid: The cells.
        features: Their colour and description, on the back end.
        steps: The lengths of the steps between them, for `geodesic_distances`.
        context: Planes that tell the label network about the image.
        reader: The name of that network.
    """

    levels: list[NDArray[Any]]
    black: float
    gain: float
    working: Floats
    edges: Floats
    bins: NDArray[np.int32]
    grid: Grid
    features: Array
    steps: Floats
    context: Floats
    reader: str = "label"


def _reduce(image: NDArray[Any], black: float, gain: float, step: int, target: Floats) -> None:
    """Stretched means of blocks of side 1 or 2. Every type and scale of pixel gives the same."""
    height, width = image.shape[:2]
    for y in range(target.shape[0]):
        above, below = image[step * y], image[min(step * y + step - 1, height - 1)]
        for x in range(target.shape[1]):
            left, right = step * x, min(step * x + step - 1, width - 1)
            for k in range(3):
                total = (
                    np.float64(above[left, k]) + above[right, k] + below[left, k] + below[right, k]
                )
                target[y, x, k] = min(max((0.25 * total - black) * gain, -EXTREME), EXTREME)


_reduce = jit(_reduce, nogil=True)


def _reduced(image: NDArray[Any], black: float, gain: float, step: int) -> Floats:
    target = np.empty((-(-image.shape[0] // step), -(-image.shape[1] // step), 3), np.float32)
    _reduce(image, black, gain, step, target)
    return target


def grid_shape(height: int, width: int) -> tuple[int, int]:
    scale = math.sqrt(CELLS / (height * width)) / MULTIPLE
    rows, columns = (
        min(max(round(side * scale), 1) * MULTIPLE, _MOST_CELLS_A_SIDE) for side in (height, width)
    )
    return rows, columns


def resized(planes: Floats, height: int, width: int) -> Floats:
    """Resize one plane, or an image with its channels last. Shrinking averages, not to alias."""
    shrinks = planes.shape[0] > 1.5 * height or planes.shape[1] > 1.5 * width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(planes, (width, height), interpolation=method), np.float32)


def resized_labels(labels: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    nearest = cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(nearest, np.uint8)


def image_network_input(backend: Backend, working: Floats, black: float, gain: float) -> Floats:
    """CIELab planes, centred and scaled to about 1."""
    grid = Grid(backend, *working.shape[:2])
    lab = grid.zeros(3)
    grid.run(convert_to_lab, grid.upload(working[None]), black, gain, 1.0, lab)
    # Outliers are far past what the network was fitted on, and need only stay extreme.
    return np.asarray((grid.download(lab) - _LAB_MIDDLE) * 0.04, np.float32).clip(-5, 5)


def prepare(
    backend: Backend, image: NDArray[Any], network: Network, shape: tuple[int, int]
) -> Scene:
    """The scene of a contiguous H x W x 3 image, on a grid whose `shape` is from `grid_shape`."""
    black, white = intensity_range(image)
    gain, (rows, columns) = 1 / (white - black), shape
    levels = [image]
    smallest = _reduced(image, black, gain, 2 if image.size > 3 * _LARGEST_UNHALVED else 1)
    while smallest.size > 3 * _LARGEST_UNHALVED:
        levels.append(smallest)
        smallest = _reduced(smallest, 0.0, 1.0, 2)
    if 30 * CELLS < smallest.size < image.size:
        levels.append(smallest)
    working = resized(smallest, 2 * rows, 2 * columns)

    lab = image_network_input(backend, working, 0.0, 1.0)
    fine = Grid(backend, 2 * rows, 2 * columns)
    grid = fine.halved()
    edge_planes, description = network(fine, fine.upload(lab))
    edges = fine.download(edge_planes[:1])[0].copy()
    colours = np.array([resized(plane, rows, columns) for plane in lab]) * (25 * _COLOUR_SCALE)
    features = np.concatenate([colours, grid.download(description)])

    edginess = resized(1 / (1 + np.exp(-edges.clip(-30, 30))), rows, columns)
    steps = step_lengths(edginess, features[:COLOURS], features[COLOURS:])
    y, x = np.ogrid[:rows, :columns]
    to_border = np.minimum(np.minimum(y, rows - 1 - y), np.minimum(x, columns - 1 - x))
    context = (
        resized(edges, rows, columns) * 0.5 + 1,
        edginess * 3,
        np.log1p(np.minimum(steps[..., 0, 1], 5) + np.minimum(steps[..., 2, 1], 5)),
        np.log1p(to_border) * 0.5 - 1,
    )
    return Scene(
        levels=levels,
        black=black,
        gain=gain,
        working=working,
        edges=edges,
        bins=colour_bins(25 * lab),
        grid=grid,
        features=grid.upload(features),
        steps=steps,
        context=np.array(context, np.float32),
    )

"""How much each cell looks like a label's cells, all over the image and nearby.

It is the space-varying density of Nieuwenhuis et al., for colour and for the image network's
description. The kernels have heavy tails, so that a few samples still rank unlike cells.
"""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.scene import COLOURS, Floats, Scene
from scribblecut.engine.kernels.grid import cell
from scribblecut.engine.kernels.language import Array, log2, real

KINDS = 4  # colour and description, each everywhere and nearby
_DESCRIBED = COLOURS + 8
_NEARBY = 1 / 8**2  # per squared cell
_GOLDEN = (5**0.5 - 1) / 2


def _kernel(features: Array, i: int, samples: Array, j: int, first: int, last: int) -> float:
    spread = real(1.0)
    for k in range(first, last):
        offset = features[k][i] - samples[k][j]
        spread += offset * offset
    return 1.0 / (spread * spread * spread)


def compare_with_samples(
    y: int, x: int, height: int, width: int, pitch: int,
    features: Array, samples: Array, places: Array, count: int, unlikeness: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    colour = real(1e-6)
    described = real(1e-6)
    near_colour = real(0.0)
    near_described = real(0.0)
    near = real(0.0)
    for j in range(count):
        down = real(y) - places[0][j]
        across = real(x) - places[1][j]
        spread = 1.0 + _NEARBY * (down * down + across * across)
        weight = 1.0 / (spread * spread)
        by_colour = _kernel(features, i, samples, j, 0, COLOURS)
        by_description = _kernel(features, i, samples, j, COLOURS, _DESCRIBED)
        colour += by_colour
        described += by_description
        near_colour += weight * by_colour
        near_described += weight * by_description
        near += weight
    unlikeness[0][i] = -0.25 * log2(colour / count)
    unlikeness[1][i] = -0.25 * log2(described / count)
    unlikeness[2][i] = -0.25 * log2(near_colour / near + 1e-7)
    unlikeness[3][i] = -0.25 * log2(near_described / near + 1e-7)


def unlikeness(scene: Scene, weights: NDArray[np.float32 | np.bool_], count: int) -> Floats:
    """`KINDS` planes of costs, from `count` cells drawn evenly in proportion to their weights."""
    grid, backend = scene.grid, scene.grid.backend
    totals, runs = np.cumsum(weights, dtype=np.float64), np.arange(count)
    marks = (runs + (runs * _GOLDEN + 0.5) % 1) * (totals[-1] / count)
    y, x = np.divmod(np.searchsorted(totals, marks), grid.width)
    samples = scene.features.take(backend.upload(cell(y, x, grid.pitch)), axis=1)  # type: ignore[arg-type]
    planes = grid.zeros(KINDS)
    places = backend.upload(np.array([y, x], np.float32))
    grid.run(compare_with_samples, scene.features, samples, places, count, planes)
    return grid.download(planes)

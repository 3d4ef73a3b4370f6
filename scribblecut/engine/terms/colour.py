"""The one colour space inside the engine: CIELab, with lightness weighted down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, exp2, log2, real, strided, where

LIGHTNESS_WEIGHT = 0.5  # Shading changes lightness within an object more than it changes hue.
_RANGE_SAMPLES = 4096
_OUTLIERS = 0.002
_ALONE = 10.0  # in ranges of the other values
_FARTHEST = 100.0  # in ranges; it keeps the squares of outliers finite


def intensity_range(image: NDArray[Any]) -> tuple[float, float]:
    """The values that count as black and white, so that scale and offset do not matter.

    They come from a lattice of pixels less its extremes, so that a few hot pixels do not flatten
    the rest. Nor does one value far from all others, such as a mark for missing data.
    """
    step = max(1, round((image.shape[0] * image.shape[1] / _RANGE_SAMPLES) ** 0.5))
    values = np.sort(image[::step, ::step].astype(np.float32), axis=None)
    spare = int(values.size * _OUTLIERS)
    values = values[spare : values.size - spare].astype(np.float64)
    low, high = float(values[0]), float(values[-1])
    inner = values[(values > low) & (values < high)]
    if inner.size > values.size / 4 and (far := _ALONE * (inner[-1] - inner[0])) > 0:
        low = float(inner[0]) if inner[0] - low > far else low
        high = float(inner[-1]) if high - inner[-1] > far else high
    if low == high:
        low, high = float(image.min()), float(image.max())
    return (low, high) if low < high else (low, low + max(1.0, abs(low)))


def _linear_light(value: float, black: float, gain: float) -> float:
    level = min(max(real(value) * gain - black * gain, -_FARTHEST), _FARTHEST)
    curved = exp2(2.4 * log2((max(level, 0.0) + 0.055) * (1 / 1.055)))
    return where(level > 0.04045, curved, level * (1 / 12.92))


def _compress(ratio: float) -> float:
    root = exp2(log2(max(ratio, 0.008)) * (1 / 3))
    return where(ratio > 0.008856, root, ratio * 7.787 + 16 / 116)


def convert_to_lab(
    y: int, x: int, height: int, width: int, pitch: int,
    rgb: Array, black: float, gain: float, lightness: float, lab: Array,
) -> None:  # fmt: skip
    i = cell(y, x, pitch)
    red = _linear_light(rgb[0][strided(i, 3)], black, gain)
    green = _linear_light(rgb[0][strided(i, 3) + 1], black, gain)
    blue = _linear_light(rgb[0][strided(i, 3) + 2], black, gain)
    fx = _compress(0.433953 * red + 0.376219 * green + 0.189828 * blue)
    fy = _compress(0.212671 * red + 0.715160 * green + 0.072169 * blue)
    fz = _compress(0.017758 * red + 0.109477 * green + 0.872765 * blue)
    lab[0][i] = (116.0 * fy - 16.0) * lightness
    lab[1][i] = 500.0 * (fx - fy)
    lab[2][i] = 200.0 * (fy - fz)


def to_lab(grid: Grid, image: NDArray[Any]) -> Array:
    """Upload an H x W x 3 RGB image and return its three planes."""
    black, white = intensity_range(image)
    lab = grid.zeros(3)
    gain = 1 / (white - black)
    grid.run(convert_to_lab, grid.upload(image[None]), black, gain, LIGHTNESS_WEIGHT, lab)
    return lab

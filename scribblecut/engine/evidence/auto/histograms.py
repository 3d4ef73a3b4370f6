"""Which label a cell's colours belong to, by histograms of all pixels at the working size.

`likeness` sees a few samples of cells' mean colours. This sees rare colours too. Host only.
"""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit

Floats = NDArray[np.float32]

_BINS = (16, 24, 24)  # of L, a and b. The outermost stay empty, for the blur.
_WIDTHS = np.array([7.5, 5, 5], np.float32)[:, None, None]  # CIELab units
_EVEN = 2e-5  # added to each bin's share of a label, so that an unseen colour favours nobody


def colour_bins(lab: Floats) -> NDArray[np.int32]:
    """The bin of each pixel, from CIELab planes with lightness counted from 50.

    Grey lies in the middle of a bin, so that rounding does not choose one for it.
    """
    bins = np.zeros(lab.shape[1:], np.int32)
    for plane, count in zip(lab / _WIDTHS, _BINS, strict=True):
        bins = bins * count + np.clip(plane + (count + 1) / 2, 1, count - 2).astype(np.int32)
    return bins


@jit
def _count(bins: NDArray[np.int32], weights: Floats, counts: Floats) -> None:
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            counts[bins[y, x]] += weights[y >> 1, x >> 1]


@jit
def _look_up(bins: NDArray[np.int32], table: Floats, means: Floats) -> None:
    for y in range(means.shape[0]):
        above, below = bins[2 * y], bins[2 * y + 1]
        for x in range(means.shape[1]):
            upper = table[above[2 * x]] + table[above[2 * x + 1]]
            means[y, x] = 0.25 * (upper + table[below[2 * x]] + table[below[2 * x + 1]])


def colour_shares(bins: NDArray[np.int32], weights: Floats) -> Floats:
    """Each label's probability in each bin, given the labels' weights on the cells."""
    tables = np.zeros((len(weights), np.prod(_BINS)), np.float32)
    for plane, table in zip(weights, tables, strict=True):
        _count(bins, plane, table)
    for step in (1, _BINS[2], _BINS[1] * _BINS[2]):
        tables[:, step:-step] += 0.25 * (tables[:, : -2 * step] + tables[:, 2 * step :])
    tables = tables / tables.sum(1, keepdims=True) + _EVEN
    return np.asarray(tables / tables.sum(0), np.float32)


def colour_odds(bins: NDArray[np.int32], weights: Floats) -> Floats:
    """For each label and cell, the log odds by colour alone."""
    means = np.empty_like(weights)
    for table, plane in zip(colour_shares(bins, weights), means, strict=True):
        _look_up(bins, table, plane)
    return np.log((means + 1e-4) / (1 + 1e-4 - means), dtype=np.float32)

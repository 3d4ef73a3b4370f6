"""What colour alone says. It mends what the network is too coarse for, such as thin parts."""

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.planes import Floats

_LEVELS = 16  # of each channel, in a histogram
_RARE = 1.5  # nats: a colour that a label has less often than another by this much has a price
_PRICE = 2.0  # for each further nat
_FOREIGN = 12.0  # nats, for a colour that all of another label's marks have, and none of its own
_ENOUGH = 20  # A label that has a colour this many times less often than another pays nothing.


def _bins(colours: Floats) -> NDArray[np.uint16]:
    levels = (colours.clip(0, 0.999) * _LEVELS).astype(np.uint16)
    return np.asarray((levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2])


def _sizes(groups: list[NDArray[np.uint16]]) -> Floats:
    return np.array([[max(len(own), 1)] for own in groups], np.float32)


def _counts(groups: list[NDArray[np.uint16]]) -> Floats:
    """For each group of bins, how many lie in or next to each bin. So noise splits no colour."""
    counts = np.array([np.bincount(own, minlength=_LEVELS**3) for own in groups], np.float32)
    cube = counts.reshape(-1, _LEVELS, _LEVELS, _LEVELS)
    for axis in (1, 2, 3):
        along = np.swapaxes(cube, 0, axis)
        before = along.copy()
        along[1:] += before[:-1]
        along[:-1] += before[1:]
    return counts


def rare_prices(colours: Floats, costs: Floats) -> Floats:
    """For the colours that a label hardly has by its costs: in pixels, and as a share."""
    bins, best = _bins(colours), costs.min(0)
    counts = 1 + _counts(groups := [bins[own == best] for own in costs])
    shares = counts / _sizes(groups)
    rarity = -np.log(np.maximum(counts / counts.max(0), shares / shares.max(0)))
    prices: Floats = (_PRICE * np.maximum(rarity - _RARE, 0)).take(bins, 1)
    return prices


def foreign_prices(colours: Floats, marked: list[Floats]) -> Floats:
    """For the colours that fill other labels' marks and are not on a label's own.

    In a photograph no one colour fills much of a stroke, so this counts on plain pictures alone.
    """
    shares = _counts(groups := [_bins(own) for own in marked]) / _sizes(groups)
    foreign = (shares.max(0) - _ENOUGH * shares).clip(0) ** 2
    prices: Floats = (_FOREIGN * foreign).astype(np.float32).take(_bins(colours), 1)
    return prices

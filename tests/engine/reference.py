"""The paper's formulas in plain float64, on H x W arrays, sharing no code with the engine."""

import numpy as np
from scipy import ndimage


def lab(rgb):
    """CIELab of sRGB in 0..1, under D65."""
    linear = np.where(rgb > 0.04045, ((np.abs(rgb) + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = [
        [0.412453, 0.357580, 0.180423],
        [0.212671, 0.715160, 0.072169],
        [0.019334, 0.119193, 0.950227],
    ]
    ratio = linear @ np.transpose(to_xyz) / np.sum(to_xyz, axis=1)
    x, y, z = np.moveaxis(
        np.where(ratio > 0.008856, np.cbrt(ratio), 7.787 * ratio + 16 / 116), 2, 0
    )
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def blur(planes, side):
    for axis in (1, 2):
        planes = ndimage.correlate1d(planes, [side, 1 - 2 * side, side], axis, mode="nearest")
    return planes


def gradient(u):
    return np.array([np.diff(u, axis=axis, append=u.take([-1], axis)) for axis in (2, 1)])


def divergence(p):
    return np.diff(p[0], axis=2, prepend=0) + np.diff(p[1], axis=1, prepend=0)


def colour_cost(colours, marked, sigma, alpha, narrowest, floor, power):
    """Equations 6 and 8, summed over every marked pixel of one label."""
    where = np.indices(marked.shape)
    apart = ((where[..., None] - where[:, marked][:, None, None]) ** 2).sum(0)
    unlike = ((colours[..., None] - colours[:, marked][:, None, None]) ** 2).sum(0)
    variance = alpha**2 * apart.min(-1) + narrowest**2
    kernels = np.exp(-unlike / (2 * sigma**2) - apart / (2 * variance[..., None]))
    return power * np.log(variance) / 2 - np.log(kernels.mean(-1) + floor)


def onto_simplex(v):
    ordered = -np.sort(-v, axis=0)
    shifts = (ordered.cumsum(0) - 1) / np.arange(1, len(v) + 1)[:, None, None]
    return np.maximum(v - shifts.max(0), 0)


def lellmann_energy(u, cost, weight):
    return (u * cost).sum() + (weight * np.sqrt((gradient(u) ** 2).sum((0, 1)) / 2)).sum()


def lellmann(cost, weight, iterations=3000):
    """The textbook iteration for equations 13 and 14."""
    u, p = np.zeros_like(cost), np.zeros((2, *cost.shape))
    step = 8**-0.5
    for _ in range(iterations):
        new = onto_simplex(u + step * (divergence(p) - cost))
        p += step * gradient(2 * new - u)
        p /= np.maximum(1, np.sqrt(2 * (p**2).sum((0, 1))) / weight)
        u = new
    return u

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


def lellmann(cost, weight, iterations=3000):
    """u and the optimum of equations 13 and 14, by the textbook iteration."""
    u, p = np.zeros_like(cost), np.zeros((2, *cost.shape))
    step = 8**-0.5
    for _ in range(iterations):
        new = onto_simplex(u + step * (divergence(p) - cost))
        p += step * gradient(2 * new - u)
        p /= np.maximum(1, np.sqrt(2 * (p**2).sum((0, 1))) / weight)
        u = new
    return u, (u * cost).sum() + (weight * np.sqrt((gradient(u) ** 2).sum((0, 1)) / 2)).sum()


def chambolle(cost, weight, iterations=4000):
    """u and the optimum of the tight relaxation, with a multiplier q for each pair's constraint."""
    eye = np.eye(len(cost))
    pairs = np.array([eye[a] - eye[b] for a in range(len(eye)) for b in range(a)])
    u, p = np.zeros_like(cost), np.zeros((2, *cost.shape))
    q = np.zeros((2, len(pairs), *weight.shape))
    step = (8 + len(eye)) ** -0.5
    for _ in range(iterations):
        new_u = onto_simplex(u + step * (divergence(p) - cost))
        new_q = q + step * np.einsum("pk,dkyx->dpyx", pairs, p)
        new_q *= np.maximum(0, 1 - step * weight / (np.hypot(*new_q) + 1e-300))
        p += step * (gradient(2 * new_u - u) - np.einsum("pk,dpyx->dkyx", pairs, 2 * new_q - q))
        p[0, :, :, -1] = p[1, :, -1] = 0
        u, q = new_u, new_q
    return u, (u * cost).sum() + (weight * np.hypot(*q)).sum()

"""Projection onto the set B of equation 13: at each pixel, shares of the labels that sum to 1."""

from scribblecut.engine.kernels.language import Array, any_in_vector, real, where


def simplex_threshold(values: Array, i: int, labels: int, largest: float) -> float:
    """The t for which the parts of the values above `largest` + t sum to 1: the projection.

    Newton's method from below (Michelot's algorithm), which needs no sorting. Each step is exact
    or drops a label, and where one label wins clearly the first guess is right.
    """
    threshold = real(-1.0)
    for _ in range(labels - 1):
        excess = real(-1.0)
        above = real(0.0)
        for k in range(labels):
            part = values[k][i] - largest - threshold
            excess += max(part, 0.0)
            above += where(part > 0.0, 1.0, 0.0)
        if not any_in_vector(excess > 1e-5):
            break
        threshold += where(excess > 1e-5, excess / above, 0.0)
    return threshold

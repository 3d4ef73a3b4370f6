"""The edge weight g = exp(-gamma |grad I|) of equation 11."""

import math

from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, exp2, real, sqrt, where
from scribblecut.engine.terms.blur import blurred

_FULL_CONTRAST = 100.0  # the CIELab distance that counts as a gradient of 1
WEAKEST = 0.04  # The floor of g: a free boundary would leave the solver no step size.
LIGHTNESS_GAIN = 1.5  # Lightness says more of where an edge is than of whose a pixel is.
BLUR = 0.3  # the weight of each neighbour, for a standard deviation of about 0.8


def weigh_edges(
    y: int, x: int, height: int, width: int, pitch: int,
    lab: Array, step: int, decay: float, scale: float, weight: Array,
) -> None:  # fmt: skip
    """Differences span `step` pixels, around the gap between a pixel and the next."""
    back = (step - 1) // 2
    ahead = step - back
    i = cell(y, x, pitch)
    above = cell(max(y - back, 0), x, pitch)
    below = cell(min(y + ahead, height - 1), x, pitch)
    squares = real(0.0)
    for k in range(3):
        left = where(x >= back, lab[k][i - back], lab[k][i])
        right = where(x < width - ahead, lab[k][i + ahead], lab[k][i])
        down = lab[k][below] - lab[k][above]
        gain = LIGHTNESS_GAIN * LIGHTNESS_GAIN if k == 0 else 1.0
        squares += gain * ((right - left) * (right - left) + down * down)
    weight[0][i] = where(x < width, scale * max(exp2(decay * sqrt(squares)), WEAKEST), 0.0)


def edge_weights(grid: Grid, lab: Array, sensitivity: float, unit: float, scale: float) -> Array:
    """One plane of `scale` times g. The gradient is per `unit` pixels where that is above 1."""
    step = min(max(1, round(unit)), grid.pitch)
    decay = -sensitivity * math.log2(math.e) / _FULL_CONTRAST
    weight = grid.zeros(1)
    grid.run(weigh_edges, blurred(grid, lab, step, BLUR), step, decay, scale, weight)
    return weight

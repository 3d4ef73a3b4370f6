"""A small blur whose cost does not depend on its width."""

from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import Array, real, where


def _blur_row(plane: Array, i: int, x: int, width: int, step: int, side: float) -> float:
    centre = plane[i]
    left = where(x >= step, plane[i - step], centre)
    right = where(x < width - step, plane[i + step], centre)
    return real(centre + side * (left + right - 2.0 * centre))


def blur_planes(
    y: int, x: int, height: int, width: int, pitch: int,
    source: Array, planes: int, step: int, side: float, target: Array,
) -> None:  # fmt: skip
    """Three taps each way, `step` apart and weighted `side`, 1 - 2 `side`, `side`."""
    i = cell(y, x, pitch)
    above = cell(y - step if y >= step else y, x, pitch)
    below = cell(y + step if y < height - step else y, x, pitch)
    for k in range(planes):
        centre = _blur_row(source[k], i, x, width, step, side)
        outer = _blur_row(source[k], above, x, width, step, side)
        outer += _blur_row(source[k], below, x, width, step, side)
        target[k][i] = centre + side * (outer - 2.0 * centre)


def blurred(grid: Grid, planes: Array, step: int = 1, side: float = 0.25) -> Array:
    target = grid.zeros(len(planes))
    grid.run(blur_planes, planes, len(planes), min(step, grid.pitch), side, target)
    return target

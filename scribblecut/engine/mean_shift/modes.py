"""The mean shift of Comaniciu and Meer, with flat kernels in space and in colour."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import compile_loop
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.kernels.language import VECTOR_WIDTH, Array, real, where
from scribblecut.engine.kernels.vectors import columns_from

WIDEST_RADIUS = VECTOR_WIDTH / 2 - 0.01  # in pixels: a row of the window is one vector
MAX_STEPS = 20
SETTLED = 0.1  # in radii: a shorter step ends the climb
# Two shortcuts, in colour radii:
_INHERIT = 0.5  # a pixel this like a path that crosses it shares the path's mode
_FOLLOW = 0.2  # a pixel this like the mode of its neighbour to the left or above shares that


@intrinsic  # type: ignore[untyped-decorator]
def _across(typing: Any, vector: Any) -> Any:
    """The sum of a vector's values."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = ir.FloatType()
        kind = ir.FunctionType(single, [single, values[0].type])
        name = f"llvm.vector.reduce.fadd.v{VECTOR_WIDTH}f32"
        add = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add, [single(-0.0), values[0]], fastmath=("reassoc",))

    return types.float32(vector), lower


def _shift(
    lab: Array, height: int, width: int, pitch: int, radius: float, reach: float,
    y: float, x: float, light: float, a: float, b: float,
) -> tuple[float, float, float, float, float]:  # fmt: skip
    """From a point to the mean of the pixels within `radius` in space and `reach` in colour."""
    columns = columns_from(max(math.ceil(x - radius), 0))
    dx = real(columns) - x
    room = where(columns < width, radius * radius - dx * dx, -1.0)
    count = down = sum_light = sum_a = sum_b = real(0.0)
    top = max(math.ceil(y - radius), 0)
    dy = real(top - y)
    for row in range(top, min(math.floor(y + radius) + 1, height)):
        i = cell(row, columns, pitch)
        d_light, da, db = lab[0][i] - light, lab[1][i] - a, lab[2][i] - b
        alike = d_light * d_light + da * da + db * db <= reach * reach
        inside = where(alike & (dy * dy <= room), 1.0, 0.0)
        count += inside
        down += inside * dy
        sum_light += inside * d_light
        sum_a += inside * da
        sum_b += inside * db
        dy += 1.0
    share = np.float32(1) / (_across(count) + np.float32(1e-9))  # A window may be empty.
    return (
        _across(down) * share,
        _across(count * dx) * share,
        _across(sum_light) * share,
        _across(sum_a) * share,
        _across(sum_b) * share,
    )


def _apart(lab: Array, i: int, light: float, a: float, b: float) -> Any:
    """The square of the distance from a pixel's colour to another."""
    return (lab[0, i] - light) ** 2 + (lab[1, i] - a) ** 2 + (lab[2, i] - b) ** 2


def _climb(
    lab: Array, pitch: int, radius: float, reach: float, inherit: float, follow: float,
    modes: Array, done: Array, path: Array,
) -> None:  # fmt: skip
    height, width = done.shape
    for row in range(height):
        for column in range(width):
            if done[row, column]:
                continue
            i = cell(row, column, pitch)
            light, a, b = lab[0, i], lab[1, i], lab[2, i]
            path[0, 0], path[0, 1], length = row, column, 1
            steps = MAX_STEPS
            for v, u in ((row, column - 1), (row - 1, column)):
                if u >= 0 and v >= 0:
                    mode = modes[v, u, 0], modes[v, u, 1], modes[v, u, 2]
                    if _apart(lab, i, mode[0], mode[1], mode[2]) < follow * follow:
                        (light, a, b), steps = mode, 0
                        break
            y: Any = np.float32(row)
            x: Any = np.float32(column)
            for _ in range(steps):
                dy, dx, d_light, da, db = _shift(
                    lab, height, width, pitch, radius, reach, y, x, light, a, b
                )
                y, x, light, a, b = y + dy, x + dx, light + d_light, a + da, b + db
                v, u = min(int(y + 0.5), height - 1), min(int(x + 0.5), width - 1)
                if _apart(lab, cell(v, u, pitch), light, a, b) < inherit * inherit:
                    if done[v, u]:
                        light, a, b = modes[v, u, 0], modes[v, u, 1], modes[v, u, 2]
                        break
                    path[length, 0], path[length, 1] = v, u
                    length += 1
                step = (dy**2 + dx**2) / radius**2 + (d_light**2 + da**2 + db**2) / reach**2
                if step < SETTLED**2:
                    break
            for k in range(length):
                v, u = path[k, 0], path[k, 1]
                modes[v, u, 0], modes[v, u, 1], modes[v, u, 2] = light, a, b
                done[v, u] = True


def find_modes(
    grid: Grid, lab: Array, radius: float, reach: float, shortcuts: bool = True
) -> NDArray[np.float32]:
    """The H x W x 3 colours of the modes that the pixels climb to.

    `radius` is in pixels, up to `WIDEST_RADIUS`, and `reach` in CIELab units.
    """
    modes = np.empty((grid.height, grid.width, 3), np.float32)
    done, path = np.zeros(modes.shape[:2], np.bool_), np.empty((MAX_STEPS + 1, 2), np.intp)
    slack = reach if shortcuts else 0
    scales = np.array([radius, reach, _INHERIT * slack, _FOLLOW * slack], np.float32)
    compile_loop(_climb, _shift)(lab, grid.pitch, *scales, modes, done, path)
    return modes

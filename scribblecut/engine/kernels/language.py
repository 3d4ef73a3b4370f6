"""The words that a kernel may use beyond arithmetic, and how a back end gives them its meaning.

A kernel is a plain function `kernel(y, x, ...)` that does one pixel's work. The GPU runs it once
for each thread. The CPU runs it once for `VECTOR_WIDTH` neighbouring pixels, with `x` and all that
follows from it held in vector registers. So a kernel

- chooses between values that differ from pixel to pixel with `where`, never with `if`;
- starts a variable that will differ from pixel to pixel with `real`, as in `total = real(0.0)`;
- indexes one axis at a time, and writes only at `x + offset`;
- reads there too, or at a scalar, `strided(x, step) + offset` or `parent(x) + offset`;
- takes arrays of two axes, integers and floats, and has no C++ keyword for a name.

The definitions here are each word's meaning for one pixel.
"""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

VECTOR_WIDTH = 16

Array = Any  # NumPy's on the CPU, CuPy's on the GPU
Kernel = Callable[..., bool | None]


def real(value: float) -> float:
    """The value as a float32."""
    return np.float32(value)  # type: ignore[return-value]


def byte(value: float) -> int:
    """A whole value from 0 to 255, ready to store in a uint8 array."""
    return np.uint8(value)  # type: ignore[return-value]


def whole(value: float) -> int:
    """A value that all pixels of a row share, as an integer to index with."""
    return np.int32(value)  # type: ignore[return-value]


def index(value: int) -> int:
    """A whole number that all pixels share and that is not negative, so needs no test for that."""
    return value


def where(condition: bool, chosen: float, otherwise: float) -> float:
    """One of two values, both of which are evaluated."""
    return real(chosen) if condition else real(otherwise)


def any_in_vector(condition: bool) -> bool:
    """True if the condition holds for this pixel or, on the CPU, for another in its vector.

    So use it only to skip work that would change nothing for a pixel whose condition is false.
    """
    return condition


def strided(x: int, step: int) -> int:
    """`x * step`, for a literal step."""
    return x * step


def parent(x: int) -> int:
    """`x // 2`, for the kernel's own `x`."""
    return x // 2


def sqrt(value: float) -> float:
    return real(np.sqrt(value))


def exp2(value: float) -> float:
    """Two to the power of a value below 127. The CPU's is good to 1e-5, and at least 2**-100."""
    return real(np.exp2(value))


def log2(value: float) -> float:
    """The binary logarithm of a positive, normal number. The CPU's is good to 1e-5."""
    return real(np.log2(value))


def bind(
    function: Callable[..., Any],
    words: Mapping[str, object],
    compile_helper: Callable[[Callable[..., Any]], object],
) -> FunctionType:
    """A copy of `function` that uses a back end's `words`, and its build of each helper called."""
    scope = {**function.__globals__, **words}
    for name in function.__code__.co_names:
        if name not in words and isinstance(scope.get(name), FunctionType):
            scope[name] = compile_helper(scope[name])
    return FunctionType(function.__code__, scope, function.__name__)

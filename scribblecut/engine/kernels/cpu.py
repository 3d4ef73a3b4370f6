"""The CPU back end: Numba loops over rows on one thread, with many pixels to an instruction."""

import hashlib
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from scribblecut.engine.kernels import vectors
from scribblecut.engine.kernels.backends import Alternation
from scribblecut.engine.kernels.language import VECTOR_WIDTH, Array, Kernel, bind
from scribblecut.engine.kernels.vectors import columns_from

# Kernels allocate nothing, so they can do without reference counts.
_OPTIONS = {"error_model": "numpy", "nogil": True, "_nrt": False}
_CACHE_LINE = 64
_WAVE_BYTES = 2**21  # of the rows under a wave of `alternate`, so that what it touches stays cached
_SHALLOWEST_WAVE = 10

# Each build of the loops below has its own kernels under these names.
_first: Any = None
_second: Any = None


def _run(rows: int, columns: int, arguments: tuple[object, ...]) -> None:
    for y in range(rows):
        for x in range(0, columns, VECTOR_WIDTH):
            _first(y, columns_from(x), *arguments)


def _alternate(
    times: int, rows: int, columns: int, due: NDArray[np.uint8], arguments: tuple[object, ...]
) -> None:
    """All the turns in one wave down the image, each a row behind the last.

    `due[kernel, y + 1, block + 1]` says whether anything that the kernel reads there has moved.
    """
    for front in range(rows + times):
        for y in range(min(front, rows), max(front - times, -1), -1):
            if y < rows:
                for block in range(columns // VECTOR_WIDTH):
                    if due[0, y + 1, block + 1]:
                        due[0, y + 1, block + 1] = 0
                        if _first(y, columns_from(block * VECTOR_WIDTH), *arguments):
                            due[0, y + 1, block + 1] = due[1, y + 1, block + 1] = 1
                            due[1, y, block + 1] = due[1, y + 1, block] = 1
            if y > 0:
                for block in range(columns // VECTOR_WIDTH):
                    if due[1, y, block + 1]:
                        due[1, y, block + 1] = 0
                        if _second(y - 1, columns_from(block * VECTOR_WIDTH), *arguments):
                            due[1, y, block + 1] = due[0, y, block + 1] = 1
                            due[0, y + 1, block + 1] = due[0, y, block + 2] = 1


@cache
def _sources_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


@cache
def _helper(function: Callable[..., Any]) -> Any:
    bound = bind(function, vectors.WORDS, _helper)
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options, **_OPTIONS)(bound)


@cache
def compile_loop(loop: Callable[..., None], *kernels: Kernel) -> Any:
    """The loop nest around these kernels, compiled on first use and cached on disk."""
    names = dict(zip(("_first", "_second"), map(_helper, kernels), strict=False))
    bound = bind(loop, names, _helper)
    # Numba names its cache files by this, and would not notice a change in another module.
    bound.__qualname__ = "_".join([*(kernel.__name__ for kernel in kernels), _sources_digest()])
    return jit(bound, **_OPTIONS)


def vector_fills_one_register() -> bool:
    """Whether Numba's target has AVX-512. The target need not be this processor."""
    _, name, features = cpu_target.target_context.codegen().magic_tuple()
    return "+avx512f" in features or name == "x86-64-v4"


def jit(function: Any, **options: object) -> Any:
    """`numba.njit`, cached on disk if any of Numba's cache folders can be written."""
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        warnings.warn(
            "Scribblecut cannot cache its compiled code, so every start is slow; "
            "set NUMBA_CACHE_DIR to a folder that it may write",
            stacklevel=1,
        )
        return numba.njit(**options)(function)


class CpuBackend:
    name = "cpu"

    def __init__(self) -> None:
        # Once glibc has seen a block this large freed, it keeps smaller ones for reuse, where it
        # would hand each back to the system. Faulting them in again is a fifth of a job.
        np.empty(31 * 2**20, np.uint8)

    def zeros(self, planes: int, cells: int, dtype: Any = np.float32) -> Array:
        size = planes * cells * np.dtype(dtype).itemsize
        memory = np.zeros(size + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        return memory[start : start + size].view(dtype).reshape(planes, cells)

    def upload(self, array: NDArray[Any]) -> Array:
        return array

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def run(self, kernel: Kernel, rows: int, columns: int, *arguments: object) -> None:
        compile_loop(_run, kernel)(rows, columns, arguments)

    def alternate(self, first: Kernel, second: Kernel, rows: int, columns: int) -> Alternation:
        loop = compile_loop(_alternate, first, second)
        due = np.ones((2, rows + 2, columns // VECTOR_WIDTH + 2), np.uint8)

        def take_turns(times: int, *arguments: object) -> None:
            size = sum(item.nbytes for item in arguments if isinstance(item, np.ndarray))
            depth = max(_WAVE_BYTES * rows // size, _SHALLOWEST_WAVE)
            for done in range(0, times, depth):
                loop(min(depth, times - done), rows, columns, due, arguments)

        return take_turns

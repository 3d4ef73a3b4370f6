"""The GPU back end: each kernel becomes one fused CUDA kernel, with a thread for each pixel."""

import linecache
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from numpy.typing import NDArray

from scribblecut.engine.kernels.backends import Alternation
from scribblecut.engine.kernels.language import Array, Kernel, bind

_THREADS = 128

# `cupyx.jit` takes no *args, so each kernel's entry point is written out from this. The thread's
# number is unsigned, and is cast at once so that `x - 1` can be negative.
_ENTRY = """\
def {name}_entry(launch_rows, launch_columns, {names}):
    thread = int32(jit.grid(1))
    if thread < launch_rows * launch_columns:
        y = thread // launch_columns
        kernel(y, thread - y * launch_columns, {names})
"""


def _jit(function: object, device: bool) -> Any:
    # CuPy warns that the interface may change. The tests compile every kernel through it.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return jit.rawkernel(device=device)(function)


def _exp2_by_exp(value: Any) -> Any:
    return cupy.exp(value * 0.69314718)


@cache
def _exp2() -> Any:
    """`exp2` through `exp`: `cupy.exp2` compiles to `pow`, which is several times the work."""
    return _jit(_exp2_by_exp, device=True)


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    words = {
        "exp2": _exp2(),
        "log2": cupy.log2,
        "max": cupy.fmax,
        "min": cupy.fmin,
        "sqrt": cupy.sqrt,
    }
    return _jit(bind(function, words, _device_function), device=True)


@cache
def compile_kernel(kernel: Kernel) -> Any:
    """The CUDA kernel that runs `kernel` on every pixel. CuPy builds it on first use."""
    code = kernel.__code__
    names = ", ".join(code.co_varnames[2 : code.co_argcount])
    source = _ENTRY.format(name=kernel.__name__, names=names)
    filename = f"<entry of {kernel.__module__}.{kernel.__name__}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    scope = {"__name__": __name__, "int32": np.int32, "jit": jit}
    scope["kernel"] = _device_function(kernel)
    exec(compile(source, filename, "exec"), scope)
    return _jit(scope[f"{kernel.__name__}_entry"], device=False)


class GpuBackend:
    name = "gpu"

    def zeros(self, planes: int, cells: int, dtype: Any = np.float32) -> Array:
        return cupy.zeros((planes, cells), dtype)

    def upload(self, array: NDArray[Any]) -> Array:
        return cupy.asarray(array)

    def download(self, array: Array) -> NDArray[Any]:
        host: NDArray[Any] = cupy.asnumpy(array)  # The host waits here.
        return host

    def run(self, kernel: Kernel, rows: int, columns: int, *arguments: object) -> None:
        blocks = -(-rows * columns // _THREADS)
        compile_kernel(kernel)((blocks,), (_THREADS,), (rows, columns, *arguments))

    def alternate(self, first: Kernel, second: Kernel, rows: int, columns: int) -> Alternation:
        def take_turns(times: int, *arguments: object) -> None:
            for _ in range(times):
                self.run(first, rows, columns, *arguments)
                self.run(second, rows, columns, *arguments)

        return take_turns

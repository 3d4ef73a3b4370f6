"""Where kernels run. A back end owns its arrays and its loop nests, and no formula."""

import ctypes
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

from numpy.typing import NDArray

from scribblecut.engine.kernels.language import Array, Kernel
from scribblecut.errors import DeviceUnavailableError


class Alternation(Protocol):
    def __call__(self, times: int, /, *arguments: object) -> None:
        """Take `times` more turns. The arrays are the last call's, and nothing else wrote them."""


class Backend(Protocol):
    """A launch covers `rows` x `columns` pixels. `columns` is a multiple of `VECTOR_WIDTH`."""

    name: str

    def zeros(self, planes: int, cells: int, dtype: Any = ...) -> Array:
        """A new array of two axes, float32 by default."""

    def upload(self, array: NDArray[Any]) -> Array:
        """The host array, which must not change afterwards, on the device."""

    def download(self, array: Array) -> NDArray[Any]:
        """The array on the host. This is the only call that waits for the device."""

    def run(self, kernel: Kernel, rows: int, columns: int, *arguments: object) -> None:
        """Run a kernel on every pixel, in any order."""

    def alternate(self, first: Kernel, second: Kernel, rows: int, columns: int) -> Alternation:
        """Prepare to run two kernels in turn.

        `first` may read what `second` wrote for its own pixel and those to the left and above.
        `second` may read what `first` wrote for its own and those to the right and below. Each
        returns whether it changed anything, and may be skipped where nothing that it reads has.
        """


@cache
def _why_no_gpu() -> str | None:
    if find_spec("cupy") is None:
        return "CuPy is not installed; install the extra cuda12 or cuda13"
    try:  # Importing CuPy takes half a second, and this takes none.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "this machine has no NVIDIA driver"
    import cupy

    return None if cupy.is_available() else "CUDA finds no GPU on this machine"


def resolve_device(device: str) -> str:
    """Turn `auto` into `cpu` or `gpu`. Unless the device is `cpu`, this may start CUDA."""
    if device == "cpu":
        return "cpu"
    problem = _why_no_gpu()
    if problem and device == "gpu":
        raise DeviceUnavailableError(f"device is 'gpu', but {problem}. Use 'auto' or 'cpu'")
    return "cpu" if problem else "gpu"


@cache
def load_backend(device: str) -> Backend:
    """The back end for `cpu` or `gpu`."""
    if device == "gpu":
        from scribblecut.engine.kernels.gpu import GpuBackend

        return GpuBackend()
    from scribblecut.engine.kernels.cpu import CpuBackend

    return CpuBackend()

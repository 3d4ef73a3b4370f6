"""The real GPU back end, with CuPy replaced by NumPy and each thread stepped in Python.

It is stricter than a GPU: an index out of range raises, threads run in shuffled order so that a
race shows, and a device array can reach the host only through `asnumpy`, which is counted.
"""

import importlib.util
import sys
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from scribblecut.engine.kernels import language


class DeviceArray:
    """The few operations of `cupy.ndarray` that the driver may use."""

    def __init__(self, data):
        self.data, self.shape = data, data.shape

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return DeviceArray(self.data[index])

    def __setitem__(self, index, value):
        self.data[index] = value.data

    def __array__(self, *_, **__):
        raise TypeError("an implicit copy to the host")

    def reshape(self, *shape):
        return DeviceArray(self.data.reshape(*shape))

    def sum(self, axis):
        return DeviceArray(self.data.sum(axis))

    def take(self, indices, axis):
        assert isinstance(indices, DeviceArray)
        return DeviceArray(self.data.take(indices.data, axis))


class Checked:
    """An array as a kernel sees it, with no wrapping of negative indices."""

    __slots__ = ("items",)

    def __init__(self, data):
        self.items = data if data.ndim == 1 else [Checked(plane) for plane in data]

    def __getitem__(self, i):
        assert i >= 0
        return self.items[i]

    def __setitem__(self, i, value):
        assert i >= 0
        self.items[i] = value


def _as_argument(value):
    if isinstance(value, DeviceArray):
        assert value.data.flags.c_contiguous
        return Checked(value.data)
    return {int: np.int32, float: np.float32}[type(value)](value)


class SteppedGpu:
    """`backend` is a `GpuBackend`; `launches` has an example of each kernel's arguments."""

    def __init__(self):
        self.thread, self.downloads, self.launches = None, 0, {}
        cupy = SimpleNamespace(
            zeros=lambda shape, dtype: DeviceArray(np.zeros(shape, dtype)),
            asarray=lambda array: DeviceArray(array.copy()),
            asnumpy=self._download,
            exp=np.exp,
            log2=language.log2,
            sqrt=language.sqrt,
            fmax=max,
            fmin=min,
        )
        jit = SimpleNamespace(rawkernel=self._rawkernel, grid=lambda _: self.thread)
        spec = importlib.util.find_spec("scribblecut.engine.kernels.gpu")
        module = importlib.util.module_from_spec(spec)
        with patch.dict(sys.modules, cupy=cupy, cupyx=SimpleNamespace(jit=jit)):
            spec.loader.exec_module(module)
        self.backend = module.GpuBackend()
        run = self.backend.run

        def recorded(kernel, *arguments):
            types = tuple(getattr(getattr(a, "data", None), "dtype", type(a)) for a in arguments)
            self.launches[kernel, types] = arguments
            run(kernel, *arguments)

        self.backend.run = recorded

    def _download(self, array):
        self.downloads += 1
        return array.data.copy()

    def _rawkernel(self, device=False):
        def launcher(function):
            def launch(grid, block, arguments):
                assert 0 < block[0] <= 1024
                assert grid[0] > 0
                values = [_as_argument(value) for value in arguments]
                threads = np.random.default_rng(0).permutation(grid[0] * block[0])
                for self.thread in threads.astype(np.uint32):
                    function(*values)

            return function if device else launch

        return launcher

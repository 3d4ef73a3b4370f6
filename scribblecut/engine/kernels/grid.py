"""How an image's planes lie in a back end's memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.backends import Alternation, Backend
from scribblecut.engine.kernels.language import VECTOR_WIDTH, Array, Kernel


def whole_vectors(count: int) -> int:
    """The count, rounded up to a multiple of `VECTOR_WIDTH`."""
    return -(-count // VECTOR_WIDTH) * VECTOR_WIDTH


def cell(y: int, x: int, pitch: int) -> int:
    """A pixel's index within its plane."""
    return (y + 2) * pitch + x


@dataclass(frozen=True)
class Grid:
    """A plane is a flat run of padded rows, with two spare rows above and three below.

    So a pixel's neighbours, and the four children of a pixel of the halved grid, can be read with
    no test. Padding and spare rows are zero.
    """

    backend: Backend
    height: int
    width: int

    @property
    def pitch(self) -> int:
        """Cells in a row."""
        return whole_vectors(self.width)

    def halved(self) -> "Grid":
        return Grid(self.backend, (self.height + 1) // 2, (self.width + 1) // 2)

    def zeros(self, planes: int, dtype: Any = np.float32) -> Array:
        return self.backend.zeros(planes, (self.height + 5) * self.pitch, dtype)

    def upload(self, planes: NDArray[Any]) -> Array:
        """Lay out N x H x W planes. A last axis of channels, if any, stays interleaved."""
        shape = (len(planes), self.height + 5, self.pitch, *planes.shape[3:])
        padded = np.zeros(shape, planes.dtype)
        padded[:, 2 : self.height + 2, : self.width] = planes
        return self.backend.upload(padded.reshape(len(planes), -1))

    def download(self, planes: Array) -> NDArray[Any]:
        """N x H x W planes on the host, perhaps as a view."""
        padded = self.backend.download(planes).reshape(len(planes), -1, self.pitch)
        return padded[:, 2 : self.height + 2, : self.width]

    def sums(self, planes: Array) -> list[float]:
        """Each plane's sum, on the host. Rows are added on the device, in a fixed order."""
        rows = self.backend.download(planes.reshape(len(planes), -1, self.pitch).sum(axis=2))
        return [float(total) for total in rows.sum(axis=1, dtype=np.float64)]

    def run(self, kernel: Kernel, *arguments: object) -> None:
        """Run `kernel(y, x, height, width, pitch, *arguments)` on every pixel, and the padding."""
        self.backend.run(
            kernel, self.height, self.pitch, self.height, self.width, self.pitch, *arguments
        )

    def alternate(self, first: Kernel, second: Kernel) -> Alternation:
        """Prepare to run two such kernels in turn; see `Backend.alternate`."""
        turns = self.backend.alternate(first, second, self.height, self.pitch)
        return lambda times, *rest: turns(times, self.height, self.width, self.pitch, *rest)

"""A window's pixels at any smaller size, in a time that follows that size and not the window's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, shape_of, slices
from scribblecut.engine.evidence.auto.planes import Floats, resized
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.terms.colour import intensity_range

_EXTREME = 1e4  # times the window's range: the most that an outlier counts for


# An image, what is black in it and its gain; a box's left and top; a cell's height and width.
type View = tuple[NDArray[Any], float, float, int, int, float, float]


@jit
def colour_of(view: View, y: int, x: int) -> tuple[float, float, float]:
    """A cell's stretched mean of four pixels. Every type and scale of pixel gives the same."""
    image, black, gain, x0, y0, down, across = view
    above, below = np.uint32(y0 + (y + 0.25) * down), np.uint32(y0 + (y + 0.75) * down)
    left, right = np.uint32(x0 + (x + 0.25) * across), np.uint32(x0 + (x + 0.75) * across)

    def channel(k: int) -> float:
        total = np.float64(image[above, left, k]) + image[above, right, k]
        total += np.float64(image[below, left, k]) + image[below, right, k]
        return float(min(max((0.25 * total - black) * gain, -_EXTREME), _EXTREME))

    return channel(0), channel(1), channel(2)


def _sample(view: View, target: Floats) -> None:
    for y in range(target.shape[0]):
        for x in range(target.shape[1]):
            target[y, x, 0], target[y, x, 1], target[y, x, 2] = colour_of(view, y, x)


_sample = jit(_sample, nogil=True)


@dataclass(frozen=True, eq=False)
class Pixels:
    """A contiguous H x W x 3 image, and what turns the values of a window into about 0 to 1."""

    image: NDArray[Any]
    black: float
    gain: float

    @classmethod
    def stretched_for(cls, image: NDArray[Any], window: Box) -> Self:
        black, white = intensity_range(image[slices(window)])
        return cls(image, black, 1 / (white - black))

    def at(self, y: NDArray[np.intp], x: NDArray[np.intp]) -> Floats:
        colours = (self.image[y, x].astype(np.float64) - self.black) * self.gain
        return np.asarray(colours.clip(-_EXTREME, _EXTREME), np.float32)

    def view(self, box: Box, shape: tuple[int, ...]) -> View:
        """A grid over a box, whose cells `colour_of` reads one at a time."""
        down, across = (have / wanted for have, wanted in zip(shape_of(box), shape, strict=False))
        return self.image, self.black, self.gain, int(box[0]), int(box[1]), down, across

    def read(self, box: Box, height: int, width: int) -> Floats:
        rows, columns = (
            min(have, wanted if have <= 2.5 * wanted else 2 * wanted)
            for have, wanted in zip(shape_of(box), (height, width), strict=True)
        )
        sampled = np.empty((rows, columns, 3), np.float32)
        _sample(self.view(box, sampled.shape), sampled)
        return sampled if (rows, columns) == (height, width) else resized(sampled, height, width)

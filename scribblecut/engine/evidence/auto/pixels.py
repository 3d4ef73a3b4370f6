"""A window's pixels at any smaller size, in a time that follows that size and not the window's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, shape_of, slices
from scribblecut.engine.evidence.auto.planes import Floats, resized
from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.terms.colour import intensity_range

EXTREME = 1e4  # times the window's range: the most that an outlier counts for


def _sample(
    image: NDArray[Any], x0: int, y0: int, x1: int, y1: int,
    black: float, gain: float, target: Floats,
) -> None:  # fmt: skip
    """Stretched means of four pixels each. Every type and scale of pixel gives the same."""
    rows, columns = target.shape[:2]
    down, across = (y1 - y0) / rows, (x1 - x0) / columns
    places = (x0 + (np.arange(2 * columns) + 0.5) * (across / 2)).astype(np.uint32)
    for y in range(rows):
        above, below = image[y0 + int((y + 0.25) * down)], image[y0 + int((y + 0.75) * down)]
        for x in range(columns):
            left, right = places[2 * x], places[2 * x + 1]
            for k in range(3):
                total = (
                    np.float64(above[left, k]) + above[right, k] + below[left, k] + below[right, k]
                )
                target[y, x, k] = min(max((0.25 * total - black) * gain, -EXTREME), EXTREME)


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
        return np.asarray(colours.clip(-EXTREME, EXTREME), np.float32)

    def read(self, box: Box, height: int, width: int) -> Floats:
        rows, columns = (
            min(have, wanted if have <= 2.5 * wanted else 2 * wanted)
            for have, wanted in zip(shape_of(box), (height, width), strict=True)
        )
        sampled = np.empty((rows, columns, 3), np.float32)
        _sample(self.image, *box, self.black, self.gain, sampled)
        return sampled if (rows, columns) == (height, width) else resized(sampled, height, width)

"""The prompts of a request, in the one form that the engine takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Marks:
    """Prompts as pixels, with labels numbered from 0.

    Attributes:
        pixels: H x W, C order: 0 where unmarked, otherwise the label's number plus one. It holds
            what the caller marked and nothing else: the box is not painted into it.
        count: The number of labels, at least 2. Only `background` and `box_label` may have no
            marked pixel.
        box: Half-open (x0, y0, x1, y1), not empty and within the image.
        box_label: The number of the box's object, where there is a box.
        background: The number of the label that takes the unmarked pixels outside the box or,
            with no box, whatever is none of the marked objects. None if no label has that role.
    """

    pixels: NDArray[np.uint8]
    count: int
    box: tuple[int, int, int, int] | None = None
    box_label: int | None = None
    background: int | None = None

"""The prompts of one request or edit, as pixels, in the caller's ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import Box, is_empty, overlap, shape_of, slices


@dataclass(frozen=True, eq=False)
class Region:
    """Some pixels of a box."""

    box: Box
    mask: NDArray[np.bool_]

    def on(self, box: Box) -> NDArray[np.bool_]:
        """The mask, as an array of another box."""
        mask = np.zeros(shape_of(box), np.bool_)
        if not is_empty(both := overlap(box, self.box)):
            mask[slices(both, box)] = self.mask[slices(both, self.box)]
        return mask


@dataclass(frozen=True, eq=False)
class Addition:
    """Every box in it lies within the image.

    Attributes:
        marks: For `marked_box`: 0, or an id plus one.
        marked: The ids that it holds, each with the box of its marks.
        masks: Each object's mask, from a map or from polygons. The background has none.
        keep: Whether the masks are taken as they are.
        removed: Labels that go first.
        background: The id of what is no object, from this addition on.
    """

    marked_box: Box
    marks: NDArray[Any]
    marked: Mapping[int, Box]
    boxes: Mapping[int, Box] = field(default_factory=dict)
    masks: Mapping[int, Region] = field(default_factory=dict)
    keep: bool = False
    removed: tuple[int, ...] = ()
    background: int | None = None

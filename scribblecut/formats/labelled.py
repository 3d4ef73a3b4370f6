"""What every mask format is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.boxes import slices
from scribblecut.core.detail import Detail
from scribblecut.core.objects import measure
from scribblecut.errors import InvalidParameterError
from scribblecut.formats.arrays import Pixels


@dataclass(frozen=True, eq=False)
class Instance:
    """One object: a mask whose top left pixel is at `corner`, as x and y, in the image."""

    category: int
    mask: NDArray[np.bool_]
    corner: tuple[int, int] = (0, 0)
    id: int | None = None

    @property
    def window(self) -> tuple[slice, slice]:
        (x, y), (height, width) = self.corner, self.mask.shape
        return slice(y, y + height), slice(x, x + width)


@dataclass(frozen=True, eq=False)
class Labelled:
    """
    Attributes:
        background: The label that is no object, if one is.
        image: RGB, for the formats that show it.
        objects: Where objects are not simply the labels: they may overlap, or share a category.
    """

    labels: Pixels
    background: int | None = None
    image: Pixels | None = None
    objects: list[Instance] | None = None
    detail: Detail = field(default_factory=Detail)
    name: str = ""
    label_names: Mapping[int, str] = field(default_factory=dict)

    def instances(self) -> list[Instance]:
        if self.objects is not None:
            return self.objects
        return [
            Instance(label, self.labels[slices(found.box)] == label, found.box[:2])
            for label, found in measure(self.labels).items()
            if label != self.background
        ]

    def pixels(self) -> Pixels:
        if self.image is None or self.image.shape[:2] != self.labels.shape:
            raise InvalidParameterError("this format shows the image; give it, at the labels' size")
        return self.image

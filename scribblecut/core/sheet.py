"""A map of the image's size that costs only what is read of it or changed in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scribblecut.core.boxes import NOWHERE, Box, box_of, overlap, shape_of, slices, union

_SIDE = 256  # of a tile

type _Tile = int | NDArray[Any]  # An int stands for a tile of that one value.


@dataclass(frozen=True, eq=False)
class Sheet:
    """Whole numbers from 0, in tiles. It never changes, so its versions share their tiles.

    Attributes:
        highest: No value is above this.
    """

    width: int
    height: int
    highest: int
    _rows: tuple[tuple[_Tile, ...], ...]

    @classmethod
    def filled(cls, width: int, height: int, value: int = 0) -> Self:
        return cls(width, height, value, ((value,) * -(-width // _SIDE),) * -(-height // _SIDE))

    @property
    def box(self) -> Box:
        return 0, 0, self.width, self.height

    @property
    def nbytes(self) -> int:
        return sum(getattr(tile, "nbytes", 8) for row in self._rows for tile in row)

    def _tiles(self, box: Box) -> Iterator[tuple[int, int, Box, _Tile]]:
        """The row, the column and the box of each tile that a box overlaps, and the tile."""
        for row in range(box[1] // _SIDE, -(-box[3] // _SIDE)):
            for column in range(box[0] // _SIDE, -(-box[2] // _SIDE)):
                x, y = column * _SIDE, row * _SIDE
                whole = x, y, min(x + _SIDE, self.width), min(y + _SIDE, self.height)
                yield row, column, whole, self._rows[row][column]

    def read(self, box: Box | None = None, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """A new array of a box within the sheet, or of all of it."""
        box = box or self.box
        values = np.empty(shape_of(box), dtype or np.min_scalar_type(self.highest))
        for _, _, whole, tile in self._tiles(box):
            part = overlap(box, whole)
            values[slices(part, box)] = tile if isinstance(tile, int) else tile[slices(part, whole)]
        return values

    def nonzero(self, box: Box) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[Any]]:
        """The rows and columns within a box of its values that are not 0, and those values."""
        found = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.uint8))]
        for _, _, whole, tile in self._tiles(box):
            if not isinstance(tile, int) or tile:
                values = self.read(part := overlap(box, whole))
                places = np.flatnonzero(values != 0)
                rows, columns = np.divmod(places, values.shape[1])
                down, across = part[1] - box[1], part[0] - box[0]
                found.append((rows + down, columns + across, values.take(places)))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values

    def written(self, box: Box, values: NDArray[Any]) -> "Sheet":
        """The sheet with a box of other values."""
        rows, highest = list(self._rows), self.highest
        for row, column, whole, tile in self._tiles(box):
            part = overlap(box, whole)
            new = values[slices(part, box)]
            if not new.size or (
                not isinstance(tile, int) and (new == tile[slices(part, whole)]).all()
            ):
                continue
            least, most = int(new.min()), int(new.max())
            highest = max(highest, most)
            kept: _Tile = most
            if least < most or (part != whole and not (isinstance(tile, int) and tile == most)):
                tile = self.read(whole, np.min_scalar_type(highest))
                tile[slices(part, whole)] = new
                kept = most if least == most and (tile == most).all() else tile
            rows[row] = (*rows[row][:column], kept, *rows[row][column + 1 :])
        return Sheet(self.width, self.height, highest, tuple(rows))

    def differences(self, other: "Sheet") -> Box:
        """The box of the pixels in which another version differs."""
        box = NOWHERE
        for row, (ours, theirs) in enumerate(zip(self._rows, other._rows, strict=True)):
            if ours is not theirs:
                strip = 0, row * _SIDE, self.width, row * _SIDE + 1
                for _, column, whole, tile in self._tiles(strip):
                    if tile is not theirs[column] and np.any(changed := tile != theirs[column]):
                        box = union(box, box_of(np.broadcast_to(changed, shape_of(whole)), whole))
        return box

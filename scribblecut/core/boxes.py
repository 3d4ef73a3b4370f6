"""Half-open boxes of whole pixels, as (x0, y0, x1, y1)."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # The command's help needs boxes, and should not wait for NumPy.
    from numpy.typing import NDArray

Box = tuple[int, int, int, int]

NOWHERE: Box = (0, 0, 0, 0)


def shape_of(box: Box) -> tuple[int, int]:
    """Its rows and columns."""
    return box[3] - box[1], box[2] - box[0]


def is_empty(box: Box) -> bool:
    return box[0] >= box[2] or box[1] >= box[3]


def slices(box: Box, within: Box = NOWHERE) -> tuple[slice, slice]:
    """Where it lies in an array of the image, or of another box."""
    x, y = within[:2]
    return slice(box[1] - y, box[3] - y), slice(box[0] - x, box[2] - x)


def moved(box: Box, x: int, y: int) -> Box:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def grown(box: Box, by: int) -> Box:
    return box[0] - by, box[1] - by, box[2] + by, box[3] + by


def overlap(a: Box, b: Box) -> Box:
    box = max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
    return NOWHERE if is_empty(box) else box


def union(a: Box, b: Box) -> Box:
    if is_empty(a) or is_empty(b):
        return b if is_empty(a) else a
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def contains(outer: Box, inner: Box) -> bool:
    return union(outer, inner) == outer


def box_of(mask: "NDArray[Any]", within: Box = NOWHERE) -> Box:
    """The box of an array's nonzero pixels, where the array is of the image or of another box."""
    rows = mask.any(1).nonzero()[0]
    if not rows.size:
        return NOWHERE
    columns = mask[rows[0] : rows[-1] + 1].any(0).nonzero()[0]
    box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
    return moved(box, *within[:2])

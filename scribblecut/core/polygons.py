"""Polygons as prompts, and what makes them valid. `shapes` explains the coordinates."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core import limits
from scribblecut.core.boxes import Box
from scribblecut.core.shapes import check_total, outside_error
from scribblecut.errors import InvalidPromptError

Ring = NDArray[np.float64]  # N x 2, as x and y


def as_rings(given: Any, field: str) -> tuple[Ring, ...]:
    """Return one object's rings. Each is pairs of x and y, or the same in one flat list."""
    try:
        rings = tuple(map(_as_ring, given))
    except (TypeError, ValueError, OverflowError):
        rings = ()
    if not rings:
        raise InvalidPromptError(
            f"{field} is {reprlib.repr(given)}; give a list of rings, as in [[(x, y), ...]], "
            f"each of three or more points within ±{limits.MAX_COORDINATE:,}"
        )
    return rings


def _as_ring(given: Any) -> Ring:
    ring = np.array(given, np.float64)
    paired = ring.shape[1:] in ((), (2,), (1, 2))  # The last is OpenCV's form of a contour.
    if not (paired and ring.size >= 6 and (abs(ring) <= limits.MAX_COORDINATE).all()):
        raise ValueError
    return ring.reshape(-1, 2)


def box_around(rings: Sequence[Ring]) -> Box:
    points = np.concatenate(rings)
    (x0, y0), (x1, y1) = np.floor(points.min(0)), np.ceil(points.max(0))
    return int(x0), int(y0), int(x1), int(y1)


def check_polygons(polygons: Mapping[int, Sequence[Ring]], width: int, height: int) -> None:
    """Refuse polygons that are too much to fill, and any that is nowhere on the image."""
    rings = [ring for rings in polygons.values() for ring in rings]
    check_total("polygon rings", len(rings), limits.MAX_POLYGON_RINGS, "mask")
    check_total("polygon points", sum(map(len, rings)), limits.MAX_POLYGON_POINTS, "mask")
    length = sum(abs(np.diff(ring, axis=0, append=ring[:1])).max(1).sum() for ring in rings)
    check_total("pixels of polygon outline", int(length), limits.MAX_POLYGON_LENGTH, "mask")
    for label, own in polygons.items():
        x0, y0, x1, y1 = box_around(own)
        if min(x1, y1) <= 0 or x0 >= width or y0 >= height:
            raise outside_error(f"polygons[{label}]", width, height)
        if (x0, y0, x1, y1) == (0, 0, 1, 1) and any((ring % 1).any() for ring in own):
            raise InvalidPromptError(
                f"polygons[{label}] lies between 0 and 1; give pixels, not shares of the image"
            )

"""Masks in: a map of ids in which every value is a label, and polygons."""

import warnings
from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco

from scribblecut.core.boxes import Box, is_empty, overlap, shape_of, slices
from scribblecut.core.look_up import histogram, values_in
from scribblecut.core.shapes import Ring, box_around
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.arrays import Pixels, is_deep, label_pixels
from scribblecut.formats.files import open_picture, reading, upright
from scribblecut.formats.painted_scribbles import Layer, read_layer

_FEWEST_SMEARS = 6
_SMEARED = 0.6  # of a value's pixels


def read_mask(mask: bytes | Pixels) -> Pixels:
    """A request's mask as H x W ids."""
    return _without_soft_edges(_decoded(mask) if isinstance(mask, bytes) else mask)


def _decoded(file: bytes) -> Pixels:
    picture = upright("mask", open_picture("mask", file))
    if is_deep(picture) or picture.mode in ("1", "L", "P"):
        return label_pixels(np.asarray(picture), 0, "mask")[0]
    with reading("mask"):
        rgba = np.asarray(picture.convert("RGBA"))
    red, green, blue, alpha = np.moveaxis(rgba, 2, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        # One grey on transparency is a shape in the alpha channel.
        shown = red if alpha.min() == 255 or len(np.unique(red[alpha > 0])) > 1 else alpha
        return np.where(alpha, shown, np.uint8(0))
    try:
        ids, blank = read_layer(Layer(rgba))
    except InvalidPromptError as error:
        raise InvalidPromptError(
            "mask: the file's colours are not flat areas on black, white or transparency; "
            "save the ids as a grey or palette PNG"
        ) from error
    return np.where(ids == blank, np.uint8(0), ids)


def _without_soft_edges(ids: Pixels) -> Pixels:
    """Smoothing leaves smears between two labels, of values that nobody meant as labels.

    A smeared pixel's value lies between those of its neighbours on either side.
    """
    present = values_in(ids)
    if len(present) < 2 + _FEWEST_SMEARS or min(ids.shape) < 3:
        return ids
    middle, slope = ids[1:-1, 1:-1], np.zeros(np.subtract(ids.shape, 2), np.bool_)
    for one, other in ((ids[1:-1, :-2], ids[1:-1, 2:]), (ids[:-2, 1:-1], ids[2:, 1:-1])):
        slope |= (np.minimum(one, other) < middle) & (middle < np.maximum(one, other))
    sloping, areas = np.bincount(middle[slope], minlength=present[-1] + 1), histogram(ids)
    solid = [value for value in present if sloping[value] < _SMEARED * areas[value]]
    if len(present) - len(solid) < max(_FEWEST_SMEARS, len(present) / 2):
        return ids
    low, high = present[0], present[-1]
    if areas[[value for value in solid if low + 2 < value < high - 2]].sum() > sloping.sum() / 10:
        raise InvalidPromptError(
            "mask: its labels' edges were smoothed into other values, as by resizing; "
            "resize it by the nearest neighbour, or give one object's mask"
        )
    return np.where(ids > (low + high) / 2, high, low).astype(ids.dtype)


def fill_rings(rings: Sequence[Ring], image: Box) -> tuple[Box, Pixels]:
    """The pixels within rings, as COCO fills them, and their box. An inner ring is a hole."""
    box = overlap(box_around(rings), image)
    mask = np.zeros(shape_of(box), np.bool_)
    for ring in sorted(rings, key=lambda ring: -np.ptp(ring, axis=0).prod()):
        if not is_empty(part := overlap(box_around([ring]), image)):
            runs = coco.frPyObjects([(ring - part[:2]).ravel().tolist()], *shape_of(part))
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                inside = coco.decode(runs)[..., 0] != 0
            under = mask[slices(part, box)]
            under[inside] = not under[inside].all()
    return box, mask

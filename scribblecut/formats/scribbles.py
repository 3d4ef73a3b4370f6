"""Scribbles in: decide whether a file holds label ids or painted colours, and return ids."""

import numpy as np
from PIL import Image

from scribblecut.core import limits
from scribblecut.core.look_up import histogram
from scribblecut.formats.arrays import Pixels, is_deep, label_pixels
from scribblecut.formats.files import open_picture, reading, upright
from scribblecut.formats.painted_scribbles import Layer, check_not_grainy, read_layer
from scribblecut.formats.palette import PALETTE

# The share of a map that must be 255 for it to be taken as strokes on a white sheet.
_WHITE_SHEET = 0.75


def read_scribbles(scribbles: bytes | Pixels, unmarked: int) -> tuple[Pixels, int]:
    """Return a request's scribbles as H x W ids, and the value among them that means no mark."""
    if not isinstance(scribbles, bytes):
        return scribbles, unmarked
    picture = upright("scribbles", open_picture("scribbles", scribbles))
    if is_deep(picture):
        return label_pixels(np.asarray(picture), unmarked)
    if picture.mode == "P":
        return _read_indexed(picture, unmarked)
    if picture.mode in ("1", "L") and not picture.has_transparency_data:
        return _read_grey(np.asarray(picture.convert("L")), unmarked)
    rgba = _rgba(picture)
    red, green, blue, alpha = np.moveaxis(rgba, 2, 0)
    if alpha.min() == 255 and np.array_equal(red, green) and np.array_equal(red, blue):
        return _read_grey(np.ascontiguousarray(red), unmarked)
    return read_layer(Layer(rgba))


def _read_grey(values: Pixels, unmarked: int) -> tuple[Pixels, int]:
    """Greys are ids, unless they are the soft edges of a brush."""
    counts = histogram(values)
    unmarked = _blank_value(counts, unmarked)
    marked = [value for value in np.flatnonzero(counts).tolist() if value != unmarked]
    # Small ids are taken at their word: nobody paints in shades so close to black.
    if unmarked in (0, 255) and len(marked) > 3 and marked[-1] > limits.MAX_LABELS:
        layer = Layer(_rgba(Image.fromarray(values)), sheet=unmarked)
        if layer.is_soft:
            return read_layer(layer)
    return values, unmarked


def _read_indexed(picture: Image.Image, unmarked: int) -> tuple[Pixels, int]:
    """Indices are ids, unless an editor has merely packed painted colours into a palette."""
    indices = np.asarray(picture)
    if picture.getpalette() == PALETTE.ravel().tolist():
        return indices, unmarked
    counts = histogram(indices)
    unmarked = _blank_value(counts, unmarked)
    commonest = int(counts.argmax())
    rgba = _rgba(picture)
    *colour, alpha = rgba.reshape(-1, 4)[np.argmax(indices == commonest)].tolist()
    on_sheet = alpha == 0 or colour in ([0, 0, 0], [255, 255, 255])
    grey = colour[0] if on_sheet else 0
    layer = Layer(rgba, sheet=grey if alpha else None)
    # A map saved with no palette of its own shows as all black, and is still a map.
    if on_sheet and (layer.is_soft or (commonest != unmarked and not layer.is_blank)):
        return read_layer(layer)
    check_not_grainy(layer, soft=False)
    return indices, unmarked


def _blank_value(counts: Pixels, unmarked: int) -> int:
    return 255 if unmarked == 0 and counts[255] > _WHITE_SHEET * counts.sum() else unmarked


def _rgba(picture: Image.Image) -> Pixels:
    with reading("scribbles"):
        return np.asarray(picture.convert("RGBA"))

"""Masks in: a map of ids in which every value is a label, and polygons."""

import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image

from scribblecut.core.boxes import Box, is_empty, overlap, shape_of, slices
from scribblecut.core.look_up import values_in
from scribblecut.core.polygons import Ring, box_around
from scribblecut.errors import InvalidPromptError, ScribblecutError
from scribblecut.formats.arrays import Pixels, is_deep, label_pixels
from scribblecut.formats.files import open_picture, reading, upright
from scribblecut.formats.painted_scribbles import Layer, read_layer
from scribblecut.formats.soft_edges import without_soft_edges


def read_mask(mask: bytes | Pixels) -> Pixels:
    """A request's mask as H x W ids."""
    return without_soft_edges(_decoded(mask) if isinstance(mask, bytes) else mask)


def _decoded(file: bytes) -> Pixels:
    picture = upright("mask", open_picture("mask", file))
    if is_deep(picture) or picture.mode in ("1", "L") or _has_ids_as_indices(picture):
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
    except ScribblecutError as error:
        raise InvalidPromptError(
            "mask: the file's colours are not flat areas on black, white or transparency; "
            "save the ids as a grey or palette PNG"
        ) from error
    return np.where(ids == blank, np.uint8(0), ids)


def _has_ids_as_indices(picture: Image.Image) -> bool:
    """An editor that packs greys, or a shape on black, into a palette orders it as it likes."""
    if picture.mode != "P":
        return False
    used = values_in(np.asarray(picture))
    strip = picture.crop((0, 0, len(used), 1))
    strip.putdata(used)
    rgba = np.asarray(strip.convert("RGBA"), np.int32)[0]
    grey = (rgba[:, :3] == rgba[:, :1]).all()
    light = rgba[:, :3].sum(1) * rgba[:, 3]
    if len(used) == 2 and not light[1]:
        return not light[0]
    return not (grey and (np.diff(light) < 0).any())


def fill_rings(rings: Sequence[Ring], image: Box) -> tuple[Box, Pixels]:
    """The pixels within rings, as COCO fills them, and their box. An inner ring is a hole."""
    from pycocotools import mask as coco  # The GPU check runs on hosts that lack it.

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

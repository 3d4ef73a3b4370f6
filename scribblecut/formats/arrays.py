"""Callers' arrays and Pillow images, brought to the few types that a request carries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scribblecut.core import limits
from scribblecut.errors import InvalidImageError, InvalidPromptError
from scribblecut.formats.files import ERRORS, Field, check_pixel_count, reading, upright
from scribblecut.formats.profiles import in_srgb

Pixels = NDArray[Any]

_TYPES: dict[Field, tuple[str, ...]] = {
    "image": ("uint8", "uint16", "float32"),
    "scribbles": ("uint8", "uint16"),
    "mask": ("uint8", "uint16"),
}


def is_deep(picture: Image.Image) -> bool:
    """Whether a Pillow image is grey of more than 8 bits, which `convert` would clip."""
    return picture.mode[0] in "IF"


def picture_pixels(picture: Image.Image) -> Pixels:
    """A Pillow image as displayed: grey or RGB, with alpha if it has any."""
    picture = upright("image", picture)
    with reading("image"):
        if not is_deep(picture):
            picture = in_srgb(picture)
            mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
            mode += "A" if picture.has_transparency_data else ""
            picture = picture if picture.mode == mode else picture.convert(mode)
        return image_pixels(np.asarray(picture))


def image_pixels(array: Pixels) -> Pixels:
    """An image of any real type as uint8, uint16 or float32, with no value clipped."""
    check_shape("image", array)
    if array.dtype.kind == "b":
        return array * np.uint8(255)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.kind in "iu" and array.min() >= 0 and (top := array.max()) <= 65_535:
        return array.astype(np.min_scalar_type(top))
    if array.dtype.kind not in "iuf":
        raise InvalidImageError(f"image has type {array.dtype}; give integers or floats")
    return (array if np.can_cast(array.dtype, np.float32) else _rebased(array)).astype(
        np.float32, copy=False
    )


def _rebased(array: Pixels) -> Pixels:
    """Wide values, moved to 0 to 1 if float32 would lose their differences."""
    channels = np.atleast_3d(array).shape[2]
    colours = np.s_[..., : 3 if channels > 2 else 1]
    values = np.atleast_3d(array)[colours]
    low, high = float(values.min()), float(values.max())
    size = max(abs(low), abs(high))
    if not np.isfinite(size) or (1e-20 < size < min(1e30, 1024 * (high - low))):
        return array
    moved = array.astype(np.float64)
    np.atleast_3d(moved)[colours] = (values - low) / (high - low or 1)
    return moved


def label_pixels(array: Pixels, unmarked: int, field: Field = "scribbles") -> tuple[Pixels, int]:
    """A label map of any real type as uint8 or uint16, and the value now standing for unmarked."""
    check_shape(field, array)
    if array.dtype.kind not in "biuf":
        raise InvalidPromptError(f"{field} has type {array.dtype}; give integers")
    unmarked_fits = 0 <= unmarked <= limits.MAX_LABEL_ID
    if array.dtype in (np.uint8, np.uint16) and unmarked_fits:
        return array, unmarked
    marked = array != unmarked
    ids = array[marked].astype(np.float64)
    wrong = ids[~((ids >= 0) & (ids <= limits.MAX_LABEL_ID) & (ids == np.floor(ids)))]
    if wrong.size:
        hint = "If that value means no mark, name it with unmarked"
        raise InvalidPromptError(
            f"{field} holds {wrong[0]:g}; labels are integers from 0 to {limits.MAX_LABEL_ID:,}. "
            + ("If it holds probabilities, give mask > 0.5" if field == "mask" else hint)
        )
    if not unmarked_fits:
        unmarked = int(np.bincount(ids.astype(np.intp), minlength=256).argmin())
    result = np.full(array.shape, unmarked, np.min_scalar_type(int(ids.max(initial=unmarked))))
    result[marked] = ids
    return result, unmarked


def check_shape(field: Field, array: Pixels) -> None:
    """Refuse an array that is not a picture, or is too large."""
    channels = field == "image" and array.ndim == 3 and array.shape[2] <= 4
    if array.size == 0 or not (array.ndim == 2 or channels):
        wanted = "H x W, or H x W x C with 1 to 4 channels last" if field == "image" else "H x W"
        raise ERRORS[field](f"{field} has shape {array.shape}; give a non-empty array of {wanted}")
    check_pixel_count(field, array.shape[1], array.shape[0])


def array_size(field: Field, array: Pixels) -> tuple[int, int]:
    """Width and height of an array that a request may carry as it is."""
    check_shape(field, array)
    if array.dtype not in _TYPES[field]:
        raise ERRORS[field](f"{field} has type {array.dtype}; give {' or '.join(_TYPES[field])}")
    return array.shape[1], array.shape[0]

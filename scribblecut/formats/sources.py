"""An image, scribbles or a mask as callers give them, in the forms that a request carries."""

import io
import os
import reprlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from scribblecut.core.image_handle import ImageHandle
from scribblecut.formats import arrays, files
from scribblecut.formats.arrays import Pixels

Source = ArrayLike | str | os.PathLike[str] | bytes | Image.Image


def read_file(name: files.Field, path: str | os.PathLike[str]) -> bytes:
    """A file's bytes, or the field's own error."""
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise files.ERRORS[name](f"{name}: cannot read {str(path)!r}: {cause}") from error


def size_of(name: files.Field, source: bytes | Pixels | ImageHandle) -> tuple[int, int]:
    """Width and height as displayed, from the header alone."""
    if isinstance(source, ImageHandle):
        return source.size
    if not isinstance(source, bytes):
        return arrays.array_size(name, source)
    picture = files.open_picture(name, source)
    if name != "image":
        files.check_lossless(name, picture, source)
    return files.displayed_size(name, picture)


def _load(name: files.Field, source: Any) -> bytes | Pixels | Image.Image:
    if isinstance(source, Image.Image):
        files.check_pixel_count(name, *source.size)
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        return read_file(name, source)
    try:
        array = np.asarray(source)
    except (TypeError, ValueError, RuntimeError):
        array = None
    if array is None or array.ndim == 0:
        raise files.ERRORS[name](
            f"{name} is {reprlib.repr(source)}; give an array in host memory, a path, "
            "an encoded file's bytes or a Pillow image"
        )
    return array


def load_image(source: Source) -> bytes | Pixels:
    """An image as a request carries it."""
    image = _load("image", source)
    if isinstance(image, Image.Image):
        return arrays.picture_pixels(image)
    return image if isinstance(image, bytes) else arrays.image_pixels(image)


def load_map(name: files.Field, source: Source, unmarked: int = 0) -> tuple[bytes | Pixels, int]:
    """Scribbles or a mask as a request carries it, and the value now standing for unmarked."""
    given = _load(name, source)
    if isinstance(given, bytes):
        return given, unmarked
    if isinstance(given, Image.Image):
        files.check_lossless(name, given)
        picture = files.upright(name, given)
        if arrays.is_deep(picture):
            return arrays.label_pixels(np.asarray(picture), unmarked, name)
        return _as_file(name, picture), unmarked
    if given.ndim == 3 and given.shape[2] in (3, 4) and given.dtype == np.uint8:
        arrays.check_shape(name, given[..., 0])
        return _as_file(name, Image.fromarray(given)), unmarked
    single = given.ndim == 3 and given.shape[2] == 1
    return arrays.label_pixels(given[..., 0] if single else given, unmarked, name)


def _as_file(name: files.Field, picture: Image.Image) -> bytes:
    """A painted map travels as a PNG, so that it means just what its file would."""
    buffer = io.BytesIO()
    with files.reading(name):
        if picture.mode not in ("1", "L", "P", "RGB", "RGBA"):
            picture = picture.convert("RGBA")
        picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()

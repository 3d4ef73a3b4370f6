"""A request in the one form that the client, the gateway and the pipeline share.

Building and checking one reads file headers only, and loads no solver and no OpenCV.
"""

import io
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from scribblecut.errors import InvalidPromptError
from scribblecut.formats import arrays, files
from scribblecut.formats.arrays import Pixels
from scribblecut.handles import Handle
from scribblecut.methods import check_memory, check_method
from scribblecut.prompts import (
    Box,
    Stroke,
    as_box,
    as_label_id,
    check_label_count,
    check_strokes,
    clip_box,
)

Source = ArrayLike | str | os.PathLike[str] | bytes | Image.Image


@dataclass(frozen=True, eq=False)
class Request:
    """One image, its prompts, and how to solve it. `scribblecut.segment` explains the fields.

    Attributes:
        image: An encoded file, or H x W (x 1 to 4 channels) of uint8, uint16 or float32. For the
            service, it may be a handle.
        scribbles: An encoded file, or H x W of uint8 or uint16.
        parameters: Only those that the caller gave.
    """

    image: bytes | Pixels | Handle = field(repr=False)
    scribbles: bytes | Pixels | None = field(default=None, repr=False)
    strokes: tuple[Stroke, ...] = ()
    box: Box | None = None
    box_label: int = 2
    background: int | None = None
    unmarked: int = 0
    method: str = "auto"
    device: str = "auto"
    parameters: Mapping[str, float] = field(default_factory=dict)


def build_request(
    image: Source | Handle, scribbles: Source | None = None, **options: Any
) -> Request:
    """Turn the arguments of `scribblecut.segment` into a checked request."""
    request = gather_request(image, scribbles, **options)
    check_request(request)
    return request


def gather_request(
    image: Source | Handle,
    scribbles: Source | None = None,
    *,
    strokes: Iterable[Stroke] = (),
    box: Sequence[float] | None = None,
    box_label: int = 2,
    background: int | None = None,
    unmarked: int = 0,
    method: str = "auto",
    device: str = "auto",
    **parameters: float,
) -> Request:
    """Each argument in its one form. Whether they fit together is left to `check_request`."""
    if not isinstance(unmarked, Integral):
        raise InvalidPromptError(f"unmarked is {reprlib.repr(unmarked)}; give an integer")
    pixels = image if isinstance(image, Handle) else load_image(image)
    marks, unmarked = (None, 0) if scribbles is None else _scribbles(scribbles, int(unmarked))
    return Request(
        image=pixels,
        scribbles=marks,
        strokes=_strokes(strokes),
        box=None if box is None else as_box(box),
        box_label=as_label_id("box_label", box_label),
        background=None if background is None else as_label_id("background", background),
        unmarked=unmarked,
        method=method,
        device=device,
        parameters=parameters,
    )


def check_settings(request: Request) -> tuple[int, int]:
    """Check all that does not depend on the prompts, and return the image's width and height."""
    check_method(request.method, request.device, request.parameters)
    width, height = size_of("image", request.image)
    if request.background is not None:
        as_label_id("background", request.background)
    check_memory(request.method, width, height, 2)
    return width, height


def check_request(request: Request) -> tuple[int, int]:
    """Raise for whatever is wrong that shows without decoding a pixel. Returns the image's size."""
    width, height = check_settings(request)
    if request.scribbles is None and not request.strokes and request.box is None:
        raise InvalidPromptError("the request has no prompt; give scribbles, strokes or a box")
    if request.scribbles is not None:
        size = size_of("scribbles", request.scribbles)
        if size != (width, height):
            turned = ", after any EXIF rotation" if size == (height, width) else ""
            raise InvalidPromptError(
                f"the scribbles are {size[0]} x {size[1]} pixels but the image is {width} x "
                f"{height}; draw them at the size of the image as displayed{turned}"
            )
    as_label_id("unmarked", request.unmarked)
    as_label_id("box_label", request.box_label)
    if request.box is not None:
        clip_box(as_box(request.box), width, height)
        if request.background == request.box_label:
            raise InvalidPromptError(
                f"background and box_label are both {request.box_label}; give them different ids"
            )
    check_strokes(request.strokes, width, height)
    labels = max(2, len({stroke.label for stroke in request.strokes}))
    check_label_count(labels)
    check_memory(request.method, width, height, labels)
    return width, height


def read_file(name: files.Field, path: str | os.PathLike[str]) -> bytes:
    """A file's bytes, or the field's own error."""
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise files.ERRORS[name](f"{name}: cannot read {str(path)!r}: {cause}") from error


def size_of(name: files.Field, source: bytes | Pixels | Handle) -> tuple[int, int]:
    """Width and height as displayed, from the header alone."""
    if isinstance(source, Handle):
        return source.size
    if not isinstance(source, bytes):
        return arrays.array_size(name, source)
    picture = files.open_picture(name, source)
    if name == "scribbles":
        files.check_lossless(picture, source)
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


def _scribbles(source: Source, unmarked: int) -> tuple[bytes | Pixels, int]:
    scribbles = _load("scribbles", source)
    if isinstance(scribbles, bytes):
        return scribbles, unmarked
    if isinstance(scribbles, Image.Image):
        files.check_lossless(scribbles)
        picture = files.upright("scribbles", scribbles)
        if arrays.is_deep(picture):
            return arrays.label_pixels(np.asarray(picture), unmarked)
        return _as_file(picture), unmarked
    if scribbles.ndim == 3 and scribbles.shape[2] in (3, 4) and scribbles.dtype == np.uint8:
        arrays.check_shape("scribbles", scribbles[..., 0])
        return _as_file(Image.fromarray(scribbles)), unmarked
    single = scribbles.ndim == 3 and scribbles.shape[2] == 1
    return arrays.label_pixels(scribbles[..., 0] if single else scribbles, unmarked)


def _as_file(picture: Image.Image) -> bytes:
    """Painted scribbles travel as a PNG, so that they mean just what their file would."""
    buffer = io.BytesIO()
    with files.reading("scribbles"):
        if picture.mode not in ("1", "L", "P", "RGB", "RGBA"):
            picture = picture.convert("RGBA")
        picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _strokes(given: Any) -> tuple[Stroke, ...]:
    strokes = tuple(given) if isinstance(given, Iterable) else (given,)
    for stroke in strokes:
        if not isinstance(stroke, Stroke):
            raise InvalidPromptError(
                f"strokes holds {reprlib.repr(stroke)}; give a list of "
                "scribblecut.Stroke(label, [(x, y), ...], diameter)"
            )
    return strokes

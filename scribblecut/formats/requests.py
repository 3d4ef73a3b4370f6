"""A caller's arguments as a checked request. This reads files' headers, and decodes no pixel."""

import reprlib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import check_memory, check_method
from scribblecut.core.prompts import (
    Stroke,
    as_box,
    as_label_id,
    check_label_count,
    check_strokes,
    clip_box,
)
from scribblecut.core.request import Request
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.sources import Source, load_image, load_scribbles, size_of


def build_request(
    image: Source | ImageHandle, scribbles: Source | None = None, **options: Any
) -> Request:
    """Turn the arguments of `scribblecut.segment` into a checked request."""
    request = gather_request(image, scribbles, **options)
    check_request(request)
    return request


def gather_request(
    image: Source | ImageHandle,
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
    pixels = image if isinstance(image, ImageHandle) else load_image(image)
    marks, unmarked = (None, 0) if scribbles is None else load_scribbles(scribbles, int(unmarked))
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


def _strokes(given: Any) -> tuple[Stroke, ...]:
    strokes = tuple(given) if isinstance(given, Iterable) else (given,)
    for stroke in strokes:
        if not isinstance(stroke, Stroke):
            raise InvalidPromptError(
                f"strokes holds {reprlib.repr(stroke)}; give a list of "
                "scribblecut.Stroke(label, [(x, y), ...], diameter)"
            )
    return strokes

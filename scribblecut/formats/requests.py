"""A caller's arguments as a checked request. This reads files' headers, and decodes no pixel."""

import reprlib
from numbers import Integral
from typing import Any

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import check_memory, check_method
from scribblecut.core.prompts import PROMPT_NAMES, Prompts
from scribblecut.core.request import Request
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.sources import Source, load_image, load_scribbles, size_of


def load_prompts(scribbles: Source | None = None, *, unmarked: int = 0, **others: Any) -> Prompts:
    """The fields of `Prompts` in any form that a caller may give, with their files read."""
    if unknown := others.keys() - PROMPT_NAMES:
        raise TypeError(
            f"{min(unknown)} is no prompt; choose from {', '.join(sorted(PROMPT_NAMES))}"
        )
    if not isinstance(unmarked, Integral):
        raise InvalidPromptError(f"unmarked is {reprlib.repr(unmarked)}; give an integer")
    marks, unmarked = (None, 0) if scribbles is None else load_scribbles(scribbles, int(unmarked))
    return Prompts(marks, unmarked=unmarked, **others)


def build_request(
    image: Source | ImageHandle,
    scribbles: Source | None = None,
    *,
    method: str = "auto",
    device: str = "auto",
    **options: Any,
) -> Request:
    """Turn the arguments of `scribblecut.segment` into a checked request."""
    pixels = image if isinstance(image, ImageHandle) else load_image(image)
    prompts = {name: options.pop(name) for name in PROMPT_NAMES & options.keys()}
    request = Request(pixels, load_prompts(scribbles, **prompts), method, device, options)
    check_request(request)
    return request


def check_settings(request: Request) -> tuple[int, int]:
    """Check the method, the image's header and the memory needed. Returns its width and height."""
    check_method(request.method, request.device, request.parameters)
    width, height = size_of("image", request.image)
    check_memory(request.method, width, height, request.prompts.least_labels)
    return width, height


def check_request(request: Request) -> tuple[int, int]:
    """Check the settings, and that the prompts fit the image. Returns the image's size."""
    (width, height), prompts = check_settings(request), request.prompts
    if prompts.is_empty:
        raise InvalidPromptError("the request has no prompt; give scribbles, strokes or a box")
    if prompts.scribbles is not None:
        size = size_of("scribbles", prompts.scribbles)
        if size != (width, height):
            turned = ", after any EXIF rotation" if size == (height, width) else ""
            raise InvalidPromptError(
                f"the scribbles are {size[0]} x {size[1]} pixels but the image is {width} x "
                f"{height}; draw them at the size of the image as displayed{turned}"
            )
    prompts.check_within(width, height)
    return width, height

"""A caller's arguments as a checked request. This reads files' headers, and decodes no pixel."""

import reprlib
from numbers import Integral
from typing import Any

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import METHODS, check_memory, check_method
from scribblecut.core.prompts import PROMPT_NAMES, Prompts
from scribblecut.core.request import Request
from scribblecut.core.shapes import check_label_count
from scribblecut.errors import InvalidParameterError, InvalidPromptError
from scribblecut.formats.files import Field
from scribblecut.formats.sources import Source, load_image, load_map, size_of


def load_prompts(scribbles: Source | None = None, *, unmarked: int = 0, **others: Any) -> Prompts:
    """The fields of `Prompts` in any form that a caller may give, with their files read."""
    if unknown := others.keys() - PROMPT_NAMES:
        raise TypeError(
            f"{min(unknown)} is no prompt; choose from {', '.join(sorted(PROMPT_NAMES))}"
        )
    if not isinstance(unmarked, Integral):
        raise InvalidPromptError(f"unmarked is {reprlib.repr(unmarked)}; give an integer")
    marks, unmarked = (
        (None, 0) if scribbles is None else load_map("scribbles", scribbles, int(unmarked))
    )
    if others.get("mask") is not None:
        others["mask"] = load_map("mask", others["mask"])[0]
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
        raise InvalidPromptError(
            "the request has no prompt; give scribbles, strokes, boxes, a mask or polygons"
        )
    if not METHODS[request.method].corrects:
        check_label_count(prompts.least_labels)
        if prompts.needs_objects:
            able = " or ".join(name for name, method in METHODS.items() if method.corrects)
            raise InvalidParameterError(
                f"{request.method} takes no mask, no polygons and only one box; use {able}"
            )
    maps: dict[Field, Any] = {"scribbles": prompts.scribbles, "mask": prompts.mask}
    for name, given in maps.items():
        if given is not None and (size := size_of(name, given)) != (width, height):
            turned = ", after any EXIF rotation" if size == (height, width) else ""
            subject, them = ("mask is", "it") if name == "mask" else ("scribbles are", "them")
            raise InvalidPromptError(
                f"the {subject} {size[0]} x {size[1]} pixels but the image is {width} x "
                f"{height}; draw {them} at the size of the image as displayed{turned}"
            )
    prompts.check_within(width, height)
    return width, height

"""A request's way through one process: check, decode, mark, solve."""

from time import perf_counter
from typing import Any

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import takes_prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.engine.solve import Solver
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import build_request
from scribblecut.formats.sources import Source
from scribblecut.local.edit import apply_edit


@takes_prompts()
def segment(
    image: Source,
    scribbles: Source | None = None,
    *,
    method: str = "auto",
    device: str = "auto",
    **options: Any,
) -> Result:
    """Label every pixel of an image, in this process, from any mix of prompts.

    A marked pixel keeps its label. Coordinates are pixels of the image as displayed, after EXIF
    orientation, with x to the right and y down.

    Args:
        image: An array (grey, RGB or RGBA), a path, an encoded file's bytes or a Pillow image.
        scribbles: An H x W map of label ids, or a picture of coloured strokes, in the same forms.
        strokes: Strokes and clicks, drawn in order over the scribbles.
        box: Half-open (x0, y0, x1, y1) around an object. It is clipped to the image.
        box_label: The id of the box's object.
        boxes: A box for each of many objects, by id. Those that overlap compete.
        mask: A rough H x W map of ids, in the forms of `image`. Its outlines move to the objects'.
        polygons: The same as outlines: by id, a list of rings of (x, y). An inner ring is a hole.
        keep: Take the mask and polygons as they are, so that only marks change them.
        background: The id of all that is no object. By default a mask's lowest id; or with boxes,
            polygons or one marked label it is 1, or 0 where 1 is an object's id. Name it with
            several marked labels too, if they are objects: as for clicks on things.
        unmarked: The value in a map of ids that means no mark.
        method: `auto`, `learned`, `lellmann`, `chambolle`, `alpha-expansion` or `mean-shift`.
        device: `cpu`, `gpu`, or `auto` for the GPU where there is one.
        **options: Besides the prompts above, the method's parameters, such as `confidence=True`.

    Raises:
        ScribblecutError: For anything wrong with the arguments, with the cause in its message.
    """
    start = perf_counter()
    request = build_request(image, scribbles, method=method, device=device, **options)
    return apply_edit(new_solver(request), request, None, [request.prompts], start)[1]


def new_solver(request: Request) -> Solver:
    """Decode the request's image."""
    assert not isinstance(request.image, ImageHandle)
    return Solver(read_image(request.image), request.method, request.device)

"""A request's way through one process: check, decode, mark, solve."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import check_memory, check_method
from scribblecut.core.prompts import takes_prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.engine.marks import Marks
from scribblecut.engine.solve import Solver
from scribblecut.errors import JobFailedError
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import build_request
from scribblecut.formats.sources import Source
from scribblecut.local.painting import rasterise, restore_ids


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
        background: The id of what lies outside the box or, when only one label is marked, of
            everything else. By default 1, or 0 where 1 is the object's own id. Name it with
            several labels too, if it is everything but some objects: as for negative clicks.
        unmarked: The value in a map of ids that means no mark.
        method: `auto`, `learned`, `lellmann`, `chambolle`, `alpha-expansion` or `mean-shift`.
        device: `cpu`, `gpu`, or `auto` for the GPU where there is one.
        **options: Besides the prompts above, the method's parameters, such as `confidence=True`.

    Raises:
        ScribblecutError: For anything wrong with the arguments, with the cause in its message.
    """
    return solve_request(build_request(image, scribbles, method=method, device=device, **options))


def new_solver(request: Request) -> Solver:
    """Decode the request's image."""
    assert not isinstance(request.image, ImageHandle)
    return Solver(read_image(request.image), request.method, request.device)


def solve_request(
    request: Request, solver: Solver | None = None, start: float | None = None
) -> Result:
    """Solve a checked request, perhaps with a solver that already has its image."""
    start = start or perf_counter()
    solver = solver or new_solver(request)
    return solve_marks(solver, request, *rasterise(request.prompts, *solver.size), start)


def solve_marks(
    solver: Solver,
    request: Request,
    marks: Marks,
    ids: tuple[int, ...],
    start: float,
    last: NDArray[np.uint8] | None = None,
) -> Result:
    """Solve, and answer in the caller's ids. The time since `start` counts as decoding."""
    width, height = solver.size
    check_memory(request.method, width, height, marks.count)
    parameters = check_method(request.method, request.device, request.parameters)
    decoded = perf_counter()
    try:
        result = solver.solve(marks, parameters, last)
    except MemoryError as error:  # CuPy's is one too.
        raise JobFailedError(
            f"out of memory at {width} x {height} pixels and {marks.count} labels; "
            "use a smaller image or fewer labels"
        ) from error
    return replace(
        result,
        labels=restore_ids(result.labels, ids),
        label_ids=ids,
        background=None if marks.background is None else ids[min(marks.background, len(ids) - 1)],
        timings={"decode": decoded - start, **result.timings},
    )

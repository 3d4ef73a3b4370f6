"""One edit, as a pure function of the image, the step before and the new prompts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from scribblecut.core.history import Step
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.core.run_lengths import encode_run_lengths
from scribblecut.engine.solve import Solver
from scribblecut.local.painting import assign_roles, paint, paint_over, without_covered
from scribblecut.local.segment import solve_marks


def edit(
    solver: Solver, before: Step | None, additions: Sequence[Request], start: float
) -> tuple[Step, Result]:
    """Paint checked prompts over the earlier ones, in order, and solve once."""
    width, height = solver.size
    paintings = map(partial(paint, width=width, height=height), additions)
    painting = reduce(paint_over, paintings)
    boxed = [request for request in additions if request.box is not None]
    request = (boxed or additions)[-1]
    if before:
        marked = np.repeat(*before.marked).reshape(height, width)
        painting = paint_over((marked, before.painted), painting)
        if not boxed:
            request = replace(request, box=before.box, box_label=before.box_label)
    painting = without_covered(*painting)
    # Once marked, a background that was only implied keeps its role.
    subject = request.box_label if request.box else None
    if before and before.background in painting[1] and before.background != subject:
        request = replace(request, background=before.background)
    marks, ids = assign_roles(request, *painting)

    if request.parameters.get("auto_while_encoding"):
        solver = solver.or_stand_in()
    # The labels of a stand-in are not worth correcting.
    afresh = boxed or (before and before.method == "auto" != solver.method)
    last = None
    if before and not afresh and set(before.ids) <= set(ids) and len(before.ids) > 1:
        numbers = np.searchsorted(ids, before.labels[0]).astype(np.uint8)
        last = numbers.repeat(before.labels[1]).reshape(height, width)
    result = solve_marks(solver, request, marks, ids, start, last)
    step = Step(
        marked=encode_run_lengths(painting[0]),
        painted=painting[1],
        labels=encode_run_lengths(result.labels),
        ids=ids,
        background=result.background,
        box=request.box,
        box_label=request.box_label,
        method=result.method,
    )
    return step, result

"""One edit, as a pure function of the image, the step before and the new prompts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from scribblecut.core.history import Step
from scribblecut.core.methods import METHODS
from scribblecut.core.prompts import Prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.core.run_lengths import encode_run_lengths
from scribblecut.engine.solve import Solver
from scribblecut.local.painting import assign_roles, paint, paint_over, without_covered
from scribblecut.local.segment import solve_marks


def _roles(settings: Request, before: Step | None, additions: Sequence[Prompts]) -> Prompts:
    """The last box given so far with its label, and the session's background."""
    given = [*([before.roles] if before else []), *additions]
    boxed = next((prompts for prompts in reversed(given) if prompts.box is not None), Prompts())
    return Prompts(box=boxed.box, box_label=boxed.box_label, background=settings.prompts.background)


def apply_edit(
    solver: Solver,
    settings: Request,
    before: Step | None,
    additions: Sequence[Prompts],
    start: float,
) -> tuple[Step, Result]:
    """Paint checked prompts over the earlier ones, in order, and solve once."""
    width, height = solver.size
    painting = reduce(paint_over, (paint(prompts, width, height) for prompts in additions))
    if before:
        marked = np.repeat(*before.marked).reshape(height, width)
        painting = paint_over((marked, before.painted), painting)
    painting = without_covered(*painting)
    roles = _roles(settings, before, additions)
    # A background that was only implied keeps its role once the caller marks it.
    background = before.roles.background if before else None
    if background in painting[1] and not (roles.box and background == roles.box_label):
        roles = replace(roles, background=background)
    marks, ids = assign_roles(roles, *painting)

    if settings.parameters.get("auto_while_encoding"):
        solver = solver.or_stand_in()
    last = None
    if before and _can_correct(solver, before, additions, ids):
        numbers = np.searchsorted(ids, before.labels[0]).astype(np.uint8)
        last = numbers.repeat(before.labels[1]).reshape(height, width)
    result = solve_marks(solver, settings, marks, ids, start, last)
    step = Step(
        marked=encode_run_lengths(painting[0]),
        painted=painting[1],
        roles=replace(roles, background=result.background),
        labels=encode_run_lengths(result.labels),
        ids=ids,
        method=result.method,
    )
    return step, result


def _can_correct(
    solver: Solver, before: Step, additions: Sequence[Prompts], ids: tuple[int, ...]
) -> bool:
    """Whether the last labels are a good start. If not, the image is solved afresh."""
    new_box = any(prompts.box is not None for prompts in additions)
    from_stand_in = before.method == METHODS[solver.method].stand_in
    all_still_compete = len(before.ids) > 1 and set(before.ids) <= set(ids)
    return all_still_compete and not new_box and not from_stand_in

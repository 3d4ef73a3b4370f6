"""One edit, as a pure function of the image, the board before and the new prompts."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter

from scribblecut.core.board import Board
from scribblecut.core.methods import METHODS, check_method
from scribblecut.core.prompts import Prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.engine.addition import Addition
from scribblecut.engine.draft import Draft
from scribblecut.engine.solve import Solver
from scribblecut.errors import JobFailedError
from scribblecut.local.painting import again, paint


def apply_edit(
    solver: Solver,
    settings: Request,
    before: Board | None,
    additions: Sequence[Prompts],
    start: float,
) -> tuple[Board, Result]:
    """Add checked prompts in order. The time since `start` counts as decoding."""
    method = METHODS[settings.method]
    parameters = check_method(settings.method, settings.device, settings.parameters)
    if settings.parameters.get("auto_while_encoding") and settings.prompts.is_empty:
        solver = solver.or_stand_in()
    painters: list[Callable[[Draft], Addition]] = [
        partial(paint, prompts, settings.prompts.background, method.corrects)
        for prompts in additions
    ]
    if before and before.method == METHODS[solver.method].stand_in:
        painters.append(again)
    decoded = perf_counter() - start
    try:
        board, result = solver.solve(before or Board.blank(*solver.size), painters, parameters)
    except MemoryError as error:  # CuPy's is one too.
        width, height = solver.size
        raise JobFailedError(
            f"out of memory at {width} x {height} pixels; use a smaller image or fewer labels"
        ) from error
    result.timings["decode"] += decoded
    return board, result

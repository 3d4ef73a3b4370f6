"""Editing one image in this process: add prompts, look, add more, undo."""

from time import perf_counter
from typing import Any

import numpy as np

from scribblecut.core.board import Board, Delta, answer_on
from scribblecut.core.methods import check_method
from scribblecut.core.prompts import Prompts, takes_prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result, changed
from scribblecut.engine.solve import Solver
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import check_request, load_prompts
from scribblecut.formats.sources import Source, load_image
from scribblecut.local.edit import apply_edit


class Session:
    """One image and the prompts so far. Use it from one thread at a time.

    With `auto` and `learned`, each addition changes only the objects that it is about. The other
    methods solve all the prompts afresh.

    `scribblecut.segment` explains the arguments. The image is copied.
    """

    def __init__(
        self,
        image: Source,
        *,
        background: int | None = None,
        method: str = "auto",
        device: str = "auto",
        **parameters: float,
    ) -> None:
        check_method(method, device, parameters)
        prompts = Prompts(background=background)
        pixels = np.array(read_image(load_image(image)))
        self._settings = Request(pixels, prompts, method, device, parameters)
        self._solver = Solver(pixels, method, device)
        self._solver.prepare()
        self._board: Board | None = None
        self._steps: list[tuple[Delta | None, Result]] = []  # the way back, and the diagnostics

    @takes_prompts(but="background")
    def add(self, /, scribbles: Source | None = None, **prompts: Any) -> Result:
        """Paint prompts over the earlier ones, and return the new labels.

        A box, mask or polygon replaces its own label's object. After an error the session is as
        it was.
        """
        return self._add(perf_counter(), load_prompts(scribbles, **prompts))

    def remove(self, label: int) -> Result:
        """Take away an object with its prompts. `undo` brings it back."""
        return self._add(perf_counter(), Prompts(remove=(label,)))

    def _add(self, start: float, addition: Prompts) -> Result:
        check_request(self._settings.for_edit(addition))
        before = self._board
        board, result = apply_edit(self._solver, self._settings, before, [addition], start)
        diagnostics = changed(
            result, labels=None, label_ids=(), objects={}, soft_labels=None, confidence=None
        )
        self._steps.append((Delta.between(board, before) if before else None, diagnostics))
        self._board = board
        return result

    def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none.

        That answer has its labels and diagnostics, but no confidence or soft labels.
        """
        way_back = self._steps.pop()[0] if self._steps else None
        self._board = way_back.applied(self._board) if way_back and self._board else None
        return answer_on(self._board, self._steps[-1][1]) if self._board else None

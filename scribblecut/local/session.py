"""Editing one image in this process: add prompts, look, add more, undo."""

from dataclasses import replace
from time import perf_counter
from typing import Any, cast

import numpy as np

from scribblecut.core.history import History, Step, Undo
from scribblecut.core.methods import check_method
from scribblecut.core.prompts import Prompts, takes_prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.engine.solve import Solver
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import check_request, load_prompts
from scribblecut.formats.sources import Source, load_image
from scribblecut.local.edit import apply_edit


class Session:
    """One image and the prompts so far. Use it from one thread at a time.

    With `auto` and `learned`, what depends on the image alone is computed once, and each addition
    corrects the last labels around its own marks. The other methods solve all the prompts afresh.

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
        self._history = History[Prompts]()
        self._steps: list[tuple[Step, Result]] = []  # Each result is without its arrays.

    @takes_prompts(but="background")
    def add(self, /, scribbles: Source | None = None, **prompts: Any) -> Result:
        """Paint prompts over the earlier ones, and return the new labels.

        A box replaces any earlier box, and the image is solved afresh. After an error the session
        is as it was.
        """
        start, addition = perf_counter(), load_prompts(scribbles, **prompts)
        check_request(self._settings.for_edit(addition))
        return cast(Result, self._edit(addition, start))

    def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none.

        That answer has its labels and diagnostics, but no confidence or soft labels.
        """
        return self._edit(Undo(), perf_counter())

    def _edit(self, edit: Prompts | Undo, start: float) -> Result | None:
        number = self._history.record(edit)
        # Here each addition is solved at once, so no step has others beside it.
        change = self._history.change(number, (() for _ in self._steps))
        self._history.answered(number)
        del self._steps[len(self._steps) - change.undone :]
        if not change.additions:
            return self._top_answer()
        before = self._steps[-1][0] if self._steps else None
        step, result = apply_edit(self._solver, self._settings, before, change.additions, start)
        summary = replace(result, labels=np.zeros(0, np.uint8), soft_labels=None, confidence=None)
        self._steps.append((step, summary))
        return result

    def _top_answer(self) -> Result | None:
        if not self._steps:
            return None
        step, summary = self._steps[-1]
        return replace(summary, labels=np.repeat(*step.labels).reshape(self._solver.size[::-1]))

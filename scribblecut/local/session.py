"""Editing one image in this process: add prompts, look, add more, undo."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from scribblecut.core.history import Step
from scribblecut.core.methods import check_method
from scribblecut.core.prompts import Stroke, as_label_id
from scribblecut.core.result import Result
from scribblecut.engine.solve import Solver
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import build_request
from scribblecut.formats.sources import Source, load_image
from scribblecut.local.edit import edit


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
        background = None if background is None else as_label_id("background", background)
        self._image = np.array(read_image(load_image(image)))
        self._solver = Solver(self._image, method, device)
        self._solver.prepare()
        self._settings: dict[str, Any] = {"background": background, "method": method, **parameters}
        self._steps: list[tuple[Step, Result]] = []  # Each result is without its arrays.

    def add(
        self,
        scribbles: Source | None = None,
        *,
        strokes: Iterable[Stroke] = (),
        box: Sequence[float] | None = None,
        box_label: int = 2,
        unmarked: int = 0,
    ) -> Result:
        """Paint prompts over the earlier ones, and return the new labels.

        A box replaces any earlier box, and the image is solved afresh. After an error the session
        is as it was.
        """
        start = perf_counter()
        request = build_request(
            self._image,
            scribbles,
            strokes=strokes,
            box=box,
            box_label=box_label,
            unmarked=unmarked,
            **self._settings,
        )
        before = self._steps[-1][0] if self._steps else None
        step, result = edit(self._solver, before, [request], start)
        outline = replace(result, labels=np.zeros(0, np.uint8), soft_labels=None, confidence=None)
        self._steps.append((step, outline))
        return result

    def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none.

        That answer has its labels and diagnostics, but no confidence or soft labels.
        """
        del self._steps[-1:]
        if not self._steps:
            return None
        step, outline = self._steps[-1]
        return replace(outline, labels=np.repeat(*step.labels).reshape(self._image.shape[:2]))

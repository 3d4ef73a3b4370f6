"""Editing one image in this process: add prompts, look, add more, undo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.solve import Solver
from scribblecut.formats.images import read_image
from scribblecut.methods import check_method
from scribblecut.pipeline import solve_marks
from scribblecut.prompts import Box, Stroke, as_label_id
from scribblecut.rasterise import assign_roles, paint, paint_over, without_covered
from scribblecut.request import Source, build_request, load_image
from scribblecut.result import Result
from scribblecut.runs import runs_of

_Runs = tuple[NDArray[Any], NDArray[np.intp]]


@dataclass(frozen=True, eq=False)
class _Step:
    """All prompts so far and their answer, as runs so that a long history stays small."""

    marked: _Runs
    painted: list[int]
    labels: _Runs
    ids: tuple[int, ...]
    background: int | None
    box: Box | None
    box_label: int
    outline: Result  # the answer, less its arrays


class Session:
    """One image and the prompts so far. Use it from one thread at a time.

    With `auto`, what depends on the image alone is computed once, and each addition corrects the
    last labels around its own marks. The other methods solve all the prompts afresh.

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
        checked = check_method(method, device, parameters)
        self._image = np.array(read_image(load_image(image)))
        self._solver = Solver(self._image, method, device, checked)
        self._method = method
        self._background = None if background is None else as_label_id("background", background)
        self._steps: list[_Step] = []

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
            background=self._background,
            unmarked=unmarked,
            method=self._method,
        )
        before = self._steps[-1] if self._steps else None
        if before and box is None:
            request = replace(request, box=before.box, box_label=before.box_label)
        painting = paint(request, self._image.shape[1], self._image.shape[0])
        if before:
            painting = paint_over((self._expand(before.marked), before.painted), painting)
        painting = without_covered(*painting)
        # Once marked, a background that was only implied keeps its role.
        subject = request.box_label if request.box else None
        if before and before.background in painting[1] and before.background != subject:
            request = replace(request, background=before.background)
        marks, ids = assign_roles(request, *painting)
        last = None
        if before and box is None and set(before.ids) <= set(ids) and len(before.ids) > 1:
            values, lengths = before.labels
            last = self._expand((np.searchsorted(ids, values).astype(np.uint8), lengths))
        result = solve_marks(self._solver, self._method, marks, ids, start, last)
        self._steps.append(
            _Step(
                marked=runs_of(painting[0]),
                painted=painting[1],
                labels=runs_of(result.labels),
                ids=ids,
                background=None
                if marks.background is None
                else ids[min(marks.background, len(ids) - 1)],
                box=request.box,
                box_label=request.box_label,
                outline=replace(
                    result, labels=np.zeros(0, np.uint8), soft_labels=None, confidence=None
                ),
            )
        )
        return result

    def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none.

        That answer has its labels and diagnostics, but no confidence or soft labels.
        """
        del self._steps[-1:]
        if not self._steps:
            return None
        return replace(self._steps[-1].outline, labels=self._expand(self._steps[-1].labels))

    def _expand(self, runs: _Runs) -> NDArray[Any]:
        return np.repeat(*runs).reshape(self._image.shape[:2])

"""The engine's entry point: an image, its board and new prompts in; the next board out."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.core.board import Board, answer_on
from scribblecut.core.methods import METHODS, check_installed, check_memory
from scribblecut.core.methods.base import Parameters
from scribblecut.core.result import Result
from scribblecut.engine.addition import Addition
from scribblecut.engine.clock import Clock
from scribblecut.engine.draft import Draft
from scribblecut.engine.kernels.backends import load_backend, resolve_device
from scribblecut.engine.marks import marks_of, restore_ids


class Solver:
    """Labels one H x W x 3 RGB image of uint8, uint16 or float32. Arguments are not checked."""

    def __init__(self, image: NDArray[Any], method: str, device: str) -> None:
        check_installed(method)
        spec = METHODS[method]
        self._backend = load_backend(resolve_device(device if spec.runs_on_gpu else "cpu"))
        self._module = import_module(f"{__package__}.{spec.solver}")
        self.image, self.method = np.ascontiguousarray(image), method
        self._stand_in: Solver | None = None
        self._canvas = self._module.Canvas(self._backend, self.image) if spec.corrects else None

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def nbytes(self) -> int:
        """The memory that it holds between solves."""
        held = self._stand_in.nbytes if self._stand_in else self.image.nbytes
        return int(held + (self._canvas.nbytes if self._canvas else 0))

    def prepare(self) -> bool:
        """Start on any slow work that needs no prompt, and return whether it is done."""
        return self._canvas is None or bool(self._canvas.prepare())

    def or_stand_in(self) -> "Solver":
        """This solver if it is prepared, and until then one for its method's stand-in."""
        if self.prepare():
            self._stand_in = None
            return self
        if self._stand_in is None:
            self._stand_in = Solver(self.image, METHODS[self.method].stand_in, self._backend.name)
        return self._stand_in

    def solve(
        self, board: Board, additions: Iterable[Callable[[Draft], Addition]], parameters: Parameters
    ) -> tuple[Board, Result]:
        """A canvas makes each addition's change in turn. The other methods solve once, afresh.

        An addition is painted only in its turn, since its meaning depends on the labels so far.
        """
        clock, draft = Clock(), Draft(board)
        for paint in additions:
            draft.tidy()
            draft.take(addition := paint(draft), afresh=self._canvas is None)
            clock.lap("decode")
            if self._canvas is not None:
                solution = self._canvas.solve(draft, addition, parameters, clock)
        if self._canvas is None:
            marks, ids = marks_of(draft)
            check_memory(self.method, *self.size, marks.count)
            solution = self._module.segment(self._backend, self.image, marks, parameters, clock)
            draft.replace_labels(restore_ids(solution.labels, ids))
        board = draft.finished(self.method)
        clock.lap("solve")
        diagnostics = Result(
            **vars(solution),
            label_ids=(),
            method=self.method,
            device=self._backend.name,
            timings=clock.timings,
        )
        return board, answer_on(board, diagnostics)

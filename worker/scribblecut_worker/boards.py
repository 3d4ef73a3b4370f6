"""The boards of sessions' last steps, so that an edit need not rebuild one from all its changes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache

from scribblecut.core.board import Board, Delta
from scribblecut.v1.stored_pb2 import StoredStep
from scribblecut.wire.steps import read_step, stands_alone

_CAPACITY = 256 * 2**20  # bytes
_KEPT_SECONDS = 300  # after a session's last edit. A worker is not told when one ends.
_TRAIL_BYTES = 8_000  # of Python's own, however small the board
_MOST_UNDOS = 32  # After more in a row, the board is rebuilt from the steps.
_WIDENING = 16  # Each search for a known step reads this many times as many as the last.
_ENTRY_BYTES = 400  # for an object or its notes


def _weight(delta: Delta) -> int:
    runs = sum(array.nbytes for patch in (delta.labels, delta.marked) for array in patch.runs)
    return runs + _ENTRY_BYTES * (1 + len(delta.objects) + len(delta.notes))


@dataclass(frozen=True)
class _Trail:
    """A step's name and board, with the way back to each earlier one, newest first."""

    name: str
    board: Board
    back: tuple[tuple[str, Delta, int], ...] = ()

    @property
    def nbytes(self) -> int:
        return _TRAIL_BYTES + self.board.nbytes + sum(weight for _, _, weight in self.back)

    @property
    def names(self) -> set[str]:
        return {self.name, *(name for name, _, _ in self.back)}

    def back_to(self, name: str) -> "_Trail":
        trail = self
        while trail.name != name:
            earlier, delta, _ = trail.back[0]
            trail = _Trail(earlier, delta.applied(trail.board), trail.back[1:])
        return trail

    def on_to(self, name: str, board: Board) -> "_Trail":
        delta = Delta.between(board, self.board)
        return _Trail(name, board, ((self.name, delta, _weight(delta)), *self.back)[:_MOST_UNDOS])


class Boards:
    """A step's name is its attempt's, so it is never another's. Keeping one changes no answer."""

    def __init__(self) -> None:
        self._trails: TTLCache[str, _Trail] = TTLCache(
            _CAPACITY, _KEPT_SECONDS, getsizeof=lambda trail: trail.nbytes
        )

    def keep(self, session: str, name: str, board: Board) -> None:
        if not (session and name):  # Format 1 names neither.
            return
        trail = self._trails.get(session)
        self._store(session, trail.on_to(name, board) if trail else _Trail(name, board))

    def after(self, session: str, top: bytes, read: Callable[[int], Sequence[bytes]]) -> Board:
        """The board after a step. `read` gives up to so many steps that end with it."""
        trail = self._trails.pop(session, None)
        known, count, steps = trail.names if trail else set(), 1, [StoredStep.FromString(top)]
        while not any(step.name in known or stands_alone(step) for step in steps):
            assert len(steps) == count, "a session's first step stands alone"
            count *= _WIDENING
            steps = [StoredStep.FromString(step) for step in read(count)]
        start = max(n for n, step in enumerate(steps) if step.name in known or stands_alone(step))
        first, *later = steps[start:]
        if trail and first.name in known:
            self._store(session, trail := trail.back_to(first.name))
            if not later:
                return trail.board
            board = trail.board
        else:
            board = read_step(first, None)
        for step in later:
            board = read_step(step, board)
        self.keep(session, steps[-1].name, board)
        return board

    def _store(self, session: str, trail: _Trail) -> None:
        with suppress(ValueError):  # It is larger than the cache.
            self._trails[session] = trail

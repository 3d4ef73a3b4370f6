"""The boards of sessions' last steps, so that an edit need not rebuild one from all its changes."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cachetools import LRUCache

from scribblecut.core.board import Board
from scribblecut.v1.stored_pb2 import StoredStep
from scribblecut.wire.steps import is_whole, read_step

_CAPACITY = 256 * 2**20  # bytes
_RECENT = 16  # steps of a session that are kept, and that are read first when one is not


class Boards:
    """A step's name is its attempt's, so it is never another's. Keeping one changes no answer."""

    def __init__(self) -> None:
        # A session's boards share nearly all their tiles, so the newest weighs for all.
        self._sessions: LRUCache[str, dict[str, Board]] = LRUCache(
            _CAPACITY, lambda kept: 2 * next(reversed(kept.values())).nbytes
        )

    def keep(self, session: str, name: str, board: Board) -> None:
        kept = [*self._sessions.get(session, {}).items(), (name, board)]
        with suppress(ValueError):  # It is larger than the cache.
            self._sessions[session] = dict(kept[-_RECENT:])

    def after(self, session: str, top: bytes, read: Callable[[int], Sequence[bytes]]) -> Board:
        """The board after a step. `read` gives up to so many steps that end with it; 0 is all."""
        kept = self._sessions.get(session, {})
        for count in (1, _RECENT, 0):
            steps = [StoredStep.FromString(step) for step in (read(count) if count != 1 else [top])]
            starts = [n for n, step in enumerate(steps) if step.name in kept or is_whole(step)]
            if starts:
                break
        first, *later = steps[starts[-1] :]
        board = kept.get(first.name) or read_step(first, None)
        for step in later:
            board = read_step(step, board)
        return board

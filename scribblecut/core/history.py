"""A session's history: its edits in order, what an undo takes back, and the step that each leaves.

The clients and the gateway number their edits here. Whoever holds the steps asks here how the
waiting edits change them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scribblecut.errors import InvalidParameterError

_LAST_NUMBER = 2**31 - 1  # The contract's numbers have 32 bits.


class Undo:
    """The edit that takes back the last addition that still stands."""


@dataclass(frozen=True)
class Change[Addition]:
    """What some edits come to.

    Attributes:
        undone: How many steps to take off the top.
        additions: What to solve after that, as one new step. With none, the top step is the answer.
        last_edit: The number of the last edit that this covers.
    """

    undone: int
    additions: list[Addition]
    last_edit: int


class History[Addition]:
    """An addition is `Prompts`, or its message. `waiting` has the unanswered edits, by number."""

    def __init__(self, last_number: int = 0) -> None:
        self.last_number = last_number
        self.waiting: dict[int, Addition | Undo] = {}

    def record(self, edit: Addition | Undo, number: int = 0) -> int:
        """Add an edit under the caller's number, or else the next, and return that number."""
        number = number or self.last_number + 1
        if not self.last_number < number <= _LAST_NUMBER:
            raise InvalidParameterError(
                f"an edit's number is {number}; give one above the last, {self.last_number}"
            )
        self.last_number, self.waiting[number] = number, edit
        return number

    def answered(self, last_edit: int) -> list[int]:
        """Stop waiting for the edits up to this number, and return their numbers."""
        # Another thread of a client may record or give up an edit meanwhile.
        numbers = [number for number in list(self.waiting) if number <= last_edit]
        return [number for number in numbers if self.waiting.pop(number, None) is not None]

    def count_undos(self, last_edit: int) -> int:
        """The most steps that `change` can look at."""
        return sum(isinstance(edit, Undo) for edit in self._up_to(last_edit))

    def change(self, last_edit: int, steps: Iterable[Sequence[Addition]]) -> Change[Addition]:
        """What the waiting edits up to this number come to.

        An undo takes back one addition, even if others were solved in the same step. So `steps`
        gives, from the top step down, those others, which must then be solved again.
        """
        undone, lower_steps = 0, iter(steps)
        additions: list[Addition] = []
        for edit in self._up_to(last_edit):
            if not isinstance(edit, Undo):
                additions.append(edit)
            elif additions:
                additions.pop()
            elif (others := next(lower_steps, None)) is not None:
                undone, additions = undone + 1, list(others)
        return Change(undone, additions, last_edit)

    def _up_to(self, last_edit: int) -> list[Addition | Undo]:
        return [edit for number, edit in self.waiting.items() if number <= last_edit]

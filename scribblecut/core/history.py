"""A session's history."""

from dataclasses import dataclass

from scribblecut.core.prompts import Box
from scribblecut.core.run_lengths import RunLengths


@dataclass(frozen=True, eq=False)
class Step:
    """All prompts so far and their labels, as runs so that a long history stays small.

    Attributes:
        marked: 0, or an id's place in `painted` plus one.
        background: The id that stood for everything but the objects, if one did.
    """

    marked: RunLengths
    painted: list[int]
    labels: RunLengths
    ids: tuple[int, ...]
    background: int | None
    box: Box | None
    box_label: int
    method: str

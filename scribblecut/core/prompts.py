"""All that a caller says about an image's labels, as one value.

A new kind of prompt is a field here, its message in `wire.prompts`, and its reader in
`formats.requests` if it may be a file. `segment`, sessions and the clients then take it by name.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from numpy.typing import NDArray

from scribblecut.core.shapes import (
    Box,
    Stroke,
    as_box,
    as_label_id,
    as_strokes,
    check_label_count,
    check_strokes,
    clip_box,
)
from scribblecut.errors import InvalidPromptError


@dataclass(frozen=True, eq=False)
class Prompts:
    """`scribblecut.segment` explains the fields. Making one checks all that needs no image.

    Attributes:
        scribbles: An encoded file, or H x W of uint8 or uint16.
    """

    scribbles: bytes | NDArray[Any] | None = field(default=None, repr=False)
    strokes: tuple[Stroke, ...] = ()
    box: Box | None = None
    box_label: int = 2
    background: int | None = None
    unmarked: int = 0

    def __post_init__(self) -> None:
        background = self.background
        vars(self).update(  # A frozen dataclass refuses plain assignment.
            strokes=as_strokes(self.strokes),
            box=None if self.box is None else as_box(self.box),
            box_label=as_label_id("box_label", self.box_label),
            background=None if background is None else as_label_id("background", background),
            unmarked=as_label_id("unmarked", self.unmarked),
        )
        if self.box is not None and self.background == self.box_label:
            raise InvalidPromptError(
                f"background and box_label are both {self.box_label}; give them different ids"
            )
        check_label_count(self.least_labels)

    @property
    def is_empty(self) -> bool:
        """Whether it points at no part of the image. Ids alone do not."""
        return self.scribbles is None and not self.strokes and self.box is None

    @property
    def least_labels(self) -> int:
        """How many labels will compete, not counting those that only decoding would show."""
        return max(2, len({stroke.label for stroke in self.strokes}))

    def check_within(self, width: int, height: int) -> None:
        """Refuse what cannot be drawn on an image of this size."""
        if self.box is not None:
            clip_box(self.box, width, height)
        check_strokes(self.strokes, width, height)


PROMPT_NAMES = frozenset(spec.name for spec in fields(Prompts))


def takes_prompts[F: Callable[..., Any]](*, but: str = "") -> Callable[[F], F]:
    """Have `help` and `inspect` list the prompts that a function takes in its `**` argument."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())
        listed = [
            inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=spec.default)
            for spec in fields(Prompts)
            if spec.name not in (*signature.parameters, but)
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own[:-1] + listed + own[-1:])
        return function

    return decorate

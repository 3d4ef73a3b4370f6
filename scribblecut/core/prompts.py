"""All that a caller says about an image's labels, as one value.

A new kind of prompt is a field here, its message in `wire.prompts`, and its reader in
`formats.requests` if it may be a file. `segment`, sessions and the clients then take it by name.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from numpy.typing import NDArray

from scribblecut.core.boxes import Box
from scribblecut.core.polygons import Ring, as_rings, check_polygons
from scribblecut.core.shapes import (
    Stroke,
    as_box,
    as_label_id,
    as_strokes,
    by_label,
    check_object_count,
    check_strokes,
    clip_box,
)
from scribblecut.errors import InvalidPromptError


@dataclass(frozen=True, eq=False)
class Prompts:
    """`scribblecut.segment` explains the fields. Making one checks all that needs no image.

    Attributes:
        scribbles, mask: An encoded file, or H x W of uint8 or uint16.
        remove: Labels that a session takes away first. `Session.remove` sets it.
    """

    scribbles: bytes | NDArray[Any] | None = field(default=None, repr=False)
    strokes: tuple[Stroke, ...] = ()
    box: Box | None = None
    box_label: int = 2
    background: int | None = None
    unmarked: int = 0
    boxes: Mapping[int, Box] | None = None
    mask: bytes | NDArray[Any] | None = field(default=None, repr=False)
    polygons: Mapping[int, Sequence[Ring]] | None = field(default=None, repr=False)
    keep: bool = False
    remove: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        background = self.background
        vars(self).update(  # A frozen dataclass refuses plain assignment.
            strokes=as_strokes(self.strokes),
            box=None if self.box is None else as_box(self.box),
            box_label=as_label_id("box_label", self.box_label),
            background=None if background is None else as_label_id("background", background),
            unmarked=as_label_id("unmarked", self.unmarked),
            boxes=by_label("boxes", self.boxes, as_box, "(x0, y0, x1, y1)"),
            polygons=by_label("polygons", self.polygons, as_rings, "[[(x, y), ...]]"),
            keep=bool(self.keep),
            remove=tuple(as_label_id("the label to remove", label) for label in self.remove),
        )
        if self.box is not None and self.box_label in (self.boxes or ()):
            raise InvalidPromptError(f"box and boxes both have label {self.box_label}; give one")
        if self.box is not None and self.background == self.box_label:
            raise InvalidPromptError(
                f"background and box_label are both {self.box_label}; give them different ids"
            )
        if self.keep and self.mask is None and not self.polygons:
            raise InvalidPromptError("keep is for a mask or polygons; give one")
        check_not_background(self.outlined, self.background)
        check_object_count(len(self.outlined))

    @property
    def all_boxes(self) -> dict[int, Box]:
        """`boxes`, with `box` among them."""
        return {**(self.boxes or {}), **({self.box_label: self.box} if self.box else {})}

    @property
    def outlined(self) -> set[int]:
        """The labels that have a box or polygons."""
        return {*self.all_boxes, *(self.polygons or ())}

    @property
    def stroked(self) -> set[int]:
        return {stroke.label for stroke in self.strokes}

    @property
    def needs_objects(self) -> bool:
        """Whether only a method that gives each object its own window can take it."""
        return self.mask is not None or bool(self.polygons) or len(self.all_boxes) > 1

    @property
    def is_empty(self) -> bool:
        """Whether it points at no part of the image. Ids alone do not."""
        shapes = self.strokes or self.outlined or self.remove
        return self.scribbles is None and self.mask is None and not shapes

    @property
    def least_labels(self) -> int:
        """How many labels will compete, not counting those that only decoding would show."""
        return max(2, len(self.stroked))

    def check_within(self, width: int, height: int) -> None:
        """Refuse what cannot be drawn on an image of this size."""
        for box in self.all_boxes.values():
            clip_box(box, width, height)
        check_strokes(self.strokes, width, height)
        check_polygons(self.polygons or {}, width, height)


def check_not_background(objects: Collection[int], background: int | None) -> None:
    if background in objects:
        raise InvalidPromptError(
            f"{background} is the background, and cannot be an object too; give the object "
            "another id, or name another background"
        )


PROMPT_NAMES = frozenset(spec.name for spec in fields(Prompts)) - {"remove"}


def takes_prompts[F: Callable[..., Any]](*, but: str = "") -> Callable[[F], F]:
    """Have `help` and `inspect` list the prompts that a function takes in its `**` argument."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())
        listed = [
            inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=spec.default)
            for spec in fields(Prompts)
            if spec.name in PROMPT_NAMES - {*signature.parameters, but}
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own[:-1] + listed + own[-1:])
        return function

    return decorate

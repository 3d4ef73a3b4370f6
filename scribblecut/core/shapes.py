"""Strokes, boxes and label ids: the parts of prompts, and what makes each valid.

Coordinates are pixels of the image as displayed: x to the right, y down, and the pixel in column
`c` spans `c <= x < c + 1`.
"""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from scribblecut.core import limits
from scribblecut.core.boxes import Box
from scribblecut.errors import InvalidPromptError, LimitExceededError

Point = tuple[float, float]

DEFAULT_DIAMETER = 9.0


@dataclass(frozen=True, init=False)
class Stroke:
    """A round brush drawn through some points. One point is a click.

    Attributes:
        label: The id that the pixels under the brush take.
        points: (x, y) pairs, joined by straight lines.
        diameter: The brush's width in pixels.
    """

    label: int
    points: tuple[Point, ...]
    diameter: float

    def __init__(
        self, label: int, points: Iterable[Iterable[float]], diameter: float = DEFAULT_DIAMETER
    ) -> None:
        if not (isinstance(diameter, Real) and 0 < diameter <= limits.MAX_DIAMETER):
            raise InvalidPromptError(
                f"a stroke's diameter is {reprlib.repr(diameter)}; give a number of pixels above 0 "
                f"and up to {limits.MAX_DIAMETER:,}"
            )
        object.__setattr__(self, "label", as_label_id("a stroke's label", label))
        object.__setattr__(self, "points", _as_points(points))
        object.__setattr__(self, "diameter", float(diameter))

    @property
    def radius(self) -> int:
        """How many pixels the brush reaches beyond the one under its centre."""
        return int(self.diameter // 2)


def as_label_id(field: str, value: Any) -> int:
    """Return a label id as a plain int."""
    if not (isinstance(value, Integral) and 0 <= int(value) <= limits.MAX_LABEL_ID):
        raise InvalidPromptError(
            f"{field} is {reprlib.repr(value)}; give an integer from 0 to {limits.MAX_LABEL_ID:,}"
        )
    return int(value)


def as_box(box: Any, field: str = "box") -> Box:
    """Return the smallest box of whole pixels that holds the given one."""
    try:
        x0, y0, x1, y1 = map(_as_coordinate, box)
    except (TypeError, ValueError):
        raise InvalidPromptError(
            f"{field} is {reprlib.repr(box)}; give four numbers (x0, y0, x1, y1), "
            f"each within ±{limits.MAX_COORDINATE:,}"
        ) from None
    if x0 >= x1 or y0 >= y1:
        raise InvalidPromptError(
            f"{field} ({x0:g}, {y0:g}, {x1:g}, {y1:g}) is empty; give two corners (x0, y0, x1, y1) "
            "with x0 < x1 and y0 < y1, not a width and a height"
        )
    return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)


def clip_box(box: Box, width: int, height: int) -> Box:
    """Return the part of a box that lies in the image, which must not be empty."""
    x0, y0, x1, y1 = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
    if x0 >= x1 or y0 >= y1:
        raise outside_error(f"box {box}", width, height)
    return x0, y0, x1, y1


def by_label[T](
    field: str, given: Any, read: Callable[[Any, str], T], example: str
) -> dict[int, T]:
    """Return a mapping from label ids, ascending, with each value read."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InvalidPromptError(
            f"{field} is {reprlib.repr(given)}; give a dict by label, such as {{2: {example}}}"
        )
    check_object_count(len(given))
    labels = sorted(as_label_id(f"a label of {field}", label) for label in given)
    return {label: read(given[label], f"{field}[{label}]") for label in labels}


def as_strokes(given: Any) -> tuple[Stroke, ...]:
    """Return one stroke, or any iterable of them, as a tuple."""
    strokes = tuple(given) if isinstance(given, Iterable) else (given,)
    for stroke in strokes:
        if not isinstance(stroke, Stroke):
            raise InvalidPromptError(
                f"strokes holds {reprlib.repr(stroke)}; give a list of "
                "scribblecut.Stroke(label, [(x, y), ...], diameter)"
            )
    return strokes


def check_strokes(strokes: Sequence[Stroke], width: int, height: int) -> None:
    """Refuse strokes that are too many to draw, and any that is nowhere near the image."""
    check_total("strokes", len(strokes), limits.MAX_STROKES)
    check_total("stroke points", sum(len(s.points) for s in strokes), limits.MAX_STROKE_POINTS)
    check_total("pixels swept by the brush", sum(map(_swept, strokes)), limits.MAX_BRUSH_AREA)
    for index, stroke in enumerate(strokes):
        xs, ys = zip(*stroke.points, strict=True)
        reach = stroke.radius
        if min(max(xs), max(ys)) < -reach or min(xs) >= width + reach or min(ys) >= height + reach:
            raise outside_error(f"strokes[{index}], from ({xs[0]:g}, {ys[0]:g}),", width, height)


def check_label_count(count: int) -> None:
    """Refuse more labels than can compete for every pixel."""
    if count > limits.MAX_LABELS:
        raise LimitExceededError(
            f"the prompts have {count:,} labels; the limit is {limits.MAX_LABELS}. Merge some, "
            "and check that the scribbles were not smoothed or resized. With background= named, "
            f"the methods auto and learned take {limits.MAX_OBJECTS:,} objects"
        )


def check_object_count(count: int) -> None:
    if count > limits.MAX_OBJECTS:
        raise LimitExceededError(
            f"the prompts have {count:,} objects; the limit is {limits.MAX_OBJECTS:,} in an image. "
            "Cut the image into parts"
        )


def _as_coordinate(value: Any) -> float:
    if not -limits.MAX_COORDINATE <= value <= limits.MAX_COORDINATE:
        raise ValueError
    return float(value)


def _as_points(given: Any) -> tuple[Point, ...]:
    try:
        points = tuple((_as_coordinate(x), _as_coordinate(y)) for x, y in given)
    except (TypeError, ValueError):
        points = ()
    if not points:
        raise InvalidPromptError(
            f"a stroke's points are {reprlib.repr(given)}; give one or more pairs, as in "
            f"[(x, y), ...], of numbers within ±{limits.MAX_COORDINATE:,}"
        )
    return points


def _swept(stroke: Stroke) -> int:
    length = sum(math.dist(a, b) for a, b in pairwise(stroke.points))
    brush = 2 * stroke.radius + 1
    return int((length + brush * len(stroke.points)) * brush)


def check_total(what: str, total: int, limit: int, instead: str = "scribble map") -> None:
    if total > limit:
        raise LimitExceededError(
            f"the request has {total:,} {what}; the limit is {limit:,}. "
            f"Draw them into a {instead} instead"
        )


def outside_error(what: str, width: int, height: int) -> InvalidPromptError:
    return InvalidPromptError(
        f"{what} lies outside the {width} x {height} image; give pixels, x across before y down"
    )

"""Clicks and boxes from annotation tools."""

from collections.abc import Sequence

from scribblecut.core import limits
from scribblecut.core.boxes import Box
from scribblecut.core.shapes import DEFAULT_DIAMETER, Point, Stroke, check_total

MOST_BOXES = 64


def holds(box: Box, point: Point) -> bool:
    return box[0] <= point[0] < box[2] and box[1] <= point[1] < box[3]


def _onto_edge(value: float, side: int) -> float:
    return min(max(value, 0), side - 0.5) if -1 <= value <= side + 1 else value


def click_strokes(clicks: Sequence[tuple[int, Point]], size: tuple[int, int]) -> list[Stroke]:
    """Each label and point as a usual click. The clicked pixel keeps its label, whatever is near.

    A tool may report a click on the image's edge as up to a pixel past it.
    """
    check_total("clicks", len(clicks), limits.MAX_STROKES // 2)
    inside = [(label, list(map(_onto_edge, point, size))) for label, point in clicks]
    return [Stroke(label, [p], width) for width in (DEFAULT_DIAMETER, 1) for label, p in inside]

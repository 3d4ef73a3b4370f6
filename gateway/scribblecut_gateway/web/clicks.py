"""Clicks from annotation tools, as strokes."""

import math
from collections.abc import Sequence

from scribblecut import limits
from scribblecut.prompts import DEFAULT_DIAMETER, Point, Stroke, check_total


def click_strokes(clicks: Sequence[tuple[int, Point]], size: tuple[int, int]) -> list[Stroke]:
    """Each label and point as a usual click. The clicked pixel keeps its label, whatever is near.

    A tool reports a click on the image's right or bottom edge as one pixel past it.
    """
    check_total("clicks", len(clicks), limits.MAX_STROKES // 2)
    inside = [
        (label, [math.nextafter(v, 0) if v == side else v for v, side in zip(p, size, strict=True)])
        for label, p in clicks
    ]
    return [Stroke(label, [p], width) for width in (DEFAULT_DIAMETER, 1) for label, p in inside]

"""Every kind of prompt as the engine's marks, and its label numbers as the caller's ids."""

from collections.abc import Sequence

import cv2
import numpy as np

from scribblecut.engine.marks import Marks
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.scribbles import read_scribbles
from scribblecut.formats.tables import look_up, values_in
from scribblecut.prompts import Stroke, check_label_count, clip_box
from scribblecut.request import Request


def rasterise(request: Request, width: int, height: int) -> tuple[Marks, tuple[int, ...]]:
    """Return a checked request's marks, and the id of each label number, ascending."""
    pixels, painted = _paint(request, width, height)
    # A stroke may have been covered by later ones.
    marked = [painted[n - 1] for n in values_in(pixels) if n] if request.strokes else painted
    if request.box is not None:
        subject = request.box_label
    elif len(marked) == 1:
        subject = marked[0]
    elif marked:
        return Marks(_renumber(pixels, painted, marked), len(marked)), tuple(marked)
    else:
        raise InvalidPromptError(
            "the prompts mark no pixel of the image; draw at least one stroke or give a box"
        )

    background = request.background
    if background is None:
        background = 0 if subject == 1 else 1
    if background == subject:
        # Only background is marked, so it takes every pixel. The engine wants a second label.
        return Marks(np.ones_like(pixels), 2, background=1), (background,)
    ids = sorted({*marked, subject, background})
    check_label_count(len(ids))
    marks = Marks(
        _renumber(pixels, painted, ids),
        len(ids),
        box=None if request.box is None else clip_box(request.box, width, height),
        box_label=None if request.box is None else ids.index(subject),
        background=ids.index(background),
    )
    return marks, tuple(ids)


def restore_ids(numbers: Pixels, ids: Sequence[int]) -> Pixels:
    """Turn label numbers into ids: uint8, or uint16 if an id needs it."""
    table = np.zeros(256, np.min_scalar_type(max(ids)))
    table[: len(ids)] = ids
    return look_up(table, numbers)


def _paint(request: Request, width: int, height: int) -> tuple[Pixels, list[int]]:
    """Paint the map and then the strokes, each label as its place in the returned ids plus one."""
    in_map: list[int] = []
    if request.scribbles is not None:
        scribbles, unmarked = read_scribbles(request.scribbles, request.unmarked)
        in_map = [value for value in values_in(scribbles) if value != unmarked]
    ids = sorted({*in_map, *(stroke.label for stroke in request.strokes)})
    check_label_count(len(ids))
    if in_map:
        table = np.zeros(256**scribbles.itemsize, np.uint8)
        table[in_map] = np.searchsorted(ids, in_map) + 1
        pixels = look_up(table, scribbles)
    else:
        pixels = np.zeros((height, width), np.uint8)
    for stroke in request.strokes:
        _draw(pixels, stroke, ids.index(stroke.label) + 1)
    return pixels, ids


def _draw(pixels: Pixels, stroke: Stroke, value: int) -> None:
    # The first point is doubled so that a click is a line too.
    points = np.floor([stroke.points[0], *stroke.points]).astype(np.int32)
    # OpenCV paints an even thickness t exactly t + 1 pixels wide.
    cv2.polylines(pixels, [points], False, (value,), max(1, 2 * stroke.radius))


def _renumber(pixels: Pixels, old: list[int], new: list[int]) -> Pixels:
    if old == new:
        return pixels
    table = np.zeros(256, np.uint8)
    table[1 : len(old) + 1] = [new.index(id_) + 1 if id_ in new else 0 for id_ in old]
    return look_up(table, pixels)

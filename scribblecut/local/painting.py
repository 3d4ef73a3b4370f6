"""Every kind of prompt as the engine's marks, and its label numbers as the caller's ids."""

from collections.abc import Sequence

import cv2
import numpy as np

from scribblecut.core.prompts import Prompts
from scribblecut.core.shapes import Stroke, check_label_count, clip_box
from scribblecut.engine.marks import Marks
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.look_up import look_up, values_in
from scribblecut.formats.scribbles import read_scribbles

Painting = tuple[Pixels, list[int]]  # a map that holds 0, or an id's place in the list plus one


def rasterise(prompts: Prompts, width: int, height: int) -> tuple[Marks, tuple[int, ...]]:
    """Return the marks of checked prompts, and the id of each label number, ascending."""
    return assign_roles(prompts, *without_covered(*paint(prompts, width, height)))


def paint_over(under: Painting, over: Painting) -> Painting:
    ids = sorted({*under[1], *over[1]})
    check_label_count(len(ids))
    top = _renumber(*over, ids)
    return cv2.copyTo(top, top, _renumber(*under, ids).copy()), ids


def without_covered(pixels: Pixels, painted: list[int]) -> Painting:
    """Drop the ids that mark no pixel, as when later strokes have covered theirs."""
    marked = [painted[n - 1] for n in values_in(pixels) if n]
    return _renumber(pixels, painted, marked), marked


def assign_roles(
    prompts: Prompts, pixels: Pixels, marked: list[int]
) -> tuple[Marks, tuple[int, ...]]:
    """Decide which labels compete, and which of them is the background or a box's object."""
    height, width = pixels.shape
    objects = [id_ for id_ in marked if id_ != prompts.background]
    if prompts.box is not None:
        subject = prompts.box_label
    elif len(marked) == 1 or (marked and prompts.background is not None):
        subject = (objects or marked)[0]
    elif marked:
        return Marks(pixels, len(marked)), tuple(marked)
    else:
        raise InvalidPromptError(
            "the prompts mark no pixel of the image; draw at least one stroke or give a box"
        )

    background = prompts.background
    if background is None:
        background = 0 if subject == 1 else 1
    if background == subject:
        # Only background is marked, so it takes every pixel. The engine wants a second label.
        return Marks(np.ones_like(pixels), 2, background=1), (background,)
    ids = sorted({*marked, subject, background})
    check_label_count(len(ids))
    marks = Marks(
        _renumber(pixels, marked, ids),
        len(ids),
        box=None if prompts.box is None else clip_box(prompts.box, width, height),
        box_label=None if prompts.box is None else ids.index(subject),
        background=ids.index(background),
    )
    return marks, tuple(ids)


def restore_ids(numbers: Pixels, ids: Sequence[int]) -> Pixels:
    """Turn label numbers into ids: uint8, or uint16 if an id needs it."""
    table = np.zeros(256, np.min_scalar_type(max(ids)))
    table[: len(ids)] = ids
    return look_up(table, numbers)


def paint(prompts: Prompts, width: int, height: int) -> Painting:
    """Paint the map and then the strokes."""
    in_map: list[int] = []
    if prompts.scribbles is not None:
        scribbles, unmarked = read_scribbles(prompts.scribbles, prompts.unmarked)
        in_map = [value for value in values_in(scribbles) if value != unmarked]
    ids = sorted({*in_map, *(stroke.label for stroke in prompts.strokes)})
    check_label_count(len(ids))
    if in_map:
        table = np.zeros(256**scribbles.itemsize, np.uint8)
        table[in_map] = np.searchsorted(ids, in_map) + 1
        pixels = look_up(table, scribbles)
    else:
        pixels = np.zeros((height, width), np.uint8)
    for stroke in prompts.strokes:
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

"""A first opinion of an object: from its box, its marks or a rough mask."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from scribblecut.core.boxes import Box, contains, grown, overlap, shape_of, slices, union
from scribblecut.core.limits import MAX_OBJECTS
from scribblecut.engine.evidence.auto.looks import Looker, around, side_for
from scribblecut.engine.evidence.auto.opinion import (
    Mask,
    Opinion,
    island_boxes,
    islands_on,
    widened,
)
from scribblecut.engine.evidence.auto.planes import SIDES

_MOST_LOOKS = 4  # in a row, at one thing
_CLOSER = 0.75  # of a window's side: a smaller one is worth another look
_ROOM = 8  # times the last object's side: how wide the first look for the next is
_LEAST_ROOM = 200  # pixels
_LEAST_FOUND = 0.01  # of a box
_GUESS = 0.1  # the trust in one
_CLEAR = (1.3, 2.5)  # the edges on an outline over those elsewhere, for no trust and for full
_JUDGED = 48  # cells a side, on which edges are compared
_FAINTEST = 0.006  # of the image's range: a fainter step is no edge
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_WIDE_SIDE = 128  # of the square of a first look. A larger one finds no more.
_BLURRED = 900  # pixels a side: a first look at more would not see a small thing
_PROBE = 8  # times narrower, a look for such a thing
_SURE = 0.9
_LARGE = (0, 0, 2**31, 2**31)


def _side(box: Box) -> float:
    return float(np.prod(shape_of(box)) ** 0.5)


def reaches_rim(cells: Mask, window: Box, image: Box) -> bool:
    """Whether the window cuts something off. The image's own border does not."""
    rims = cells[:, 0], cells[0], cells[:, -1], cells[-1]
    return any(rim.any() and a != b for rim, a, b in zip(rims, window, image, strict=True))


def parts_of(opinion: Opinion, cells: Mask) -> list[Box]:
    """Boxes around the cells, one for each group that lies apart, the largest first."""
    owners, groups = np.zeros(cells.shape, np.uint16), list[Box]()
    for part in sorted(island_boxes(cells), key=_side, reverse=True):
        owner = int(owners[part[1], part[0]])
        if owner and owner == owners[part[3] - 1, part[2] - 1]:
            groups[owner - 1] = union(groups[owner - 1], part)
        elif len(groups) < MAX_OBJECTS:
            groups.append(part)
            near = owners[slices(overlap(grown(part, 2 + int(_side(part) / 8)), _LARGE))]
            near[near == 0] = len(groups)
    return [opinion.pixels_of(group) for group in groups]


def judged(looker: Looker, seen: Opinion) -> Opinion:
    """With less trust if its outline is on no edge. The network finds something anywhere."""
    pixels = looker.pixels.read(seen.window, _JUDGED, _JUDGED)
    edges = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _CROSS).mean(2)
    inside = (seen.on(seen.window, edges.shape) > 0).view(np.uint8)
    outline = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, _CROSS) > 0
    if outline.all() or not outline.any():
        return replace(seen, trust=_GUESS)
    rest = edges[~outline]
    usual = max(np.partition(rest, third := len(rest) // 3)[third], _FAINTEST)
    trust = np.interp(edges[outline].mean() / usual, _CLEAR, (_GUESS, 1))
    return replace(seen, trust=min(seen.trust, float(trust)))


def from_box(looker: Looker, label: int, box: Box) -> Opinion:
    """Where nothing is found, the likeliest part near the middle is a guess."""
    seen = replace(looker.look(label, around(box, looker.whole, 1.25), box=box), limit=box)
    within = seen.on(box, np.minimum(shape_of(box), len(seen.logits)).tolist())
    if (within > 0).mean() > _LEAST_FOUND:
        return seen
    y, x = (np.linspace(-1, 1, count, dtype=np.float32) for count in within.shape)
    within -= 2 * (y[:, None] ** 2 + x**2)
    return Opinion(label, box, within - np.quantile(within, 0.6) + np.float32(0.1), box, _GUESS)


def on_marks(looker: Looker, seen: Opinion) -> tuple[Opinion, Mask]:
    """Only the things that the label's marks are on."""
    own = looker.marks_in(seen.window, seen.label, seen.logits.shape)[0]
    found = islands_on(seen.logits > 0, own)
    return seen.only(widened(found, 3)), found


def _first_window(looker: Looker, marks: Box) -> Box:
    """The whole image, unless the object before was so small that this one may be too."""
    objects = looker.draft.objects
    if not objects:
        return looker.whole
    room = max(_ROOM * _side(objects[max(objects)].box), _LEAST_ROOM)
    return around(grown(marks, int(room / 2)), looker.whole, 1)


def _small_thing(looker: Looker, label: int, marks: Box, room: int) -> Opinion | None:
    """What a click is on, if that is clearly a thing by itself, and lies well within the room."""
    if max(shape_of(marks)) > room / 4:
        return None
    window = around(grown(marks, room // 2), looker.whole, 1)
    seen, found = on_marks(looker, looker.look(label, window, min(SIDES)))
    part = seen.box_of(found)
    if reaches_rim(found, window, looker.whole) or _side(part) > room / 2:
        return None
    seen = _closer(looker, seen, part)
    return seen if judged(looker, seen).certainty > _SURE else None


def from_marks(looker: Looker, label: int, marks: Box) -> Iterator[Opinion]:
    """Look wide, and wider while the window cuts the object; then closer at each of its parts."""
    side = int(_side(window := _first_window(looker, marks)))
    if side > _BLURRED and (small := _small_thing(looker, label, marks, side // _PROBE)):
        yield small
        return
    seen, found = on_marks(looker, looker.look(label, window, min(_WIDE_SIDE, side_for(window))))
    while reaches_rim(found, seen.window, looker.whole):
        seen, found = on_marks(looker, looker.look(label, around(seen.window, looker.whole, 3)))
    for part in parts_of(seen, found):
        yield _closer(looker, seen, part)


def _closer(looker: Looker, seen: Opinion, part: Box) -> Opinion:
    """Look again, until the window fits the part that the marks are on."""
    for _ in range(_MOST_LOOKS - 1):
        window = around(part, looker.whole)
        if _side(window) > _CLOSER * _side(seen.window) and contains(grown(seen.window, -1), part):
            break
        if window == seen.window:
            break
        seen, found = on_marks(looker, looker.look(seen.label, window))
        part = seen.box_of(found)
        if not reaches_rim(found, window, looker.whole) and _side(part) > 0.35 * _side(window):
            break
    return seen

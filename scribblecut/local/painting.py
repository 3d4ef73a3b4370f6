"""Every kind of prompt as pixels, and which label is the background."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, count

import cv2
import numpy as np

from scribblecut.core.boxes import NOWHERE, Box, grown, overlap, shape_of, slices, union
from scribblecut.core.limits import MAX_MASK_AREA
from scribblecut.core.look_up import look_up, values_in
from scribblecut.core.objects import measure
from scribblecut.core.polygons import box_around
from scribblecut.core.prompts import Prompts, check_not_background
from scribblecut.core.shapes import Stroke, check_label_count, check_object_count, clip_box
from scribblecut.engine.addition import Addition, Region
from scribblecut.engine.draft import Draft
from scribblecut.engine.marks import marked_in
from scribblecut.errors import InvalidPromptError, LimitExceededError
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.given_masks import fill_rings, read_mask
from scribblecut.formats.scribbles import read_scribbles


def paint(prompts: Prompts, named: int | None, corrects: bool, draft: Draft) -> Addition:
    """What checked prompts add to a draft. `named` is the background, if the caller named one."""
    image, background = draft.labels.box, named if draft.is_new else draft.background
    box, marks = _marks(prompts, image)
    marked = marked_in(marks, box)
    masks, lowest = _masks(prompts, image, named, draft)
    boxes = {label: clip_box(given, *image[2:]) for label, given in prompts.all_boxes.items()}
    objects = {*boxes, *masks}
    if draft.is_new and not (marked or objects or prompts.mask is not None or prompts.remove):
        raise InvalidPromptError(
            "the prompts mark no pixel of the image; draw at least one stroke or give a box"
        )
    if background is None and (draft.is_new or (boxes and not corrects)):
        background = _implied_background(objects, marked) if lowest is None else lowest
    check_not_background(objects, background)
    _check_removal(prompts.remove, draft)
    covered = _painted_over(draft, Region(box, marks != 0)) - objects - marked.keys()
    removed = tuple(sorted({*prompts.remove, *covered}))

    new = {label for label in chain(objects, marked) if label not in draft.objects} - {background}
    check_count = check_label_count if background is None else check_object_count
    check_count(len(draft.objects) + len(new) - len(removed))
    return Addition(box, marks, marked, boxes, masks, prompts.keep, removed, background)


def again(draft: Draft) -> Addition:
    """Take away the labels that came from marks or a box, and return those prompts."""
    marks = draft.marks.read()
    marked = marked_in(marks)
    boxes = {label: notes.box for label, notes in draft.notes.items() if notes.box}
    if draft.background is not None:
        for label in draft.notes:
            box = draft.box_of(label)
            draft.paint(box, draft.labels.read(box) == label, draft.background)
    elif marked.keys() == draft.objects.keys() and not boxes:
        draft.objects, draft.is_blank = {}, True
    return Addition(draft.marks.box, marks, marked, boxes, background=draft.background)


def _implied_background(objects: Collection[int], marked: Collection[int]) -> int | None:
    """Several marked labels, and nothing else, share the image among themselves."""
    if not objects and len(marked) > 1:
        return None
    return next(id_ for id_ in chain((1, 0), count(2)) if id_ not in (objects or marked))


def _painted_over(draft: Draft, new: Region) -> set[int]:
    """The objects that are still a guess from their marks, and have none that is not covered."""
    under = np.unique(draft.marks.read(new.box)[new.mask]).tolist() if draft.notes else []
    covered = set()
    for label in (value - 1 for value in under):
        if label in draft.notes and draft.notes[label].redraws:
            box = draft.box_of(label)
            if new.on(box)[draft.marks.read(box) == label + 1].all():
                covered.add(label)
    return covered


def _check_removal(labels: Sequence[int], draft: Draft) -> None:
    for label in labels:
        if label not in draft.objects:
            cause = "the background" if label == draft.background else "no object of this session"
            raise InvalidPromptError(f"cannot remove {label}: it is {cause}")
    if labels and draft.background is None and draft.objects.keys() <= set(labels):
        raise InvalidPromptError(
            f"cannot remove {labels[0]}: with no background, its pixels would have no label"
        )


def _masks(
    prompts: Prompts, image: Box, named: int | None, draft: Draft
) -> tuple[dict[int, Region], int | None]:
    """Each object's mask, and the id that stands for no object in `mask`, if it is not `named`."""
    masks, lowest = {}, None
    if prompts.mask is not None:
        found = measure(ids := read_mask(prompts.mask))
        if named is None and min(found) not in draft.objects:
            lowest = min(found)
        nothing = lowest if lowest is not None else draft.background if named is None else named
        if len(found) == 2 and nothing and 0 in found and 0 not in draft.objects:
            if nothing == 1 and 1 in found:
                raise InvalidPromptError(
                    "mask has the ids 0 and 1, and 1 is the background, so its zeros would be the "
                    "object; give the object another id, as with mask * 2"
                )
            nothing = nothing if nothing in found else 0  # It is one object on black.
        boxes = {label: summary.box for label, summary in found.items() if label != nothing}
        check_object_count(len(boxes))
        _check_spread("mask", boxes.values())
        masks = {label: Region(box, ids[slices(box)] == label) for label, box in boxes.items()}
    polygons = prompts.polygons or {}
    _check_spread("polygons", (overlap(box_around(rings), image) for rings in polygons.values()))
    for label, rings in polygons.items():
        region = Region(*fill_rings(rings, image))
        if not region.mask.any():
            raise InvalidPromptError(
                f"polygons[{label}] holds no pixel; give rings of (x, y) around some of the image"
            )
        if earlier := masks.get(label):
            box = union(earlier.box, region.box)
            region = Region(box, earlier.on(box) | region.on(box))
        masks[label] = region
    return masks, lowest


def _check_spread(field: str, boxes: Iterable[Box]) -> None:
    """Each object's mask is an array of its box."""
    if (area := sum(math.prod(shape_of(box)) for box in boxes)) > MAX_MASK_AREA:
        raise LimitExceededError(
            f"{field}: the boxes around its objects have {area:,} pixels in all; the limit is "
            f"{MAX_MASK_AREA:,}. Give things that lie far apart their own ids, or fewer at a time"
        )


def _marks(prompts: Prompts, image: Box) -> tuple[Box, Pixels]:
    """The scribbles and then the strokes, as 0 or an id plus one, within a box that holds them."""
    box, highest = NOWHERE, max(prompts.stroked, default=0)
    paths = [np.floor([s.points[0], *s.points]).astype(np.int32) for s in prompts.strokes]
    if prompts.scribbles is None:
        for stroke, path in zip(prompts.strokes, paths, strict=True):
            (x0, y0), (x1, y1) = path.min(0).tolist(), path.max(0).tolist()
            box = union(box, overlap(grown((x0, y0, x1 + 1, y1 + 1), stroke.radius + 1), image))
        marks = np.zeros(shape_of(box), _type_for(highest))
    else:
        scribbles, unmarked = read_scribbles(prompts.scribbles, prompts.unmarked)
        ids = [value for value in values_in(scribbles) if value != unmarked]
        table = np.zeros(256**scribbles.itemsize, _type_for(max([highest, *ids])))
        table[ids] = np.add(ids, 1)
        box, marks = image, look_up(table, scribbles)
    for stroke, path in zip(prompts.strokes, paths, strict=True) if marks.size else ():
        _draw(marks, stroke, path - np.array(box[:2], np.int32))
    return box, marks


def _type_for(highest: int) -> np.dtype[np.integer]:
    """One that OpenCV can draw on."""
    return np.dtype(np.int32 if highest >= 65_535 else np.min_scalar_type(highest + 1))


def _draw(marks: Pixels, stroke: Stroke, path: Pixels) -> None:
    """The path's first point is doubled, so that a click is a line too."""
    # OpenCV paints an even thickness t exactly t + 1 pixels wide.
    cv2.polylines(marks, [path], False, (stroke.label + 1,), max(1, 2 * stroke.radius))

"""An opinion of an object from a rough mask of it."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from scribblecut.core.boxes import shape_of, slices
from scribblecut.engine.addition import Region
from scribblecut.engine.evidence.auto.finding import judged, parts_of
from scribblecut.engine.evidence.auto.looks import Looker, around
from scribblecut.engine.evidence.auto.opinion import Opinion, island_boxes

_GIVEN = np.float32(4)  # log odds
_SHORTEST = 6  # times the thinnest that the network sees: a shorter limb may be a mask's own flaw


def _limbs(rough: Opinion, cell: float) -> Iterator[Opinion]:
    """The long parts of a mask that are too thin for the network's cells. They stay as they are."""
    if (width := int(cell) | 1) < 5:
        return
    mask = (rough.logits > 0).view(np.uint8)
    thin = cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8)) > 0
    for box in island_boxes(thin):
        if max(shape_of(box)) > _SHORTEST * width:
            logits = np.where(thin[slices(box)], _GIVEN, -_GIVEN)
            yield Opinion(rough.label, rough.pixels_of(box), logits)


def from_mask(looker: Looker, label: int, region: Region) -> Iterator[Opinion]:
    """Each part of a rough mask, with its outline moved to the object's."""
    rough = Opinion(label, region.box, np.where(region.mask, _GIVEN, -_GIVEN))
    left = region.mask.copy()
    for part in parts_of(rough, region.mask):
        alone = Opinion(label, part, rough.logits[slices(part, region.box)])
        left[slices(part, region.box)] = False
        seen = looker.look(label, around(part, looker.whole), rough=alone)
        yield judged(looker, _sharpened(looker, seen))
        yield from _limbs(alone, seen.cell)
    if left.any():  # Specks past the limit of windows stay as they are.
        yield rough.only(left)


def _sharpened(looker: Looker, seen: Opinion) -> Opinion:
    """A second look at the outline, in four overlapping quarters where that shows more."""
    if seen.cell < 1.2:
        return looker.look(seen.label, seen.window, rough=seen)
    side, (x0, y0, x1, y1) = len(seen.logits), seen.window
    shape = (side * 7 // 4,) * 2
    total, weights = 0.01 * seen.on(seen.window, shape), np.full(shape, 0.01, np.float32)
    width, height = (x1 - x0) * 4 // 7, (y1 - y0) * 4 // 7
    ramp = np.minimum(np.arange(1, side + 1), np.arange(side, 0, -1)).clip(0, side // 4)
    for x in (x0, x1 - width):
        for y in (y0, y1 - height):
            quarter = x, y, x + max(width, 1), y + max(height, 1)
            if (inside := seen.on(quarter, (side, side)) > 0).any() and not inside.all():
                weight = Opinion(0, quarter, np.outer(ramp, ramp).astype(np.float32))
                closer = looker.look(seen.label, quarter, rough=seen)
                weights += (share := weight.on(seen.window, shape, 0))
                total += share * closer.on(seen.window, shape)
    return replace(seen, logits=total / weights)

"""Takes small parts and holes out of masks."""

from dataclasses import replace

import cv2
import numpy as np

from scribblecut.core.boxes import box_of, grown, overlap, slices
from scribblecut.core.objects import measure
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.labelled import Labelled
from scribblecut.formats.mask_formats import Format


def _small(mask: Pixels, area: float) -> Pixels:
    """The pixels of the parts that have less than this area."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return np.asarray((stats[:, cv2.CC_STAT_AREA] < area).take(np.asarray(parts, np.int32)) & mask)


def _cleaned_mask(mask: Pixels, area: float) -> Pixels:
    # A rim joins up what lies outside, so that only true holes are filled.
    mask = np.pad(mask & ~_small(mask, area), 1)
    holes = ~mask
    cv2.floodFill(holes.view(np.uint8), None, (0, 0), (0,))
    return np.asarray((mask | _small(holes, area))[1:-1, 1:-1])


def _cleaned_labels(labels: Pixels, area: float, background: int | None) -> Pixels:
    """Each small part of any label goes to the nearest label that stays."""
    small = np.zeros(labels.shape, np.bool_)
    for label, found in measure(labels).items():
        small[slices(found.box)] |= _small(labels[slices(found.box)] == label, area)
    if small.all():
        return labels if background is None else np.full_like(labels, background)
    cleaned = labels.copy()
    if small.any():
        height, width = labels.shape
        window = slices(overlap(grown(box_of(small), 1), (0, 0, width, height)))
        _, nearest = cv2.distanceTransformWithLabels(
            small[window].view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        cleaned[window] = labels[window][~small[window]][np.asarray(nearest, np.int32) - 1]
    return cleaned


def without_specks(labelled: Labelled, format: Format) -> Labelled:
    area, objects = labelled.detail.min_area, labelled.objects
    if objects is not None and format.lists_objects:
        return replace(
            labelled, objects=[replace(o, mask=_cleaned_mask(o.mask, area)) for o in objects]
        )
    return replace(labelled, labels=_cleaned_labels(labelled.labels, area, labelled.background))

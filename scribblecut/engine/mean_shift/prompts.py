"""Carries the strokes and the box from pixels to regions, and the regions' labels back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.kernels.language import Array
from scribblecut.engine.marks import Marks
from scribblecut.engine.mean_shift.graph import Graph, Indices
from scribblecut.engine.mean_shift.regions import Regions
from scribblecut.engine.mean_shift.split import split_regions
from scribblecut.engine.terms.seeds import Seeds, place_seeds

Labels = NDArray[np.uint8]  # For each region: 0, or a label's number plus one.

_CONTESTED = 255
_SLACK = 3  # in units: the edge runs this far outside the box, clear of an object that fills it
_FEW_REGIONS = 4  # Marks in no more of them than this show too little of a box's object.
_IN_CORE = 0.5  # of a region: this much in the box's core makes it a sample of the object
_UNLIKE = 0.5  # of the core's mean distance to the background's colours: a sample's least


@dataclass(frozen=True, eq=False)
class MarkedRegions:
    """Regions, none of which holds marks of two labels, and what the prompts say of them.

    Attributes:
        ids: The region of each pixel in the seeds' window.
        labels: The label that the prompts give each region, if any.
        samples: The regions whose colours stand for their labels.
        drawn: The labels that have strokes.
    """

    marks: Marks
    seeds: Seeds
    ids: Indices
    graph: Graph
    labels: Labels
    samples: NDArray[np.bool_]
    drawn: Labels

    def sample(self, regions: NDArray[np.integer], label: int) -> None:
        """Treat these regions as marked with a label's number."""
        self.labels[regions], self.samples[regions] = label + 1, True

    def paint(self, labels: Labels) -> NDArray[np.uint8]:
        """The whole image's label numbers, given every region's label."""
        painted = np.full(self.marks.pixels.shape, self.marks.background or 0, np.uint8)
        painted[self.seeds.window] = _paint(self.ids, labels, self.seeds.fixed)
        return painted


@jit
def _paint(ids: Array, labels: Array, fixed: Array) -> Array:
    painted = np.empty(ids.shape, np.uint8)
    for y in range(ids.shape[0]):
        for x in range(ids.shape[1]):
            painted[y, x] = labels[np.uint32(ids[y, x])]
        for x in range(ids.shape[1]):
            mark, label = fixed[y, x], painted[y, x]
            painted[y, x] = (mark if mark else label) - 1
    return painted


@jit
def _present(ids: Array, x0: int, y0: int, x1: int, y1: int, count: int) -> Array:
    present = np.zeros(count, np.bool_)
    for y in range(y0, y1):
        for x in range(x0, x1):
            present[np.uint32(ids[y, np.uint32(x)])] = True
    return present


@jit
def _tally(ids: Array, pixels: Array, count: int) -> tuple[Array, Array]:
    """The value that each region's marked pixels have, or `_CONTESTED`, and their number."""
    values, areas = np.zeros(count, np.uint8), np.zeros(count, np.int32)
    for y in range(ids.shape[0]):
        in_row = np.uint8(0)
        for x in range(ids.shape[1]):  # This loop is vectorised, and most rows end with it.
            in_row |= pixels[y, x]
        if not in_row:
            continue
        for x in range(ids.shape[1]):
            region, value = ids[y, x], pixels[y, x]
            if value:
                values[region] = _CONTESTED if values[region] and values[region] != value else value
                areas[region] += 1
    return values, areas


def _overlap(ids: Indices, mask: NDArray[np.bool_], count: int) -> NDArray[np.int32]:
    """How many of each region's pixels lie in the mask."""
    areas: NDArray[np.int32] = _tally(ids, mask.view(np.uint8), count)[1]
    return areas


def _apply_box(marked: MarkedRegions, box: tuple[int, int, int, int], background: int) -> None:
    """Unmarked regions on the box's edge are samples of the background, and those beyond are it."""
    ids, labels, (height, width) = marked.ids, marked.labels, marked.ids.shape
    top, left = (side.start for side in marked.seeds.window)
    x0, y0, x1, y1 = np.subtract(box, (left, top, left, top)).tolist()
    slack = round(_SLACK * marked.seeds.unit)
    within = ids[max(y0 - 1 - slack, 0) : y1 + 1 + slack, max(x0 - 1 - slack, 0) : x1 + 1 + slack]
    # Where the box meets the image's border, the object may well do so too.
    sides = within[0], within[-1], within[:, 0], within[:, -1]
    for side, is_outside in zip(sides, (y0 > 0, y1 < height, x0 > 0, x1 < width), strict=True):
        if is_outside:
            marked.sample(side[labels[side] == 0], background)
    labels[(labels == 0) & ~_present(ids, x0, y0, x1, y1, len(labels))] = background + 1


def _likely_object(
    marked: MarkedRegions, core: NDArray[np.int32], background: int
) -> NDArray[np.intp]:
    """The regions that lie mostly in the box's core, less those most like the background."""
    shares, colours = core / marked.graph.areas, marked.graph.colours
    regions = np.flatnonzero(shares >= min(_IN_CORE, shares.max()))
    known = colours[marked.samples & (marked.labels == background + 1)]
    if not len(known):
        return regions
    distances = cKDTree(known).query(colours[regions])[0]
    unlike = distances >= _UNLIKE * np.average(distances, weights=core[regions])
    return regions[np.flatnonzero(unlike)]


def _apply_guesses(marked: MarkedRegions, background: int) -> None:
    """Sample the image's border, and the box's core, where `place_seeds` finds too few marks."""
    ids, labels, seeds, box_label = marked.ids, marked.labels, marked.seeds, marked.marks.box_label
    guessed = seeds.samples != seeds.fixed
    if not guessed.any():
        return
    if (border := guessed & (seeds.samples == background + 1)).any():
        on_border = _overlap(ids, border, len(labels)) > 0
        marked.sample(np.flatnonzero(on_border & (labels == 0)), background)
    if box_label is not None and np.count_nonzero(labels == box_label + 1) <= _FEW_REGIONS:
        core = _overlap(ids, guessed & ~border, len(labels)) * (labels == 0)
        if core.any():
            marked.sample(_likely_object(marked, core, background), box_label)


def mark_regions(regions: Regions, marks: Marks) -> MarkedRegions:
    seeds = place_seeds(marks)
    ids, graph = np.ascontiguousarray(regions.ids[seeds.window]), regions.graph
    pixels = np.ascontiguousarray(marks.pixels[seeds.window])
    labels, _ = _tally(ids, pixels, len(graph))
    if (contested := labels == _CONTESTED).any():
        ids, graph = split_regions(ids, graph, regions.relief[seeds.window], pixels, contested)
        labels, _ = _tally(ids, pixels, len(graph))
    marked = MarkedRegions(
        marks, seeds, ids, graph, labels, labels > 0, np.unique(labels[labels > 0])
    )
    if marks.background is not None:
        if marks.box is not None:
            _apply_box(marked, marks.box, marks.background)
        _apply_guesses(marked, marks.background)
    return marked

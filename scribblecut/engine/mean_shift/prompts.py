"""Carries the strokes and the box from pixels to regions, and the regions' labels back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.backends.cpu import jit
from scribblecut.engine.language import Array
from scribblecut.engine.marks import Marks
from scribblecut.engine.mean_shift.graph import Graph, Indices
from scribblecut.engine.mean_shift.regions import Regions
from scribblecut.engine.mean_shift.split import split_regions
from scribblecut.engine.seeds import Seeds, place_seeds

Labels = NDArray[np.uint8]  # For each region: 0, or a label's number plus one.

_CONTESTED = 255
_SPILL = 0.1  # of a region: no more than this may lie outside the box, if it is to be the object
_IN_CORE = 0.5  # of a region: this much in the box's core makes it a sample of the object


@dataclass(frozen=True, eq=False)
class MarkedRegions:
    """Attributes:
    ids: The region of each pixel in the seeds' window.
    labels: What the prompts say of each region.
    samples: The regions whose colours stand for their labels.
    """

    marks: Marks
    seeds: Seeds
    ids: Indices
    graph: Graph
    labels: Labels
    samples: NDArray[np.bool_]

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
            painted[y, x] = (fixed[y, x] or labels[np.uint32(ids[y, x])]) - 1
    return painted


@jit
def _tally(ids: Array, pixels: Array, count: int) -> tuple[Array, Array]:
    """The value that each region's marked pixels have, or `_CONTESTED`, and their number."""
    values, areas = np.zeros(count, np.uint8), np.zeros(count, np.int32)
    for y in range(ids.shape[0]):
        x = 0
        while x < ids.shape[1]:
            region, value, start = ids[y, x], pixels[y, x], x
            while x < ids.shape[1] and pixels[y, x] == value and (not value or ids[y, x] == region):
                x += 1
            if value:
                values[region] = _CONTESTED if values[region] and values[region] != value else value
                areas[region] += x - start
    return values, areas


def _cover(ids: Indices, mask: NDArray[np.bool_], graph: Graph) -> NDArray[np.float64]:
    """The share of each region that lies in the mask."""
    shares: NDArray[np.float64] = _tally(ids, mask.view(np.uint8), len(graph))[1] / graph.areas
    return shares


def mark_regions(regions: Regions, marks: Marks) -> MarkedRegions:
    seeds = place_seeds(marks)
    ids, graph = np.ascontiguousarray(regions.ids[seeds.window]), regions.graph
    pixels = np.ascontiguousarray(marks.pixels[seeds.window])
    labels, _ = _tally(ids, pixels, len(graph))
    if (contested := labels == _CONTESTED).any():
        ids, graph = split_regions(ids, graph, regions.relief[seeds.window], pixels, contested)
        labels, _ = _tally(ids, pixels, len(graph))
    samples = labels > 0
    marked = MarkedRegions(marks, seeds, ids, graph, labels, samples)
    if marks.background is None:
        return marked

    background, guessed = marks.background + 1, seeds.samples != seeds.fixed
    if marks.box is not None:
        x0, y0, x1, y1 = marks.box
        boxed = np.zeros(marks.pixels.shape, np.bool_)
        boxed[y0:y1, x0:x1] = True
        inside = _cover(ids, np.ascontiguousarray(boxed[seeds.window]), graph)
        outside = _cover(ids, ~boxed[seeds.window], graph)
        around = (labels == 0) & (outside > 0) & (inside < 1 - _SPILL)
        samples |= around & ((inside > 0) | _MARGIN)
        labels[around | (labels == 0) & (inside == 0)] = background
    if guessed.any():
        border = (labels == 0) & (_cover(ids, guessed & (seeds.samples == background), graph) > 0)
        labels[border], samples[border] = background, True
        if marks.box_label is not None:
            core = _cover(ids, guessed & (seeds.samples != background), graph) * (labels == 0)
            chosen = (core > 0) & (core >= min(_IN_CORE, core.max()))
            labels[chosen], samples[chosen] = marks.box_label + 1, True
    if not samples.any():
        labels[:], samples[:] = background, True
    return marked
_MARGIN = False

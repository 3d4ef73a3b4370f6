"""Sections 2.2 and 2.3: from the marked regions to a label for every region."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from scribblecut.engine.mean_shift.graph import Graph, connect
from scribblecut.engine.mean_shift.prompts import Labels, MarkedRegions

OBJECT_WEIGHT = 0.45  # on colour distances to an object's strokes in a box; 1 is the paper's rule
_SAME_COLOUR = 1e-6


def colour_distances(
    colours: NDArray[np.float64], labels: Labels, samples: NDArray[np.bool_]
) -> tuple[Labels, NDArray[np.float64]]:
    """The labels that have samples and, for each, every colour's distance to the nearest one."""
    present = np.flatnonzero(np.bincount(labels[samples])).astype(np.uint8)
    distances = np.zeros((len(present), len(colours)))
    for row, label in zip(distances, present, strict=True):
        own = samples & (labels == label)
        asked = ~own & (samples | (labels == 0))
        row[asked] = cKDTree(colours[own], balanced_tree=False).query(colours[asked])[0]
    return present, distances


def _two_least(distances: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    least, second = np.full((2, distances.shape[1]), np.inf)
    for row in distances:
        least, second = np.minimum(least, row), np.minimum(second, np.maximum(least, row))
    return least, second


def cluster(
    graph: Graph,
    labels: Labels,
    samples: NDArray[np.bool_],
    doubling: float,
    weights: NDArray[np.float64],
) -> Labels:
    """Section 2.2: label the regions that are clearly closer in colour to one label's samples.

    `doubling` is the paper's lambda. `weights` scale the distances to each label, by its number.
    """
    present, distances = colour_distances(graph.colours, labels, samples)
    if len(present) < 2:
        return np.where(labels, labels, present[0])
    # A sample's second distance is to another label. Parts of a split region have one colour.
    apart = _two_least(distances[:, samples])[1]
    threshold = apart[apart > _SAME_COLOUR].min() if apart.max() > _SAME_COLOUR else 0.0
    threshold *= 2 if threshold < doubling else 1
    distances *= weights[present - 1, None]
    least, second = _two_least(distances)
    clear = (labels == 0) & (second - least > max(threshold, _SAME_COLOUR))
    return np.where(clear, present[distances.argmin(axis=0)], labels)


def merge_ambiguous(graph: Graph, labels: Labels) -> Labels:
    """Section 2.3, step 1: a region takes its most similar neighbour's label, or merges with it."""
    regions = np.arange(len(graph), dtype=np.int32)
    while True:
        graph = Graph(graph.moments, graph.edges[~labels[graph.edges.T].all(axis=0)])
        if not len(graph.edges):
            return labels[regions]
        nearest, ambiguous = graph.nearest()[0], np.flatnonzero(labels == 0)
        # Each chain of most similar neighbours ends at one labelled region, or at none.
        chains = connect(len(graph), ambiguous, nearest[ambiguous])
        ends = np.zeros_like(labels)
        ends[chains[labels > 0]] = labels[labels > 0]
        labels = ends[chains]
        ambiguous = np.flatnonzero(labels == 0)
        groups = connect(len(graph), ambiguous, nearest[ambiguous])
        graph, regions, labels = graph.merged(groups), groups[regions], _of_groups(labels, groups)


def _of_groups(labels: Labels, groups: NDArray[np.int32]) -> Labels:
    shared = np.zeros(groups.max() + 1, np.uint8)
    shared[groups] = labels
    return shared


def prune(graph: Graph, labels: Labels, marked: NDArray[np.bool_]) -> Labels:
    """Section 2.3, step 2: an isolated patch takes the label of the largest patch around it."""
    first, second = graph.edges.T
    alike = labels[first] == labels[second]
    groups = connect(len(graph), first[alike], second[alike])
    patches, labels = graph.merged(groups), _of_groups(labels, groups)

    order = np.argsort(patches.areas, kind="stable")
    rank = np.argsort(order)
    # Rule (c): a patch that has no larger neighbour is its own host.
    highest = rank.copy()
    np.maximum.at(highest, patches.edges.ravel(), rank[patches.edges[:, ::-1].ravel()])
    hosts = order[highest]
    biggest = np.zeros(int(labels.max()) + 1, np.intp)
    np.maximum.at(biggest, labels, rank)
    kept = rank == biggest[labels]  # rule (b)
    kept[groups[marked]] = True  # rule (a)
    hosts[kept] = np.flatnonzero(kept)
    while (hosts != hosts[hosts]).any():  # An island in a hole goes where the hole goes.
        hosts = hosts[hosts]
    return labels[hosts][groups]


def label_weights(marked: MarkedRegions, object_weight: float) -> NDArray[np.float64]:
    """A box's edge shows most of the background's colours, and strokes few of an object's."""
    weights = np.ones(marked.marks.count)
    if marked.marks.box is not None:
        weights[marked.drawn - 1] = object_weight
        weights[marked.marks.background] = 1
    return weights


def label_regions(
    marked: MarkedRegions, doubling: float, object_weight: float = OBJECT_WEIGHT
) -> Labels:
    weights = label_weights(marked, object_weight)
    labels = cluster(marked.graph, marked.labels, marked.samples, doubling, weights)
    return prune(marked.graph, merge_ambiguous(marked.graph, labels), marked.labels > 0)

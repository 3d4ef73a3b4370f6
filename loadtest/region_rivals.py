"""The two rivals of Liu et al. (sections 3.1 and 3.2), for two labels.

They take the product's regions and marks, and return 1 or 2 for each region.
"""

import maxflow
import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.kernels.cpu import jit
from scribblecut.engine.mean_shift.labelling import colour_distances
from scribblecut.engine.mean_shift.prompts import Labels, MarkedRegions

BACKGROUND, OBJECT = 1, 2


def graph_cut(marked: MarkedRegions, smoothness: float = 1, object_weight: float = 1) -> Labels:
    """Equation 1, with the terms of Li et al.'s Lazy Snapping. `smoothness` is its lambda.

    It has the product's k-d trees, and only the unmarked regions are nodes.
    """
    labels, colours, free = marked.labels, marked.graph.colours, marked.labels == 0
    present, distances = colour_distances(colours, labels, marked.samples)
    if len(present) < 2 or not free.any():
        return np.where(free, present[0], labels)
    to_background, to_object = distances[0, free], distances[1, free] * object_weight
    costs = np.array([to_background, to_object]) / (to_background + to_object + 1e-12)

    nodes, count = np.cumsum(free) - 1, np.count_nonzero(free)
    first, second = marked.graph.edges.T
    weights = smoothness / (1 + ((colours[first] - colours[second]) ** 2).sum(axis=1))
    for own, other in ((first, second), (second, first)):
        for cost, opposite in zip(costs, (OBJECT, BACKGROUND), strict=True):
            held = free[own] & (labels[other] == opposite)
            cost += np.bincount(nodes[own[held]], weights[held], count)
    both = free[first] & free[second]
    graph = maxflow.GraphFloat(count, np.count_nonzero(both))
    added = graph.add_nodes(count)
    graph.add_edges(nodes[first[both]], nodes[second[both]], weights[both], weights[both])
    graph.add_grid_tedges(added, costs[1], costs[0])
    graph.maxflow()
    labels = labels.copy()
    labels[free] = np.where(graph.get_grid_segments(added), OBJECT, BACKGROUND)
    return labels


def histograms(image: NDArray[np.uint8], marked: MarkedRegions) -> NDArray[np.float32]:
    """Each region's counts in 16 x 16 x 16 bins of RGB, less the bins that are empty in all."""
    used, bins = np.unique((image[marked.seeds.window] >> 4) @ (256, 16, 1), return_inverse=True)
    cells = marked.ids.ravel().astype(np.intp) * len(used) + bins.ravel()
    counts = np.bincount(cells, minlength=len(marked.graph) * len(used))
    return counts.reshape(-1, len(used)).astype(np.float32)


def _merge_by_similarity(counts, edges, labels):
    """Each round updates only the merged regions' histograms, and the similarities they affect."""
    count, live = len(labels), len(edges)
    roots, changed = np.empty_like(counts), np.ones(count, np.bool_)
    parents, best, most = np.arange(count), np.arange(count), np.empty(count, np.float32)
    similarity, stage, idle = np.empty(live, np.float32), BACKGROUND, 0
    while idle < 2:
        for i in range(count):
            if changed[i] and parents[i] == i:
                share = np.float32(1) / max(counts[i].sum(), np.float32(1))
                for k in range(counts.shape[1]):
                    roots[i, k] = np.sqrt(counts[i, k] * share)
            best[i], most[i] = i, -1
        kept, seen = 0, {-1}
        for e in range(live):
            a, b, alike = parents[edges[e, 0]], parents[edges[e, 1]], similarity[e]
            if a == b or (labels[a] and labels[b]):
                continue
            if changed[a] or changed[b]:
                pair = min(a, b) * count + max(a, b)
                if pair in seen:
                    continue
                seen.add(pair)
                alike = np.float32(0)
                for k in range(counts.shape[1]):
                    alike += roots[a, k] * roots[b, k]  # Bhattacharyya's coefficient
            edges[kept, 0], edges[kept, 1], similarity[kept] = a, b, alike
            kept += 1
            if alike > most[a]:
                best[a], most[a] = b, alike
            if alike > most[b]:
                best[b], most[b] = a, alike
        live, changed[:] = kept, False
        for i in range(count):
            host = best[i]
            if host != i and not labels[i] and labels[host] == stage:
                while parents[host] != host:
                    host = parents[host]
                if host != i:
                    parents[i], changed[host] = host, True
                    for k in range(counts.shape[1]):
                        counts[host, k] += counts[i, k]
        for i in range(count):
            while parents[i] != parents[parents[i]]:
                parents[i] = parents[parents[i]]
        if changed.any():
            idle = 0
        else:  # Stage 1 merges into the background, and stage 2 into unmarked regions.
            stage, idle = BACKGROUND - stage, idle + 1
    return parents


_merge = jit(_merge_by_similarity, fastmath=True, error_model="numpy")


def maximal_similarity(marked: MarkedRegions, counts: NDArray[np.float32]) -> Labels:
    """Ning et al.'s MSRM, given `histograms`. What never joins the background is the object."""
    hosts = _merge(counts.copy(), marked.graph.edges.copy(), marked.labels)
    return np.where(marked.labels[hosts] == BACKGROUND, BACKGROUND, OBJECT).astype(np.uint8)

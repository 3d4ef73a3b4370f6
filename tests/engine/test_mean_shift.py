"""The mean shift against a plain reference, and each rule of Liu et al. on a small case."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from loadtest.region_rivals import graph_cut, histograms, maximal_similarity
from scribblecut.core.methods.mean_shift import MeanShiftParameters
from scribblecut.engine import mean_shift
from scribblecut.engine.cache import CACHE
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks
from scribblecut.engine.mean_shift.graph import Graph, connect, touching
from scribblecut.engine.mean_shift.labelling import cluster, merge_ambiguous, prune
from scribblecut.engine.mean_shift.modes import MAX_STEPS, SETTLED, WIDEST_RADIUS, find_modes
from scribblecut.engine.mean_shift.prompts import mark_regions
from scribblecut.engine.mean_shift.regions import Regions, find_regions, fuse
from tests.engine.scenes import solve, stripes

CPU = load_backend("cpu")


def run(image, marks, **parameters):
    return solve(image, marks, "mean-shift", **parameters).labels


def graph_of(greys, edges=None, areas=1, variances=0):
    """Grey regions, in a row unless the edges are given."""
    greys, zero = np.float64(greys), np.zeros(len(greys))
    moments = np.column_stack([zero + 1, greys, zero, zero, greys**2 + variances])
    edges = list(itertools.pairwise(range(len(greys)))) if edges is None else edges
    return Graph(moments * np.reshape(areas, (-1, 1)), np.int32(edges))


def regions_of(ids, greys):
    ids = np.ascontiguousarray(ids, np.int32)
    graph = graph_of(greys, touching(ids, len(greys)), np.bincount(ids.ravel()))
    return Regions(ids, graph, np.zeros(ids.shape, np.uint8))


def reference_modes(lab, radius, reach):
    points = np.vstack([np.indices(lab.shape[1:]), lab]).reshape(5, -1).T
    scale, modes = np.repeat([radius, reach], [2, 3]), []
    for point in points:
        for _ in range(MAX_STEPS):
            squares = (points - point) ** 2
            near = (squares[:, :2].sum(1) <= radius**2) & (squares[:, 2:].sum(1) <= reach**2)
            step = points[near].mean(axis=0) - point
            point = point + step
            if np.linalg.norm(step / scale) < SETTLED:
                break
        modes.append(point[2:])
    return np.reshape(modes, (*lab.shape[1:], 3))


@pytest.mark.parametrize(("width", "radius"), [(16, 2.5), (21, 7), (32, WIDEST_RADIUS), (1, 3)])
def test_the_modes_are_those_of_a_plain_mean_shift(width, radius):
    lab = np.float32(np.random.default_rng(0).normal(0, 1.5, (3, 19, width)))
    lab[0, 9:] += 12
    grid, expected = Grid(CPU, 19, width), reference_modes(lab, radius, 4)
    exact = find_modes(grid, grid.upload(lab), radius, 4, shortcuts=False)
    # Rounding may move a pixel across the window's rim.
    assert (np.linalg.norm(exact - expected, axis=2) < 1e-3).mean() > 0.98
    quick = find_modes(grid, grid.upload(lab), radius, 4)
    assert np.linalg.norm(quick - expected, axis=2).mean() < 0.15 * 4


def test_the_graph_holds_each_pair_of_touching_regions_once():
    ids = np.random.default_rng(0).integers(0, 40, (9, 8), np.int32).repeat(2, 0).repeat(3, 1)
    ids[:, 1::2] = np.roll(ids[:, 1::2], 1, axis=0)
    pairs = [zip(a[1:].flat, a[:-1].flat, strict=True) for a in (ids, ids.T)]
    expected = {tuple(sorted(pair)) for pair in itertools.chain(*pairs) if pair[0] != pair[1]}
    assert sorted(map(tuple, touching(ids, 40))) == sorted(expected)


def test_components_are_numbered_in_order_of_their_first_region():
    assert connect(7, [6, 5, 2, 4], [4, 1, 6, 0]).tolist() == [0, 1, 0, 2, 0, 1, 0]


def test_like_regions_fuse_and_a_small_one_joins_its_most_similar_neighbour():
    groups, graph = fuse(graph_of([0, 1, 20, 45, 50], areas=[9, 9, 9, 2, 9]), 2, 5)
    assert groups.tolist() == [0, 0, 1, 2, 2]
    np.testing.assert_allclose(graph.colours[:, 0], [0.5, 20, 540 / 11])


def test_regions_are_connected_large_enough_and_keep_to_one_stripe():
    image, _, truth = stripes(60, 90, 3)
    regions = find_regions(CPU, image, 7, 4, 30)
    np.testing.assert_array_equal(regions.graph.areas, np.bincount(regions.ids.ravel()))
    assert regions.graph.areas.min() >= 30
    for region in range(len(regions.graph)):
        assert ndimage.label(regions.ids == region)[1] == 1
        assert np.ptp(truth[regions.ids == region]) == 0


def test_a_reduced_image_still_gives_boundaries_to_the_pixel():
    image, marks, truth = stripes(451, 701, 3, noise=2)
    np.testing.assert_array_equal(run(image, marks, spatial_radius=25), truth)


def clustered(greys, labels, doubling=2, weights=(1, 1, 1)):
    labels = np.uint8(labels)
    return cluster(graph_of(greys), labels, labels > 0, doubling, np.float64(weights)).tolist()


def test_a_region_is_labelled_only_by_a_margin_over_the_least_distance_between_labels():
    assert clustered([0, 50, 54, 100, 22, 26, 78, 76], [1, 2, 1, 2, 0, 0, 0, 0])[4:] == [1, 0, 0, 0]
    assert clustered([0, 50, 54, 100, 80], [1, 2, 1, 2, 0])[4] == 2


@pytest.mark.parametrize(("doubling", "expected"), [(2, [0, 1]), (1, [1, 1])])
def test_a_small_threshold_is_doubled(doubling, expected):
    assert clustered([0, 50, 51.5, 24, 23], [1, 2, 1, 0, 0], doubling)[3:] == expected


def test_with_more_labels_the_margin_is_over_the_runner_up():
    assert clustered([0, 10, 90, 48, 70, 20.5], [1, 2, 3, 0, 0, 0], 20)[3:] == [0, 3, 0]


def test_a_lighter_weight_draws_in_colours_that_no_stroke_shows():
    greys, labels = [0, 100, 102, 40], [1, 2, 1, 0]
    assert clustered(greys, labels)[3] == 1
    assert clustered(greys, labels, weights=(1, 0.5))[3] == 2


def test_an_ambiguous_region_takes_the_label_of_its_most_similar_neighbour():
    assert merge_ambiguous(graph_of([0, 4, 20, 30]), np.uint8([1, 0, 0, 2])).tolist() == [
        1,
        1,
        2,
        2,
    ]


@pytest.mark.parametrize(("areas", "label"), [([1, 9, 1, 1], 1), ([1, 1, 9, 1], 2)])
def test_ambiguous_neighbours_merge_and_are_judged_by_their_joint_mean(areas, label):
    graph = graph_of([0, 9, 11, 20], areas=areas)
    assert merge_ambiguous(graph, np.uint8([1, 0, 0, 2])).tolist() == [1, label, label, 2]


@pytest.mark.parametrize(("variance", "label"), [(2, 1), (8, 2)])
def test_the_closest_variance_breaks_a_tie(variance, label):
    graph = graph_of([0, 10, 20], variances=[1, variance, 9])
    assert merge_ambiguous(graph, np.uint8([1, 0, 2]))[1] == label


@pytest.mark.parametrize(
    ("labels", "areas", "marked", "expected"),
    [
        pytest.param("2121", [9, 50, 3, 40], [0], "2111", id="an island goes"),
        pytest.param("2121", [9, 50, 3, 40], [0, 2], "2121", id="a: unless marked"),
        pytest.param("2121", [2, 50, 3, 40], [0], "2121", id="b: or its label's biggest"),
        pytest.param("2121", [90, 5, 8, 4], [1, 3], "2121", id="c: or larger than its surround"),
        pytest.param("1212", [90, 50, 9, 2], [], "1222", id="an island goes with its hole"),
        pytest.param("1232", [50, 40, 3, 2], [3], "1232", id="a label's only patch stays"),
        pytest.param("3132", [9, 50, 3, 60], [], "3122", id="the largest neighbour wins"),
    ],
)
def test_pruning(labels, areas, marked, expected):
    graph, marked = graph_of([0] * 4, areas=areas), np.isin(range(4), marked)
    assert "".join(map(str, prune(graph, np.uint8(list(labels)), marked))) == expected


def test_regions_on_the_boxs_edge_are_background_unless_marked_as_object():
    ids = np.zeros((60, 60), int)
    ids[20:25, 5:30], ids[30:35, 5:30], ids[40:45, 25:30], ids[:3, :3] = 1, 2, 3, 4
    pixels = np.zeros(ids.shape, np.uint8)
    pixels[32, 25] = 2
    marked = mark_regions(regions_of(ids, range(5)), Marks(pixels, 2, (15, 15, 50, 50), 1, 0))
    assert marked.labels[[0, 1, 2, 4]].tolist() == [1, 1, 2, 1]
    assert marked.samples[[0, 1, 2, 4]].tolist() == [True, True, True, False]
    assert marked.labels[3] != 1
    assert marked.paint(np.uint8([1, 1, 2, 2, 1]))[32, 14:16].tolist() == [0, 1]


def test_an_object_may_touch_the_box_where_the_image_ends():
    image, pixels = np.zeros((80, 80, 3), np.uint8), np.zeros((80, 80), np.uint8)
    image[20:, 30:50], image[50:, 30:50], pixels[25:45, 40] = (250, 0, 0), (220, 60, 0), 2
    labels = run(image, Marks(pixels, 2, (20, 10, 60, 80), 1, 0))
    np.testing.assert_array_equal(labels, image[..., 0] > 0)


def test_a_flat_region_with_strokes_of_three_labels_is_split_halfway_between_them():
    pixels = np.zeros((30, 60), np.uint8)
    pixels[:, 9], pixels[:, 30], pixels[:, 49] = 1, 2, 3
    labels = run(np.zeros((30, 60, 3), np.uint8), Marks(pixels, 3))
    assert (labels == np.arange(60) // 20).all()


def test_a_split_follows_an_edge_and_leaves_the_shared_regions_alone():
    regions, pixels = regions_of(np.zeros((10, 60)), [5]), np.zeros((10, 60), np.uint8)
    regions.relief[:, 12:14], pixels[5, 2], pixels[5, 55] = 3, 1, 2
    marked = mark_regions(regions, Marks(pixels, 2))
    assert (marked.labels[marked.ids] == 1 + (np.arange(60) > 12)).all()
    assert marked.graph.areas[1:].tolist() == [130, 470]
    assert not regions.ids.any()


def test_a_further_stroke_reuses_the_regions_and_gets_the_same_labels(monkeypatch):
    calls = []
    monkeypatch.setattr(mean_shift, "find_regions", lambda *a: calls.append(a) or find_regions(*a))
    image, marks, _ = stripes(60, 90, 3, noise=30)
    CACHE.clear()
    run(image, marks)
    marks.pixels[2, 2:88] = 2
    cached = run(image.copy(), marks, doubling_threshold=3)
    assert len(calls) == 1
    run(image, marks, colour_radius=9)
    assert len(calls) == 2
    CACHE.clear()
    np.testing.assert_array_equal(run(image, marks, doubling_threshold=3), cached)


@pytest.mark.parametrize("name", MeanShiftParameters.__dataclass_fields__)
@pytest.mark.parametrize("end", ["low", "high"])
@pytest.mark.parametrize("height", [1, 40])
def test_each_end_of_a_parameters_range_keeps_to_the_strokes(name, end, height):
    image, marks, truth = stripes(height, 60, 3)
    value = MeanShiftParameters.__dataclass_fields__[name].metadata[end]
    assert (run(image, marks, **{name: value}) == truth).mean() > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_the_rival_graph_cut_finds_the_least_energy(seed):
    greys, pixels = np.random.default_rng(seed).uniform(0, 9, 9), np.zeros((3, 3), np.uint8)
    pixels[0, 0], pixels[2, 2] = 1, 2
    marked = mark_regions(regions_of(np.arange(9).reshape(3, 3), greys), Marks(pixels, 2))
    (a, b), distances = marked.graph.edges.T, abs(greys - greys[[0, 8], None])

    def energy(labels):
        cuts = (labels[a] != labels[b]) / (1 + (greys[a] - greys[b]) ** 2)
        return (distances / distances.sum(0))[labels - 1, range(9)].sum() + cuts.sum()

    least = min(energy(np.array([1, *rest, 2])) for rest in itertools.product([1, 2], repeat=7))
    assert energy(graph_cut(marked)) == pytest.approx(least)


def test_the_rival_merging_joins_unmarked_regions_before_the_background_takes_them():
    greys = np.uint8([[0, 0, 0, 0], [0, 50, 50, 50], [50, 50, 50, 50], [99, 99, 99, 50], [99] * 4])
    pixels = np.zeros(greys.shape, np.uint8)
    pixels[0], pixels[4] = 1, 2
    marked = mark_regions(regions_of(np.indices(greys.shape)[0], range(5)), Marks(pixels, 2))
    counts = histograms(np.dstack([greys] * 3), marked)
    # Rows 1 and 2 merge, and are then more like row 3 than the background.
    assert maximal_similarity(marked, counts).tolist() == [1, 2, 2, 2, 2]
    counts[1] = counts[2] = counts[0] + counts[2]
    assert maximal_similarity(marked, counts).tolist() == [1, 1, 1, 2, 2]

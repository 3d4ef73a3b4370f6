"""The default method's parts against plain references, and what it must make of sparse prompts."""

import cv2
import numpy as np
import pytest
from scipy import signal
from scipy.sparse import csgraph, lil_array

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.engine.evidence.auto import geodesic, weights
from scribblecut.engine.evidence.auto.cell_marks import pooled_marks
from scribblecut.engine.evidence.auto.cues import behind_the_best_other
from scribblecut.engine.evidence.auto.network import LEVELS
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.marks import Marks

CPU = load_backend("cpu")


def plain_network(layers, planes):
    def layer(name, planes):
        filters, biases = map(np.float64, layers[name])
        out = [
            sum(map(signal.correlate2d, planes, taps, ["same"] * len(taps), strict=True))
            for taps in filters
        ]
        return (out + biases[:, None, None]).clip(-np.inf if "head" in name else 0)

    skips = []
    for level in range(LEVELS):
        if level:
            planes = planes.reshape(len(planes), planes.shape[1] // 2, 2, -1, 2).mean((2, 4))
        planes = layer(f"down{level}b", layer(f"down{level}a", planes))
        skips.append(planes)
    for level in range(LEVELS - 1, 0, -1):
        skips[level - 1] += layer(f"up{level}", skips[level]).repeat(2, 1).repeat(2, 2)
    skips[0] = layer("up0", skips[0])
    return [layer(f"head{k}", skips[k]) for k in range(2) if f"head{k}" in layers]


@pytest.mark.parametrize(("name", "width"), [("image", 32), ("label", 40)])
def test_a_network_matches_a_plain_one_for_each_item_of_a_batch(name, width):
    layers, grid = weights.read_layers(weights.FILE, name), Grid(CPU, 24, width)
    inputs = layers["down0a"][0].shape[1]
    planes = np.float32(np.random.default_rng(0).normal(size=(2 * inputs, 24, width)))
    heads = weights.load_network(CPU, name)(grid, grid.upload(planes))
    for head, expected in zip(heads, plain_network(layers, planes[inputs:]), strict=True):
        np.testing.assert_allclose(grid.download(head[8:]), expected, rtol=1e-3, atol=1e-2)
        grid = grid.halved()


def test_geodesic_distances_are_shortest_paths_or_a_little_longer_where_those_wind():
    rng = np.random.default_rng(0)
    steps = geodesic.step_lengths(*(rng.random((*n, 6, 7), np.float32) for n in ((), (3,), (8,))))
    seeds = np.zeros((6, 7), bool)
    seeds[1, 5] = seeds[4, 0] = True
    for metric, ours in enumerate(geodesic.geodesic_distances(steps, seeds)):
        graph = lil_array((42, 42))
        for y, x, n in np.argwhere(steps[..., metric] < 1e3):
            dy, dx = geodesic._NEIGHBOURS[n]
            graph[7 * y + x, 7 * (y + dy) + x + dx] = steps[y, x, n, metric]
        exact = csgraph.dijkstra(graph, False, np.flatnonzero(seeds), min_only=True)
        assert (ours.ravel() >= exact * (1 - 1e-5)).all()
        assert np.isclose(ours.ravel(), exact, rtol=1e-5).mean() > 0.95


def test_a_lead_is_over_the_best_of_the_other_labels():
    costs = np.float32(np.random.default_rng(0).integers(0, 4, (5, 200)))
    expected = [costs[k] - np.delete(costs, k, 0).min(0) for k in range(5)]
    np.testing.assert_array_equal(behind_the_best_other(costs), expected)


@pytest.mark.parametrize("shape", [(3, 4), (50, 70), (200, 300)])
def test_no_mark_is_lost_at_another_size(shape):
    pixels = np.zeros((50, 70), np.uint8)
    pixels[0, 0], pixels[0, 1], pixels[49, 69] = 1, 2, 64
    pooled = pooled_marks(Marks(pixels, 64), *shape)
    assert np.bitwise_or.reduce(pooled, axis=None) == 2**63 + 3
    assert pooled[-1, -1] == 2**63


def test_swapping_label_ids_swaps_the_labels_and_nothing_else():
    paths = ([(40, 60), (40, 340)], [(130, 160), (160, 310)], [(250, 135), (330, 140)])
    first, second = (
        scribblecut.segment(sample.IMAGE, strokes=list(map(Stroke, ids, paths, strict=True))).labels
        for ids in ((1, 2, 3), (3, 1, 2))
    )
    # Sums over the labels are rounded in another order, which may tip a pixel in a tie.
    assert (np.uint8([0, 3, 1, 2])[first] != second).sum() <= 5


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": (200, 90, 375, 198)},
        {"strokes": [Stroke(2, [(285, 145)])], "box": (200, 90, 375, 198)},
    ],
)
def test_the_coffee_is_found_from_what_cvat_sends(prompts):
    coffee = cv2.ellipse(np.zeros((400, 600), np.uint8), (288, 144), (83, 49), 0, 0, 360, 1, -1) > 0
    found = scribblecut.segment(sample.IMAGE, **prompts).labels == 2
    assert (found & coffee).sum() / (found | coffee).sum() > 0.8


def test_a_negative_click_inside_an_object_takes_a_part_of_it_at_once_or_as_an_edit():
    coffee, wall = Stroke(2, [(285, 145)]), Stroke(1, [(290, 60)])
    session = scribblecut.Session(sample.IMAGE)
    assert (session.add(strokes=[coffee]).labels[45:85, 250:330] == 2).all()
    at_once = scribblecut.segment(sample.IMAGE, strokes=[coffee, wall], background=1)
    for labels in (at_once.labels, session.add(strokes=[wall]).labels):
        assert (labels[45:85, 250:330] == 1).all()
        assert (labels[125:175, 240:330] == 2).all()


@pytest.mark.parametrize("channels", [1, slice(None)])
def test_scaling_or_shifting_a_photograph_changes_no_label(channels):
    image = cv2.imread(str(sample.IMAGE), cv2.IMREAD_COLOR_RGB)[..., channels]
    expected = scribblecut.segment(image, sample.STROKES).labels
    for other in (image * np.uint16(257), image + np.uint16(30_000), image * np.float32(4) - 700):
        np.testing.assert_array_equal(scribblecut.segment(other, sample.STROKES).labels, expected)
    # Dividing rounds the values themselves.
    assert (scribblecut.segment(image / 255, sample.STROKES).labels != expected).sum() < 30


@pytest.mark.parametrize("label", [1, 2, 3])
def test_a_mark_far_outside_a_box_changes_only_its_own_pixel(label):
    box, far = (200, 90, 375, 198), [Stroke(label, [(597, 397)], 1)]
    expected = scribblecut.segment(sample.IMAGE, box=box).labels
    expected[397, 597] = label
    np.testing.assert_array_equal(
        scribblecut.segment(sample.IMAGE, box=box, strokes=far).labels, expected
    )


@pytest.mark.parametrize("side", [1, 2, 20])
def test_a_box_always_has_an_object(side):
    labels = scribblecut.segment(np.zeros((40, 40)), box=(9, 9, 9 + side, 9 + side)).labels
    assert 0 < (labels == 2).sum() <= side**2


def lollipop(scale):
    """A disc on a stick three pixels wide, whatever the size, and their mask."""
    inside = np.zeros((300 * scale, 400 * scale), np.uint8)
    cv2.circle(inside, (120 * scale, 150 * scale), 70 * scale, 1, -1)
    inside[150 * scale - 1 : 150 * scale + 2, 120 * scale : 380 * scale] = 1
    noise = np.random.default_rng(0).integers(0, 12, (*inside.shape, 3), np.uint8)
    return np.uint8([(60, 130, 70), (220, 60, 50)])[inside] + noise, inside


@pytest.mark.parametrize("scale", [1, 3, 7])
def test_a_thin_part_with_a_one_pixel_stroke_comes_out_to_the_pixel(scale):
    image, inside = lollipop(scale)
    scribbles = np.zeros_like(inside)
    scribbles[150 * scale, 90 * scale : 378 * scale] = 2
    scribbles[[30 * scale, 270 * scale], 20 * scale : 380 * scale] = 1
    wrong = (scribblecut.segment(image, scribbles).labels == 2) != inside
    assert wrong[:, 200 * scale :].sum() < 0.03 * inside[:, 200 * scale :].sum()
    assert wrong.sum() < 0.1 * 2 * np.pi * 70 * scale


def test_one_click_finds_a_plain_object():
    image, inside = lollipop(1)
    found = scribblecut.segment(image, strokes=[Stroke(2, [(110, 140)])]).labels == 2
    assert (found != inside)[:, :200].sum() < 200


def test_confidence_is_high_inside_regions_and_low_on_some_boundaries():
    result = scribblecut.segment(sample.IMAGE, sample.STROKES, confidence=True)
    boundary = cv2.morphologyEx(result.labels, cv2.MORPH_GRADIENT, None) > 0
    assert 0 <= result.confidence.min() <= result.confidence.max() == 1
    assert result.confidence[boundary].mean() < 0.7 < 0.9 < result.confidence[~boundary].mean()


@pytest.mark.parametrize("shape", [(2, 30_000), (30_000, 1), (17, 9001)])
def test_a_strip_is_split_at_its_edge(shape):
    along = np.indices(shape)[int(shape[1] > shape[0])]
    truth = np.uint8(1 + (along >= 0.4 * max(shape)))
    scribbles = truth * ((along < 0.1 * max(shape)) | (along > 0.9 * max(shape)))
    assert (scribblecut.segment(100 * truth, scribbles).labels != truth).mean() < 0.005

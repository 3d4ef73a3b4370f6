"""Colours, edge weights and costs against the float64 reference."""

import numpy as np
import pytest

from scribblecut.core.methods.potts import PottsParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.terms import colour, costs, edges, samples
from scribblecut.engine.terms.distances import seed_distances
from tests.engine import reference
from tests.engine.scenes import stripes


def lab_of(image):
    grid = Grid(load_backend("cpu"), *image.shape[:2])
    return grid, colour.to_lab(grid, image)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (9, 16), (21, 37)])
def test_colours_are_cielab(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    black, white = colour.intensity_range(image)
    expected = reference.lab((image - black) / (white - black))
    expected[0] *= colour.LIGHTNESS_WEIGHT
    grid, lab = lab_of(image)
    np.testing.assert_allclose(grid.download(lab), expected, atol=0.01)


def test_a_hot_pixel_does_not_set_the_range():
    image = np.random.default_rng(0).integers(1000, 1101, (64, 64, 3), np.uint16)
    image[0, 0] = 65535
    assert colour.intensity_range(image) == (1000, 1100)


def test_the_edge_weight_is_exp_of_minus_gamma_times_the_gradient():
    grid, lab = lab_of(stripes(14, 35, 3)[0])
    slope = reference.gradient(reference.blur(np.float64(grid.download(lab)), edges.BLUR))
    slope[:, 0] *= edges.LIGHTNESS_GAIN
    expected = np.exp(-7 * np.sqrt((slope**2).sum((0, 1))) / 100).clip(edges.WEAKEST)
    weight = edges.edge_weights(grid, lab, 7.0, 1.0, 3.0)
    np.testing.assert_allclose(grid.download(weight)[0], 3 * expected, rtol=1e-4)


def cost_and_reference(image, seeds, count, unit):
    grid, lab = lab_of(image)
    parameters = PottsParameters()
    ours = grid.download(costs.colour_costs(grid, lab, seeds, count, unit, parameters))
    widths = parameters.colour_bandwidth, parameters.spatial_bandwidth, costs.NARROWEST * unit
    colours = np.float64(grid.download(lab))
    return ours, np.array(
        [
            reference.colour_cost(colours, seeds == k + 1, *widths, costs.FLOOR, costs.POWER)
            for k in range(count)
        ]
    )


def test_with_few_marks_the_cost_is_equation_6_exactly():
    image, marks, _ = stripes(32, 30, 3, noise=15)  # 16 marks a label, each its own cluster
    np.testing.assert_allclose(*cost_and_reference(image, marks.pixels, 3, 0.25), atol=2e-3)


def test_clusters_lose_nothing_where_the_marks_form_that_many():
    """Each label has as many short dashes as it may have clusters, each of a colour of its own."""
    rng, side = np.random.default_rng(0), samples.MOST_CLUSTERS
    colours = rng.integers(0, 256, (side, 3), np.uint8)
    image, seeds = np.tile(colours[:, None], (1, 64, 1)), np.zeros((side, 64), np.uint8)
    seeds[:, 10:12], seeds[:, 50:52] = 1, 2
    ours, exact = cost_and_reference(image, seeds, 2, 0.25)
    np.testing.assert_allclose(ours, exact, atol=0.025)


def test_a_cluster_has_the_share_mean_and_colour_variance_of_its_pixels():
    grid, bandwidth = Grid(load_backend("cpu"), samples.MOST_CLUSTERS, 2), 1.5
    lab = np.zeros((3, grid.height, 2), np.float32)
    lab[0], lab[1] = 30 * np.arange(grid.height)[:, None], (4, 10)
    seeds = np.ones((grid.height, 2), np.uint8)
    clusters = samples.cluster_samples(grid, grid.upload(lab), seeds, 1, bandwidth, 1.0)
    variance = bandwidth**2 + 3**2 / 3  # The pixels lie 3 from their mean, on one axis of three.
    share = (bandwidth**2 / variance) ** 1.5 / grid.height
    rows = np.arange(grid.height)
    expected = (30 * rows, 7, 0, 0.5, rows, np.log2(share), -np.log2(np.e) / (2 * variance))
    np.testing.assert_allclose(clusters, np.broadcast_arrays(*expected), atol=1e-4)


def test_the_distance_lattice_is_exact_for_a_straight_stroke_through_its_points():
    grid, seeds = Grid(load_backend("cpu"), 60, 96), np.zeros((60, 96), np.uint8)
    seeds[:, 21:23] = 1  # The lattice has a point every 4 pixels, and one at x = 21.5.
    distances = seed_distances(grid, seeds, 1, 1.0)
    assert distances.step == 4
    rows, x = distances.rows.reshape(-1, grid.pitch)[:15, 2:94], np.arange(2, 94)
    np.testing.assert_allclose(rows, np.broadcast_to(abs(x - 21.5), rows.shape), atol=1e-4)


def test_distances_repeat_to_the_last_bit_wherever_their_buffers_lie():
    grid = Grid(load_backend("cpu"), 391, 625)
    seeds = np.uint8(np.random.default_rng(0).random((391, 625)) < 0.001)
    kept = [seed_distances(grid, seeds, 1, 1.0).rows for _ in range(40)]
    assert len({rows.tobytes() for rows in kept}) == 1


@pytest.mark.parametrize("missing", [-9999, 1e30])
def test_a_mark_for_missing_data_does_not_set_the_range(missing):
    image = np.float32(np.random.default_rng(0).integers(0, 101, (64, 64, 3)))
    image[:, :20] = missing
    assert colour.intensity_range(image) == pytest.approx((0, 100), abs=1)


@pytest.mark.parametrize("rank", [2, 5, 100])
def test_the_kernels_width_can_follow_the_kth_nearest_mark(rank):
    grid = Grid(load_backend("cpu"), 20, 30)
    seeds = np.uint8(np.random.default_rng(0).random((20, 30)) < 0.03)
    apart = np.hypot(*(np.indices((20, 30))[..., None] - np.argwhere(seeds).T[:, None, None]))
    expected = np.sort(apart)[..., min(rank, seeds.sum()) - 1]
    rows = seed_distances(grid, seeds, 1, 0.25, rank).rows.reshape(-1, grid.pitch)
    np.testing.assert_allclose(rows[:20, :30], expected, rtol=1e-6)


def test_the_constant_model_is_equation_7():
    image, marks, _ = stripes(32, 30, 3, noise=15)
    grid, lab = lab_of(image)
    parameters = PottsParameters(space_varying=False)
    ours = grid.download(costs.colour_costs(grid, lab, marks.pixels, 3, 0.25, parameters))
    colours = np.float64(grid.download(lab))
    for k in range(3):
        unlike = ((colours[..., None] - colours[:, None, None, marks.pixels == k + 1]) ** 2).sum(0)
        marginal = np.exp(-unlike / (2 * parameters.colour_bandwidth**2)).mean(-1)
        assert np.ptp(ours[k] + np.log(marginal + costs.FLOOR)) < 2e-3

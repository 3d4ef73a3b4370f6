"""Colours, edge weights and costs against the float64 reference."""

import numpy as np
import pytest

from scribblecut.core.methods.potts import PottsParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.terms import colour, costs, edges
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


def test_clusters_and_the_distance_lattice_stay_close_to_equation_6():
    image, _, truth = stripes(60, 90, 2, noise=15)
    seeds = np.zeros((60, 90), np.uint8)
    seeds[5:55, 10:40], seeds[20:30, 55:85] = 1, 2
    ours, exact = cost_and_reference(image, seeds, 2, 1.0)
    # The exact sum has a spike at each marked pixel's own colour, which clusters smooth away.
    assert np.abs(ours - exact)[:, seeds == 0].mean() < 0.3
    assert (ours.argmin(0) == truth).mean() > 0.98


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

"""Alpha expansion against brute force, and against plain cuts over the whole image."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

from scribblecut.core.methods.expansion import ExpansionParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.potts.expansion.cut import Cutter
from scribblecut.engine.potts.expansion.energy import pairwise_energy
from scribblecut.engine.potts.expansion.moves import expand, minimise
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.errors import InvalidParameterError
from tests.engine.scenes import problem_of, random_terms, until

CPU = load_backend("cpu")
both = pytest.mark.parametrize("connectivity", [4, 8])


def pairs(weight, connectivity):
    """Each pair of neighbours, as two flat indices and a weight."""
    height, width = weight.shape
    side = 1 if connectivity == 4 else math.sqrt(2) - 1
    found = []
    for y, x in np.ndindex(height, width):
        i, w, square = y * width + x, weight[y, x], y + 1 < height and x + 1 < width
        if x + 1 < width:
            found.append((i, i + 1, side * w if square else w))
        if y + 1 < height:
            found.append((i, i + width, side * w if square else w))
        if square:
            found += [
                (i, i + width + 1, (1 - side) / 2 * w),
                (i + 1, i + width, (1 - side) / 2 * w),
            ]
    near, far, weights = np.transpose(found)
    return near.astype(int), far.astype(int), weights


def energies(cost, weight, connectivity, labellings):
    """Equation 9 in float64, for one labelling or a stack of them."""
    flat = np.reshape(labellings, (-1, weight.size))
    near, far, weights = pairs(weight, connectivity)
    data = cost.reshape(len(cost), -1)[flat, np.arange(weight.size)].sum(axis=1)
    return data + (flat[:, near] != flat[:, far]) @ weights


def best_gain(cost, weight, connectivity, labels, alpha, scale=1e5):
    """By how much the best move lowers the energy: Kolmogorov and Zabih's graph, cut by SciPy."""
    labels, size = labels.ravel(), labels.size
    pixels, cost = np.arange(size), cost.reshape(len(cost), -1)
    near, far, weights = pairs(weight, connectivity)
    neither = weights * (labels[near] != labels[far])
    near_only, far_only = weights * (labels[far] != alpha), weights * (labels[near] != alpha)
    rise = cost[alpha] - cost[labels, pixels]
    np.add.at(rise, near, near_only - neither)
    np.add.at(rise, far, -near_only)
    rise = np.rint(scale * rise)
    arcs = np.rint(scale * (near_only + far_only - neither))
    tails = np.concatenate([near, np.where(rise > 0, size, pixels)])
    heads = np.concatenate([far, np.where(rise > 0, pixels, size + 1)])
    capacities = np.concatenate([arcs, abs(rise)]).astype(np.int32)
    graph = coo_array((capacities, (tails, heads)), (size + 2, size + 2)).tocsr()
    return (-rise[rise < 0].sum() - maximum_flow(graph, size, size + 1).flow_value) / scale


def patchy_terms(height, width, count, seed):
    """Noisy costs that favour a label over whole patches, under boundaries that are dear."""
    cost, weight = random_terms(height, width, count, seed)
    patches, _ = random_terms(height // 8 + 1, width // 8 + 1, count, seed + 1000)
    return cost + patches.repeat(8, 1).repeat(8, 2)[:, :height, :width], weight**2 * (1 + seed)


def solved(cost, weight, connectivity):
    return minimise(problem_of(CPU, cost, weight), ExpansionParameters(connectivity=connectivity))


def boundary_cost(inside, weight, connectivity):
    problem = problem_of(CPU, np.zeros((2, *weight.shape)), weight)
    labels = problem.grid.upload(np.uint8(inside[None]))[0]
    return pairwise_energy(problem, connectivity).of(labels)


@both
@pytest.mark.parametrize("shape", [(3, 4), (4, 3), (1, 9), (9, 1)])
def test_two_labels_reach_the_brute_force_optimum(connectivity, shape):
    labellings = np.array(list(product((0, 1), repeat=math.prod(shape))))
    for seed in range(15):
        cost, weight = random_terms(*shape, 2, seed)
        least = energies(cost, weight, connectivity, labellings).min()
        solution = solved(cost, weight, connectivity)
        assert energies(cost, weight, connectivity, solution.labels) == pytest.approx(least)
        assert solution.energy == pytest.approx(least)


@both
def test_the_reference_cut_finds_the_best_of_all_moves(connectivity):
    moves = np.array(list(product((False, True), repeat=12)))
    for seed in range(6):
        cost, weight = random_terms(3, 4, 3, seed)
        labels = np.random.default_rng(seed).integers(0, 3, 12)
        after = energies(cost, weight, connectivity, np.where(moves, seed % 3, labels))
        gain = best_gain(cost, weight, connectivity, labels, seed % 3)
        assert gain == pytest.approx(after[0] - after.min(), abs=1e-3)


@both
@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("width", [32, 45])  # with and without padding between rows
def test_no_expansion_move_improves_the_result(connectivity, count, width):
    for seed in range(4):
        cost, weight = patchy_terms(50, width, count, seed)
        labels = solved(cost, weight, connectivity).labels
        for alpha in range(count):
            assert best_gain(cost, weight, connectivity, labels, alpha) < 0.005


@both
@pytest.mark.parametrize("seed", range(4))
def test_each_move_is_the_best_and_energy_never_rises_whatever_the_start(connectivity, seed):
    cost, weight = patchy_terms(24, 32, 4, seed)
    problem, rng = problem_of(CPU, cost, weight), np.random.default_rng(seed)
    plane = problem.grid.upload(rng.integers(0, 4, (1, *weight.shape), np.uint8))
    flows = tuple(np.float32(rng.normal(0, seed, (2, *problem.cost.shape))))
    labels = problem.grid.download(plane)[0]
    before = labels.copy()
    for turn, size in enumerate(expand(pairwise_energy(problem, connectivity), plane[0], flows)):
        gain = -np.diff(energies(cost, weight, connectivity, [before, labels]))[0]
        best = best_gain(cost, weight, connectivity, before, turn % 4)
        assert gain == pytest.approx(best, abs=0.02)
        assert gain > 0 if size else gain == 0
        assert size == (before != labels).sum()
        before = labels.copy()
    assert turn >= 4


@both
def test_a_tie_moves_nothing(connectivity):
    cost = np.zeros((2, 20, 20))
    cost[0, 2, 2] = cost[1, 17, 17] = 1
    problem = problem_of(CPU, cost, np.full((20, 20), 5.0))
    still = problem.grid.zeros(2)
    cutter = Cutter(pairwise_energy(problem, connectivity), (still, still))
    assert len(cutter.best_move(problem.grid.zeros(1, np.uint8)[0], 1)) == 0


@both
@pytest.mark.parametrize("axis", [0, 1])
def test_a_straight_boundary_costs_what_it_does_in_the_relaxation(connectivity, axis):
    _, weight = random_terms(12, 17, 2)
    inside = np.indices(weight.shape)[axis] > 5
    cost = 50.0 * np.array([inside, ~inside])
    relaxed = solve_relaxed(LELLMANN, problem_of(CPU, cost, weight), until(1e-5, 2000))
    energy = solved(cost, weight, connectivity).energy
    assert energy == pytest.approx(weight.take(5, axis).sum(), rel=1e-5)
    assert energy == pytest.approx(relaxed.energy, rel=1e-3)


@pytest.mark.parametrize(("connectivity", "most"), [(4, math.sqrt(2)), (8, 1.083)])
def test_a_slanted_boundary_costs_about_its_length(connectivity, most):
    y, x = np.indices((400, 200))
    slopes = np.array([0, 0.2, math.tan(math.pi / 8), 0.7, 1])
    costs = [boundary_cost(y > 50 + slope * x, np.ones(y.shape), connectivity) for slope in slopes]
    ratios = costs / (200 * np.hypot(1, slopes))
    assert (ratios.min(), ratios.max()) == pytest.approx((1, most), abs=0.006)


@pytest.mark.parametrize("value", [3, 5, 6, 7, 9, 4.5, "4", None])
def test_connectivity_is_4_or_8(value):
    with pytest.raises(InvalidParameterError, match=r"connectivity is .*; give 4 or 8"):
        ExpansionParameters(connectivity=value)

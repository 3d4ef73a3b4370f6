"""The tight relaxation."""

from itertools import combinations

import numpy as np
import pytest

from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.potts.chambolle import CHAMBOLLE
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import minimise_relaxed, solve_relaxed
from tests.engine import reference
from tests.engine.scenes import problem_of, random_terms, until

CPU = load_backend("cpu")


def triple_junction(side=48, radius=18):
    """Three sectors, and a disc around their meeting point in which all labels are free."""
    y, x = np.indices((side, side)) - (side - 1) / 2
    sector = (np.arctan2(y, x) + np.pi) // (2 * np.pi / 3) % 3
    outside = np.hypot(y, x) > radius
    return np.array([10.0 * ((sector != k) & outside) for k in range(3)]), np.ones((side, side))


def test_on_a_triple_junction_its_bound_is_above_lellmanns_optimum():
    problem = problem_of(CPU, *triple_junction())
    tight, loose = (solve_relaxed(r, problem, until(1e-3, 20_000)) for r in (CHAMBOLLE, LELLMANN))
    assert tight.stop_reason == loose.stop_reason == "converged"
    assert tight.energy * (1 - tight.gap) > 1.01 * loose.energy


def test_with_two_labels_the_relaxations_agree():
    problem = problem_of(CPU, *random_terms(20, 23, 2))
    tight, loose = (solve_relaxed(r, problem, until(1e-5, 5000)) for r in (CHAMBOLLE, LELLMANN))
    assert tight.energy == pytest.approx(loose.energy, rel=2e-5)


@pytest.mark.parametrize("shape", [(1, 9, 3), (10, 17, 3), (9, 11, 6)])
def test_the_optimum_is_the_references_and_lies_within_the_gap(shape):
    cost, weight = random_terms(*shape)
    _, optimum = reference.chambolle(cost, weight)
    for tolerance in (0.05, 2e-4):
        solution = solve_relaxed(CHAMBOLLE, problem_of(CPU, cost, weight), until(tolerance, 5000))
        assert solution.stop_reason == "converged"
        assert solution.energy * (1 - solution.gap) <= optimum * (1 + 1e-4)
        assert solution.energy >= optimum * (1 - 1e-4)


@pytest.mark.parametrize("iterations", [1, 10, 200])
def test_every_pair_meets_its_constraint_whenever_the_gap_is_read(iterations):
    cost, weight = random_terms(12, 14, 7)
    problem = problem_of(CPU, cost, weight)
    end = minimise_relaxed(problem, CHAMBOLLE, 0.0, iterations)
    px, py = problem.grid.download(end.px), problem.grid.download(end.py)
    spans = [np.hypot(px[a] - px[b], py[a] - py[b]) for a, b in combinations(range(7), 2)]
    assert 0.1 < (np.array(spans) / weight).max() <= 1 + 1e-5


@pytest.mark.parametrize("count", [8, 16])
def test_it_converges_where_many_labels_meet_under_a_strong_weight(count):
    cost, weight = random_terms(24, 24, count)
    for k, (y, x) in enumerate(np.random.default_rng(0).integers(24, size=(count, 2))):
        cost[:, y, x] = 2000 * (np.arange(count) != k)
    solution = solve_relaxed(CHAMBOLLE, problem_of(CPU, cost, 100 * weight), until(0.005, 5000))
    assert solution.stop_reason == "converged"

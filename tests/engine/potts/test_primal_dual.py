"""The solver's parts, and its optimum."""

import numpy as np
import pytest

from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.grid import Grid, cell
from scribblecut.engine.potts.chambolle import CHAMBOLLE
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import descend, solve_relaxed
from scribblecut.engine.potts.stencil import divergence, gradient
from tests.engine import reference
from tests.engine.scenes import problem_of, random_terms, until

CPU = load_backend("cpu")


@pytest.mark.parametrize("shape", [(1, 1), (5, 16), (6, 7)])
def test_divergence_is_minus_the_adjoint_of_the_gradient(shape):
    grid = Grid(CPU, *shape)
    u, px, py = np.random.default_rng(0).normal(size=(3, *shape))
    px[:, -1] = py[-1] = 0
    u, px, py = grid.upload(np.array([u, px, py]))
    total = 0
    for y, x in np.ndindex(shape):
        i = cell(y, x, grid.pitch)
        across, down = gradient(u, i, y, x, *shape, grid.pitch)
        total += across * px[i] + down * py[i] + u[i] * divergence(px, py, i, grid.pitch)
    assert total == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("count", [2, 3, 7, 64])
@pytest.mark.parametrize("spread", [0.01, 1, 1e6])
def test_the_primal_step_projects_onto_the_simplex_and_then_rests(count, spread):
    grid = Grid(CPU, 5, 21)
    start = np.float32(np.random.default_rng(count).normal(0, spread, (count, 5, 21)))
    u, ahead, none = grid.upload(start), grid.zeros(count), grid.zeros(count)
    for _ in range(2):
        grid.run(descend, count, 1.0, 1.0, none, grid.zeros(1), u, ahead, none, none)
        np.testing.assert_allclose(
            grid.download(u), reference.onto_simplex(np.float64(start)), atol=2e-5
        )


@pytest.mark.parametrize("shape", [(1, 9, 2), (9, 1, 3), (12, 16, 2), (13, 19, 5), (41, 43, 3)])
def test_the_optimum_is_the_references_and_lies_within_the_gap(shape):
    cost, weight = random_terms(*shape)
    u, optimum = reference.lellmann(cost, weight)
    for tolerance in (0.05, 1e-4):
        solution = solve_relaxed(LELLMANN, problem_of(CPU, cost, weight), until(tolerance, 5000))
        assert solution.stop_reason == "converged"
        assert solution.gap <= tolerance
        assert solution.energy * (1 - solution.gap) <= optimum * (1 + 1e-5)
        assert solution.energy >= optimum * (1 - 1e-5)
    # Where two labels share a pixel almost evenly, either may win.
    clear = u.max(0) > 0.6
    np.testing.assert_array_equal(solution.labels[clear], u.argmax(0)[clear])


def test_the_iteration_limit_is_kept_and_reported():
    solution = solve_relaxed(LELLMANN, problem_of(CPU, *random_terms(12, 12, 3)), until(0.0, 13))
    assert (solution.iterations, solution.stop_reason) == (13, "iteration-limit")
    assert solution.gap > 0


@pytest.mark.parametrize("upright", [True, False])
@pytest.mark.parametrize("relaxation", [LELLMANN, CHAMBOLLE])
def test_a_straight_boundary_costs_the_weight_for_each_pixel_of_its_length(relaxation, upright):
    cost = np.full((3, 10, 10), 50.0)
    cost[0, :5] = cost[2, 5:] = 0
    cost = cost.transpose(0, 2, 1) if upright else cost
    solution = solve_relaxed(
        relaxation, problem_of(CPU, cost, np.full((10, 10), 3.0)), until(1e-5, 500)
    )
    assert solution.energy == pytest.approx(30, rel=1e-4)

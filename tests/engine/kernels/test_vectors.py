"""The CPU back end: its arithmetic, its vector code, and the turns that it skips."""

import numba
import numpy as np
import pytest

from scribblecut.engine.kernels import cpu
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.kernels.language import bind, exp2, log2
from scribblecut.engine.potts import primal_dual
from scribblecut.engine.potts.lellmann import LELLMANN
from tests.engine.scenes import problem_of, random_terms, until


def uncached(kernel):
    return numba.njit(**cpu._OPTIONS)(bind(cpu._run, {"_first": cpu._helper(kernel)}, cpu._helper))


def exponentials(y, x, values, results):
    results[0][x] = exp2(values[0][x])
    results[1][x] = log2(values[1][x])


def test_exp2_and_log2_are_as_exact_as_stated():
    values = np.float32([np.linspace(-100, 100, 4096), np.geomspace(1e-30, 1e30, 4096)])
    results = np.zeros_like(values)
    uncached(exponentials)(1, 4096, (values, results))
    np.testing.assert_allclose(results[0], np.exp2(np.float64(values[0])), rtol=1e-5)
    np.testing.assert_allclose(results[1], np.log2(np.float64(values[1])), atol=1e-5)


def test_a_kernel_compiles_to_vector_code_with_no_calls():
    loop = uncached(primal_dual.descend)
    planes = np.ones((2, 80), np.float32)
    loop(1, 16, (1, 16, 16, 2, 0.5, 1.0, *[planes] * 6))
    code = loop.inspect_llvm(loop.signatures[0]).split("\n}\n")[0]
    arithmetic = [line for line in code.splitlines() if "= fmul" in line or "= fadd" in line]
    assert sum("<16 x float>" in line for line in arithmetic) > 0.8 * len(arithmetic) > 0
    assert not [line for line in code.splitlines() if " call " in line and "@llvm." not in line]


class EveryTurn(cpu.CpuBackend):
    """Whole passes in the plain order, as on a GPU."""

    def alternate(self, first, second, rows, columns):
        def take_turns(times, *arguments):
            for kernel in (first, second) * times:
                self.run(kernel, rows, columns, *arguments)

        return take_turns


def test_waves_and_skipped_blocks_do_not_change_the_answer():
    cost, weight = random_terms(45, 100, 3)
    cost[0, :, :40] = cost[1, :20, 40:] = 0
    ours, plain = (
        primal_dual.solve_relaxed(LELLMANN, problem_of(backend, cost, 4 * weight), until(0.0, 45))
        for backend in (load_backend("cpu"), EveryTurn())
    )
    np.testing.assert_array_equal(ours.labels, plain.labels)
    assert ours.energy == pytest.approx(plain.energy, rel=1e-5)
    assert ours.gap == pytest.approx(plain.gap, abs=1e-5)


def test_code_that_cannot_be_cached_still_runs():
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert cpu.jit(eval("lambda x: x + 1"))(1) == 2  # Numba finds no folder for this source.

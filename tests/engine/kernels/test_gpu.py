"""The GPU path without a GPU: its kernels compile, and stepped on the host they match the CPU."""

import importlib
import inspect
import pkgutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from scribblecut import engine
from scribblecut.core.methods.potts import PrimalDualParameters
from scribblecut.engine.kernels.backends import load_backend, resolve_device
from scribblecut.engine.kernels.grid import Grid
from scribblecut.engine.potts import primal_dual, segment
from scribblecut.engine.potts.chambolle import CHAMBOLLE
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.terms.colour import to_lab
from scribblecut.engine.terms.seeds import place_seeds
from scribblecut.errors import DeviceUnavailableError
from tests.engine import reference
from tests.engine.kernels.stepped_gpu import DeviceArray, SteppedGpu
from tests.engine.scenes import problem_of, random_terms, solve, stripes, until

RELAXATIONS = {"lellmann": LELLMANN, "chambolle": CHAMBOLLE}
WITHOUT_GPU_KERNELS = tuple(
    f"{engine.__name__}.{name}."
    for name in ("kernels", "mean_shift", "potts.expansion", "evidence.learned")
)
PARAMETERS = PrimalDualParameters(max_iterations=10)


@pytest.fixture(scope="module")
def gpu():
    return SteppedGpu()


def on_each_back_end(gpu, *request, **parameters):
    both = []
    with pytest.MonkeyPatch.context() as patch:
        for backend in (gpu.backend, load_backend("cpu")):
            patch.setattr("scribblecut.engine.solve.load_backend", lambda _, chosen=backend: chosen)
            both.append(solve(*request, **parameters))
    return both


@pytest.fixture(scope="module")
def runs(gpu):
    """For each method, a whole job on each back end, with two pyramid levels and an odd size."""
    image, marks, _ = stripes(7, 19, 3)
    parameters = {"max_iterations": 10, "soft_labels": True, "confidence": True}
    results = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(primal_dual, "_COARSEST", 50)
        for method in RELAXATIONS:
            gpu.downloads = 0
            both = on_each_back_end(gpu, image, marks, method, **parameters)
            results[method] = (*both, gpu.downloads)
    return results


@pytest.fixture(scope="module")
def auto_runs(gpu):
    """The default method on each back end, first at half size and then along the boundary."""
    image, marks, _ = stripes(20, 22, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scribblecut.engine.evidence.auto.partition._COARSEST", 0.5)
        return on_each_back_end(gpu, image, marks, "auto", confidence=True)


def test_a_stepped_job_of_the_default_method_matches_the_cpu(auto_runs):
    on_gpu, on_cpu = auto_runs
    assert (on_gpu.device, on_cpu.device) == ("gpu", "cpu")
    np.testing.assert_array_equal(on_gpu.labels, on_cpu.labels)
    np.testing.assert_allclose(on_gpu.confidence, on_cpu.confidence, atol=1e-3)
    assert on_gpu.energy == pytest.approx(on_cpu.energy, rel=1e-2)


@pytest.mark.parametrize("method", RELAXATIONS)
def test_a_stepped_job_matches_the_cpu(runs, method):
    on_gpu, on_cpu, _ = runs[method]
    assert (on_gpu.device, on_cpu.device) == ("gpu", "cpu")
    np.testing.assert_array_equal(on_gpu.labels, on_cpu.labels)
    np.testing.assert_allclose(on_gpu.soft_labels, on_cpu.soft_labels, atol=1e-3)
    np.testing.assert_allclose(on_gpu.confidence, on_cpu.confidence, atol=1e-3)
    assert on_gpu.energy == pytest.approx(on_cpu.energy, rel=1e-3)
    assert on_gpu.gap == pytest.approx(on_cpu.gap, abs=1e-3)


@pytest.mark.parametrize("method", RELAXATIONS)
def test_the_host_waits_only_for_the_checks_and_the_three_outputs(runs, method):
    on_gpu, _, downloads = runs[method]
    assert downloads == on_gpu.iterations // 10 + 3 == 5


@pytest.mark.parametrize("unit", [0.5, 3.0])
def test_stepped_costs_and_weights_match_the_cpu(unit):
    image, marks, _ = stripes(6, 16, 2, noise=12)
    seeds = replace(place_seeds(marks), unit=unit)
    backends = SteppedGpu().backend, load_backend("cpu")
    ours, theirs = (segment.build_problem(b, image, seeds, 2, PARAMETERS) for b in backends)
    np.testing.assert_allclose(ours.cost.data, theirs.cost, atol=5e-3)
    np.testing.assert_allclose(ours.weight.data, theirs.weight, rtol=1e-3)


@pytest.mark.parametrize("method", RELAXATIONS)
def test_the_stepped_solver_matches_the_reference(method):
    cost, weight = random_terms(4, 5, 3)
    problem = problem_of(SteppedGpu().backend, cost, weight)
    solution = primal_dual.solve_relaxed(RELAXATIONS[method], problem, until(1e-4, 500))
    u, optimum = getattr(reference, method)(cost, weight)
    assert solution.energy == pytest.approx(optimum, rel=2e-4)
    np.testing.assert_array_equal(solution.labels, u.argmax(0))


def all_kernels():
    """Every function in the engine that a back end can launch."""
    modules = [
        importlib.import_module(found.name)
        for found in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}.")
        if not found.name.startswith(WITHOUT_GPU_KERNELS)
    ]
    return {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__code__.co_varnames[1:2] == ("x",)
        and function.__annotations__.get("x") is int
        and name != "cell"
        and name[0] != "_"
    }


def transpile(kernel, arguments):
    """The CUDA source that CuPy writes at a first launch. Its transpiler's names are private."""
    from cupyx.jit import _compile, _cuda_typerules, _cuda_types

    from scribblecut.engine.kernels.gpu import compile_kernel

    types = [
        _cuda_types.CArray(value.data.dtype, value.data.ndim, True, True)
        if isinstance(value, DeviceArray)
        else _cuda_typerules.get_ctype_from_scalar("cuda", value)
        for value in arguments
    ]
    entry = compile_kernel(kernel)._func
    return _compile.transpile(entry, ["__global__"], "cuda", types, _cuda_types.void)


def compile_for_sm90(kernels):
    """The PTX of all kernels as one program, since CuPy's headers take seconds to parse."""
    import cupy
    from cuda.bindings import nvrtc
    from cuda.pathfinder import find_nvidia_header_directory

    headers = Path(cupy.__file__).parent / "_core/include"
    folders = [headers, *(headers / "cupy/_cccl").iterdir(), find_nvidia_header_directory("cudart")]
    options = ["-arch=sm_90", "-default-device", *kernels[0].options, *(f"-I{f}" for f in folders)]
    source = '#include "cupy/carray.cuh"\n#include "cupy/float16.cuh"\n'
    source += "".join(f"namespace n{i} {{\n{cuda.code}\n}}\n" for i, cuda in enumerate(kernels))
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    return ptx.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="the CUDA compiler is installed on Linux only")
@pytest.mark.usefixtures("runs", "auto_runs")
def test_every_kernel_compiles_for_sm90_in_single_precision_and_without_atomics(gpu):
    for dtype in (np.uint16, np.float32):
        to_lab(Grid(gpu.backend, 1, 2), np.arange(6, dtype=dtype).reshape(1, 2, 3))
    assert {kernel for kernel, _ in gpu.launches} == all_kernels()
    kernels = [transpile(kernel, arguments) for (kernel, _), arguments in gpu.launches.items()]
    ptx = compile_for_sm90(kernels)
    assert ptx.count(".entry ") == len(kernels)
    assert not any("pow(" in cuda.code for cuda in kernels)
    assert ".f64" not in ptx
    assert "atom." not in ptx


def test_auto_falls_back_to_the_cpu_and_gpu_does_not(monkeypatch):
    monkeypatch.setattr("scribblecut.engine.kernels.backends._why_no_gpu", lambda: "there is none")
    assert resolve_device("auto") == "cpu"
    with pytest.raises(DeviceUnavailableError, match="there is none"):
        resolve_device("gpu")

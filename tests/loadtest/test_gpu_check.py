"""The GPU check, as far as it goes without a GPU. It must work at its first chance on one."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from loadtest.gpu_parity import compare, describe, find_faults
from scribblecut import Result

ROOT = Path(__file__).parents[2]
# `make test` gives this Python 3.12 only the packages that the check says it needs.
BARE_PYTHON = ROOT / "build/gpu-host/bin/python"
LABELS = np.zeros((400, 600), np.uint8)
ON_CPU = Result(LABELS, (0, 1), "lellmann", "cpu", 5000.0, 0.02, 10, "converged", {})


def on_bare_host(*arguments):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""}
    command = [BARE_PYTHON, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_bare_host_is_bare_and_loads_the_gpu_back_end():
    code = """if True:
        import importlib.util as u, json, sys, scribblecut.engine.kernels.gpu
        ours = ("cachetools", "pillow_heif", "maxflow", "grpc", "typer")
        print(json.dumps([sys.version_info[:2], [name for name in ours if u.find_spec(name)]]))"""
    ended = on_bare_host("-c", code)
    assert json.loads(ended.stdout or "null") == [[3, 12], []], ended.stderr


@pytest.mark.timeout(600)  # It compiles the kernels for another Python.
def test_a_rehearsal_there_passes_each_method_skips_the_rest_and_is_no_success():
    ended = on_bare_host("loadtest/gpu_check.py", "--device=cpu", "--small")
    lines = ended.stdout.splitlines()
    assert lines[-1] == "3 passed, 0 failed, 2 skipped", ended.stderr
    assert "learned: skipped: it needs the module cachetools" in lines
    assert "worker: skipped: it needs the module typer" in lines
    assert (ended.returncode, ended.stderr) == (3, "Nothing was checked on a GPU.\n")


def test_with_no_gpu_it_checks_nothing_and_says_so():
    ended = on_bare_host("loadtest/gpu_check.py")
    assert (ended.returncode, ended.stdout) == (3, "")
    assert ended.stderr.startswith("Nothing was checked: ")


def case(name="a", rows_changed=0, **changes):
    labels = LABELS.copy()
    labels[:rows_changed] = 1
    on_gpu = replace(ON_CPU, **{"labels": labels, "device": "gpu"} | changes)
    return compare(name, [on_gpu, on_gpu], ON_CPU, "gpu")


def test_a_near_tie_in_one_case_passes_and_is_named():
    cases = [case()] * 7 + [case("tie", rows_changed=20, energy=5040.0)]
    assert find_faults(cases) == []
    assert "Worst labels: tie, 95.00%. Worst energy: tie" in describe(cases)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"energy": 5300.0}, "the energy is not the CPU's for bad"),
        ({"energy": 9000.0, "gap": 0.9}, "the energy is not the CPU's for bad"),
        ({"energy": float("nan")}, "the energy is not the CPU's for bad"),
        ({"device": "cpu"}, "bad: it ran on the cpu"),
        ({"rows_changed": 100}, "too few labels are the CPU's: median 100.00%, mean 96.88%"),
    ],
)
def test_one_wrong_case_among_right_ones_fails(changes, fault):
    assert fault in find_faults([case()] * 7 + [case("bad", **changes)])


def test_a_small_error_in_every_case_fails():
    assert find_faults([case(rows_changed=3)] * 8) == [
        "too few labels are the CPU's: median 99.25%, mean 99.25%"
    ]


def test_only_where_costs_follow_the_labels_may_one_energy_differ():
    off = case(energy=6000.0)
    assert find_faults([case()] * 7 + [off], fixed_costs=False) == []
    assert find_faults([case()] * 18 + [off] * 2, fixed_costs=False)


def test_labels_that_do_not_repeat_and_a_wrong_confidence_fail():
    on_cpu = replace(ON_CPU, confidence=np.ones(LABELS.shape, np.float32))
    first = replace(on_cpu, device="gpu", confidence=on_cpu.confidence / 2)
    faults = compare("a", [first, replace(first, labels=LABELS + 1)], on_cpu, "gpu").faults
    assert faults == ("it does not repeat", "confidence is off by 0.500")

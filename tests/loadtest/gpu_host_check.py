"""Fitting and the whole service under a GPU host's Python 3.12. Run by `make test-learned`."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("scribblecut", "gateway/scribblecut_gateway", "worker/scribblecut_worker", "training")


def on_host(*arguments):
    command = [ROOT / "build/gpu-host-full/bin/python", *arguments]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/gateway:{ROOT}/worker"}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_every_module_of_the_product_and_of_training_imports():
    modules = [
        ".".join(path.relative_to((ROOT / package).parent).with_suffix("").parts)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        # This one needs CuPy, so test_gpu_check.py imports it.
        if path != ROOT / "scribblecut/engine/kernels/gpu.py"
    ]
    assert "training.__main__" in modules
    names = ", ".join(module.removesuffix(".__init__") for module in modules)
    ended = on_host("-c", f"import sys, {names}; print(*sys.version_info[:2])")
    assert ended.stdout == "3 12\n", ended.stderr


@pytest.mark.timeout(600)
def test_a_rehearsal_passes_the_parts_that_a_bare_host_skips():
    ended = on_host("loadtest/gpu_check.py", "--device=cpu", "--only", "worker", "learned")
    assert {"worker: passed", "learned: passed"} <= set(ended.stdout.splitlines()), ended

import time

import numpy as np
import pytest
from scribblecut_worker import work
from scribblecut_worker.runner import Runner

from scribblecut.engine.cache import CACHE
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.ledger_rig import LedgerRig

FAULTS = [(KeyError("secret"), "whose log"), (MemoryError("secret"), "memory")]
CAPACITY = 2**15  # bytes: the pixels of fewer than four images


@pytest.fixture
def rig(redis_url, redis):
    return LedgerRig(redis_url, redis)


def solve_by(monkeypatch, action):
    def run(*_):
        raise action() if callable(action) else action

    monkeypatch.setattr(work, "apply_edit", run)
    monkeypatch.setattr(work, "new_solver", lambda _: object())


@pytest.mark.parametrize(("fault", "words"), FAULTS)
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_fault_fails_the_job_without_internals_and_ends_a_gpus_process(
    rig, monkeypatch, device, fault, words
):
    solve_by(monkeypatch, fault)
    runner = Runner(rig.worker(device), 0)
    job = rig.submit()
    assert runner.run(job) == (device == "cpu")
    error = rig.job(job).error
    assert error.reason == "JOB_FAILED"
    assert words in error.message
    assert "secret" not in error.message


@pytest.mark.parametrize("fault", [fault for fault, _ in FAULTS])
def test_a_job_that_a_gpu_fails_goes_to_a_cpu_unless_it_asked_for_the_gpu(rig, monkeypatch, fault):
    on_cpu, on_gpu = Runner(rig.worker(), 0), Runner(rig.worker("gpu"), 0)
    either, outright = rig.submit(), rig.submit(device="gpu")
    with monkeypatch.context() as patch:
        solve_by(patch, fault)
        assert not any([on_gpu.run(either), on_gpu.run(outright)])
    assert all([on_cpu.run(either), on_cpu.run(outright)])
    assert rig.job(either).result.diagnostics.device == pb.DEVICE_CPU
    assert rig.job(outright).error.reason == "JOB_FAILED"
    assert rig.run(rig.store.read_status()).totals["moved"] == 1


def test_a_solve_is_left_once_its_job_is_cancelled(rig, monkeypatch):
    def cancel_and_go_on():
        rig.do("cancel", job)
        time.sleep(30)
        pytest.fail("the solve went on")

    solve_by(monkeypatch, cancel_and_go_on)
    job = rig.submit()
    assert Runner(rig.worker(), 0).run(job)
    assert rig.job(job).state == pb.JOB_STATE_CANCELLED


def test_prepared_images_are_kept_within_their_bytes(rig, monkeypatch):
    runner, images = Runner(rig.worker(), CAPACITY), [rig.upload() for _ in range(5)]
    for image in images:
        runner.run(rig.submit(image))
    assert 0 < len(runner.prepared) < 5
    assert CAPACITY / 4 < runner.prepared.currsize <= CAPACITY
    monkeypatch.setattr(work, "new_solver", None)
    runner.run(job := rig.submit(images[-1]))
    assert rig.job(job).state == pb.JOB_STATE_SUCCEEDED


def test_one_callers_regions_are_no_use_to_another(rig):
    runner, sizes = Runner(rig.worker(), 0), []
    CACHE.clear()
    for caller in ("me", "me", "you"):
        runner.run(rig.submit(method="mean-shift", caller=caller))
        sizes.append(CACHE.nbytes)
    np.testing.assert_array_equal(sizes, np.multiply(sizes[0], (1, 1, 2)))
    assert sizes[0] > 0

"""Without the extra, or a worker that has it; and the way of its jobs, which needs no model."""

import sys

import pytest
from scribblecut_gateway.state import jobs
from scribblecut_worker.attempts import Attempts

import scribblecut
from scribblecut import errors
from scribblecut.jobs.ledger import Policy
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchSettings
from tests.support.ledger_rig import LedgerRig
from tests.support.service import two_halves

says_what_to_install = pytest.raises(errors.MethodUnavailableError, match=r"scribblecut\[learned\]")


def test_the_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with says_what_to_install:
        scribblecut.segment(*two_halves(), method="learned")


def test_a_service_that_lacks_it_says_so_at_once(client):
    image, scribbles = two_halves()
    for call in (client.segment, client.submit):
        with says_what_to_install:
            call(client.upload(image, method="learned"), scribbles, method="learned")
    with says_what_to_install:
        client.batches.create(BatchSettings(method="METHOD_LEARNED", exports={"formats": ["png"]}))
    with client.session(image, method="learned") as session, says_what_to_install:
        session.add(scribbles)


def test_only_a_worker_that_has_it_gets_its_jobs_and_a_gpus_go_to_such_a_cpu(redis_url, redis):
    rig = LedgerRig(redis_url, redis)
    plain = rig.worker()
    cpu, gpu = (
        Attempts(redis_url, f"{d}-2", d, Policy(600), methods=["learned"]) for d in ("cpu", "gpu")
    )
    for worker in (cpu, gpu):
        worker.heartbeat()
    job, other = rig.submit(method="learned"), rig.submit(device="cpu")
    assert (rig.waiting("gpu"), rig.waiting("cpu")) == (1, 1)
    gpu.fail(gpu.claim(job), errors.JobFailedError("fault"), elsewhere="cpu")
    assert plain.claim(job) is None
    assert cpu.claim(job)
    assert cpu.claim(other)


def test_accepted_work_outlasts_its_last_worker_and_preparing_crowds_out_no_call(redis_url, redis):
    rig = LedgerRig(redis_url, redis)
    Attempts(redis_url, "cpu-2", "cpu", Policy(600), methods=["learned"]).heartbeat()
    image = rig.upload()
    for _ in range(5):
        rig.run(jobs.prepare(rig.ledger, image.name, pb.METHOD_LEARNED))
    assert rig.waiting() == 1
    job = rig.submit(method="learned")
    redis.delete("scribblecut:workers:cpu", "scribblecut:workers:cpu+learned")
    rig.reap(), rig.reap()
    assert rig.job(job).state == pb.JOB_STATE_QUEUED

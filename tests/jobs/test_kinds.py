"""A job says what kind it is. One that 0.1.0 stored does not, and is still claimed as its kind."""

import pytest
from scribblecut_gateway.state import jobs
from scribblecut_gateway.state.sessions import HeldSession, Work
from scribblecut_worker.attempts import Attempts
from scribblecut_worker.work import BY_KIND

from scribblecut.core.history import Change
from scribblecut.jobs.kinds import JobKind
from scribblecut.jobs.ledger import Policy
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.ledger_rig import LedgerRig


def queue_edit(rig):
    start = pb.EditRequest(start={"image": {"handle": rig.upload().name}})
    session, _ = rig.run(HeldSession.open(rig.ledger, start))
    work = Work(Change(0, [pb.Prompts()], 1), pb.Exports(), [])
    rig.run(session.submit("edit", work, jobs.Plan("cpu", 0)))


def queue_item(rig):
    batch = {"id": "b", "name": "", "route": "cpu", "retention": 60_000, "fingerprint": ""}
    rig.run(rig.ledger.admit("create_batch", {"settings": b""}, **batch))
    rig.run(rig.ledger.admit("feed_batch", {"1": b"item"}, id="b", names=["a"], first=0))


QUEUE = {
    JobKind.SOLVE: LedgerRig.submit,
    JobKind.EDIT: queue_edit,
    JobKind.ITEM: queue_item,
    JobKind.PREPARE: lambda r: r.run(jobs.prepare(r.ledger, r.upload().name, pb.METHOD_LEARNED)),
}


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "as 0.1.0 stored it"])
@pytest.mark.parametrize("kind", JobKind)
def test_a_job_is_claimed_as_its_kind(redis_url, redis, kind, stored):
    rig = LedgerRig(redis_url, redis)
    worker = Attempts(redis_url, "cpu-1", "cpu", Policy(600), methods=["learned"])
    worker.heartbeat()
    QUEUE[kind](rig)
    (key,) = redis.keys("scribblecut:job:*")
    assert redis.hget(key, "kind").decode() == kind
    if not stored:
        redis.hdel(key, "kind")
    assert worker.claim(key.decode().removeprefix("scribblecut:job:")).kind is kind


def test_a_worker_knows_every_kind():
    assert BY_KIND.keys() == set(JobKind)

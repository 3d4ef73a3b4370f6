"""A session gives the same labels whichever worker takes each edit, and whatever that has kept."""

import random
import secrets

import numpy as np
import pytest
from scribblecut_gateway.state.jobs import Plan
from scribblecut_gateway.state.sessions import HeldSession, Work
from scribblecut_worker import boards
from scribblecut_worker.runner import Runner

import scribblecut
from scribblecut import wire
from scribblecut.core.history import Change
from scribblecut.core.prompts import Prompts
from scribblecut.formats.requests import load_prompts
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_error
from tests.support.ledger_rig import LedgerRig
from tests.support.service import outcome, random_edits, squares

IMAGE, TRUTH, BOXES = squares()


class Stepped:
    """A session whose next edit goes to `runner`. Each answer is that of resuming it."""

    def __init__(self, rig, changes_only=True):
        self.rig, self.runner = rig, self.new_runner(rig)
        start = {"image": {"handle": rig.upload(IMAGE).name}, "changes_only": changes_only}
        self._open(start=start)

    @staticmethod
    def new_runner(rig):
        return Runner(rig.worker(), 2**24)

    def add(self, prompts=None, **fields):
        wire.write_prompts(message := pb.Prompts(), prompts or load_prompts(**fields))
        job, work = secrets.token_hex(8), Work(Change(0, [message], self._next), pb.Exports(), [])
        self.rig.run(self._held.submit(job, work, Plan("cpu", 0)))
        self.runner.run(f"me-{job}")
        if (ended := self.rig.job(job)).HasField("error"):
            raise decode_error(ended.error)
        return self._open(resume=self._held.id)

    def remove(self, label):
        return self.add(Prompts(remove=(label,)))

    def undo(self):
        undone = len(self.rig.run(self._held.read_top_steps(1)))
        self.rig.run(self._held.undo(Change(undone, [], self._next)))
        return self._open(resume=self._held.id)

    def _open(self, **first):
        self._held, reply = self.rig.run(HeldSession.open(self.rig.ledger, pb.EditRequest(**first)))
        self._next = reply.last_edit + 1
        return wire.follow_changes(reply.result, None)[1] if reply.HasField("result") else None


@pytest.fixture
def rig(redis_url, redis):
    return LedgerRig(redis_url, redis)


@pytest.mark.parametrize("changes_only", [False, True], ids=["whole", "changes"])
def test_edits_on_old_and_new_workers_give_what_they_give_in_process(rig, changes_only):
    rng, remote = random.Random(3), Stepped(rig, changes_only)
    local, runners = (
        scribblecut.Session(IMAGE, device="cpu"),
        [Stepped.new_runner(rig) for _ in "ab"],
    )
    for name, arguments in random_edits(rng, 90):
        remote.runner = rng.choice([*runners, *runners, Stepped.new_runner(rig)])
        ours, theirs = (outcome(getattr(s, name), **arguments) for s in (remote, local))
        np.testing.assert_equal(ours, theirs)


def test_a_worker_replays_only_the_steps_that_it_has_not_seen(rig, monkeypatch):
    def replays(edits):
        read.clear()
        for n in range(edits):
            remote.add(mask=np.where(2 + n % 12 == TRUTH, TRUTH, 1), keep=True)
        return len(read)

    remote, read, read_step = Stepped(rig), [], boards.read_step
    monkeypatch.setattr(boards, "read_step", lambda *both: read.append(1) or read_step(*both))
    first = remote.runner
    assert replays(40) == 0
    for _ in range(5):
        remote.undo()
    assert replays(1) == 0
    remote.runner = Stepped.new_runner(rig)
    assert (replays(1), replays(19)) == (36, 0)
    remote.runner = first
    assert replays(1) == 20

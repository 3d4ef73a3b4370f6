"""How batches share the workers."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from scribblecut_gateway.rpc.batches import BatchService
from scribblecut_gateway.rpc.call_metrics import Metrics
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.rpc.keys import ApiKeys
from scribblecut_gateway.state.jobs import segment

from scribblecut import wire
from scribblecut.formats.requests import build_request
from scribblecut.v1 import batches_pb2 as pb
from tests.support.ledger_rig import LedgerRig
from tests.support.service import two_halves


class Office(LedgerRig):
    """One worker, which the test steps, and the batch calls of any caller."""

    def __init__(self, *given, **settings):
        super().__init__(*given, **settings)
        self.hands = self.worker()

    def call(self, method, caller="me", **fields):
        """The reply, or the message of the status."""
        keys, said = ApiKeys(self.store.settings), []
        keys.caller = lambda _: caller
        context = SimpleNamespace(
            invocation_metadata=tuple, time_remaining=lambda: None, set_details=said.append
        )
        context.set_code = context.set_trailing_metadata = id
        context.done = bool
        service = BatchService(Calls(self.store, keys, Metrics(), asyncio.Event()))
        return (
            self.run(getattr(service, method)(getattr(pb, f"{method}Request")(**fields), context))
            or said[0]
        )

    def batch(self, ids, caller="me", seal=True):
        batch = self.call("CreateBatch", caller, settings={"exports": {"formats": ["png"]}}).batch
        self.call("FeedBatch", caller, batch_id=batch.id, items=[{"id": n} for n in ids], seal=seal)
        return batch.id

    def take(self, queue="items"):
        message = self.redis.rpop(f"scribblecut:queue:cpu:{queue}")
        return self.hands.claim(json.loads(message)["headers"]["id"])

    def work(self):
        """Returns the item's id. One that starts with `slow` is."""
        claim = self.take()
        name = pb.BatchItem.FromString(claim.request).id
        time.sleep(0.1 * name.startswith("slow"))
        self.hands.commit(claim, b"")
        return name


@pytest.fixture
def office(redis_url, redis):
    return Office(redis_url, redis)


def test_only_a_small_window_is_queued_and_a_deleted_batch_leaves_nothing(office):
    batch = office.batch(map(str, range(500)))
    assert [office.work() for _ in range(3)] == ["0", "1", "2"]
    assert (office.waiting(), len(office.records()) < 20) == (1, True)
    running = office.take()
    office.call("DeleteBatch", batch_id=batch)
    assert not office.hands.commit(running, b"")
    office.redis.delete("scribblecut:queue:cpu:items")
    office.reap()
    assert office.records() == []


def test_callers_share_the_workers_time_and_a_callers_batches_take_turns(office):
    office.batch(f"slow {n}" for n in range(50))
    for name in "ab":
        office.batch((f"{name} {n}" for n in range(50)), caller="you")
    order = [office.work()[0] for _ in range(30)]
    assert 1 <= order.count("s") <= 8
    assert abs(order.count("a") - order.count("b")) <= 1


def test_callers_who_wait_go_first_but_not_for_ever(office):
    office.batch("ab")
    message = wire.encode_request(build_request(*two_halves()))

    async def while_a_call_waits():
        call = asyncio.create_task(segment(office.ledger, message))
        while not office.redis.exists("scribblecut:queue:cpu:calls"):
            await asyncio.sleep(0.01)
        claims = [office.take() for _ in range(6)]
        call.cancel()
        return [claim is not None for claim in claims]

    assert office.run(while_a_call_waits()) == [False] * 4 + [True, False]


def test_feeding_and_collecting_may_be_repeated_and_each_item_ends_once(office):
    batch = office.batch("ab", seal=False)
    for _ in range(2):
        items = [{"id": name} for name in "bca"]
        fed = office.call("FeedBatch", batch_id=batch, items=items, first_index=1, seal=True).batch
    assert (fed.fed, fed.state) == (4, pb.BATCH_STATE_SEALED)
    assert "past the items" in office.call("FeedBatch", batch_id=batch, first_index=9)
    assert "sealed" in office.call("FeedBatch", batch_id=batch, items=items, first_index=4)
    assert [office.work() for _ in range(3)] == [*"abc"]
    expected = [("a", "an earlier item has the same id"), ("a", ""), ("b", ""), ("c", "")]
    for collected in (0, 0, 3):
        reply = office.call("CollectBatch", batch_id=batch, collected=collected)
        assert [(o.item_id, o.error.message) for o in reply.outcomes] == expected[collected:]
    assert (reply.batch.state, reply.batch.failed) == (pb.BATCH_STATE_FINISHED, 1)
    assert "less than it was" in office.call("CollectBatch", batch_id=batch, collected=2)


def test_an_item_that_kills_its_workers_fails_alone(office):
    batch, office.hands = office.batch("ab"), office.worker("cpu-doomed", lease=0)
    for _ in range(3):
        assert office.take()
        office.reap()
    assert office.work() == "b"
    outcomes = office.call("CollectBatch", batch_id=batch).outcomes
    assert [(o.item_id, o.error.reason) for o in outcomes] == [("a", "JOB_FAILED"), ("b", "")]


def test_a_cancelled_batch_frees_its_items_storage(office):
    batch = office.batch([], seal=False)
    items = [{"id": name, "image": {"encoded": bytes(100_000)}} for name in "abc"]
    office.call("FeedBatch", batch_id=batch, items=items)
    office.call("CancelBatch", batch_id=batch)
    assert int(office.redis.hget("scribblecut:usage", "bytes")) < 2000


def test_a_batch_for_the_gpu_fails_when_the_last_gpu_worker_goes(office):
    gpu = office.worker("gpu")
    settings = {"exports": {"formats": ["png"]}, "device": "DEVICE_GPU"}
    batch = office.call("CreateBatch", settings=settings).batch.id
    office.call("FeedBatch", batch_id=batch, items=[{"id": name} for name in "abc"], seal=True)
    gpu.heartbeat(leaving=True)
    office.reap()
    office.make_due("waiting:gpu:items")
    office.reap()
    outcomes = office.call("CollectBatch", batch_id=batch).outcomes
    assert [outcome.error.reason for outcome in outcomes] == ["DEVICE_UNAVAILABLE"] * 3


def test_a_cancelled_batch_keeps_its_outcomes_and_no_other_caller_sees_it(office):
    batch = office.batch("abc")
    office.work()
    for method in ("CancelBatch", "CollectBatch", "FeedBatch"):
        assert "unknown" in office.call(method, "you", batch_id=batch)
    assert [len(office.call("ListBatches", caller).batches) for caller in ("me", "you")] == [1, 0]
    assert office.call("CancelBatch", batch_id=batch).batch.state == pb.BATCH_STATE_CANCELLED
    assert office.take() is None
    assert [o.item_id for o in office.call("CollectBatch", batch_id=batch).outcomes] == ["a"]

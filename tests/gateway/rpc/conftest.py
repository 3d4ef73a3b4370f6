import queue
from types import SimpleNamespace

import grpc
import pytest
from redis import Redis

from scribblecut import sample
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from tests.support.service import ENDLESS, eventually, two_halves


@pytest.fixture
def connect(stack, client):
    """Opens a stream, by default on a new session."""
    with grpc.insecure_channel(stack.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:

        def opened(**first):
            requests = queue.SimpleQueue()
            call = SegmentationServiceStub(channel).Edit(iter(requests.get, None), timeout=60)
            call.add_callback(lambda: requests.put(None))

            def send(*edits):
                for edit in edits:
                    requests.put(pb.EditRequest(**edit))

            def hear():
                reply = next(call)
                return (
                    reply.first_edit,
                    reply.last_edit,
                    reply.error.reason or reply.result.label_ids,
                )

            send(first or {"start": {"image": {"handle": client.upload(two_halves()[0]).handle}}})
            return SimpleNamespace(send=send, hear=hear, call=call, opening=next(call))

        yield opened


@pytest.fixture
def held_up(stack, client):
    """Keeps the worker busy. The result waits until the job of an edit covers a number."""
    blocker = client.submit(sample.IMAGE, sample.STROKES, **ENDLESS)
    eventually(lambda: client.get(blocker).state == "running")
    redis = Redis.from_url(stack.redis_url)

    def release_at(number):
        def covered():
            return [redis.hget(key, "covers") for key in redis.keys("scribblecut:job:*")]

        eventually(lambda: b"%d" % number in covered(), seconds=10)
        client.delete_job(blocker)

    yield release_at
    client.delete_job(blocker)

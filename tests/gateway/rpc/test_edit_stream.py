"""The editing stream, message by message, against sessions in process."""

import queue
import random
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from redis import Redis

import scribblecut
from scribblecut import Stroke, errors, sample, wire
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from tests.support.service import ENDLESS, eventually, two_halves

IMAGE, SCRIBBLES = two_halves()
UNDO = {"undo": {}}


def click(label, x=10):
    return {
        "add": {
            "strokes": [
                {"label": label, "points": [{"x": x, "y": 3 * label}], "diameter_pixels": 1}
            ]
        }
    }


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

            send(first or {"start": {"image": {"handle": client.upload(IMAGE).handle}}})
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


def test_edits_that_wait_together_get_one_reply_and_are_still_undone_one_by_one(connect, held_up):
    stream = connect()
    stream.send(click(1), click(2), click(3), click(4), UNDO)
    held_up(5)
    assert stream.hear() == (1, 5, [1, 2, 3])
    for number, ids in enumerate(([1, 2], [0, 1], [], []), 6):
        stream.send(UNDO)
        assert stream.hear() == (number, number, ids)


def test_a_bad_edit_fails_alone_even_among_others(connect, held_up):
    cut_short = {
        "add": {
            "scribbles": {"raster": {"width": 64, "height": 48, "channels": 1, "sample_type": 1}}
        }
    }
    too_many = pb.Prompts()
    wire.write_image(too_many.scribbles, np.resize(np.arange(99, dtype=np.uint8), (48, 64)))
    stream = connect()
    stream.send(click(1), {"add": too_many}, click(2), cut_short, click(3, x=900), click(4))
    held_up(3)
    outcomes = [[0, 1], "LIMIT_EXCEEDED", [1, 2], "INVALID_PROMPT", "INVALID_PROMPT", [1, 2, 4]]
    assert [stream.hear() for _ in outcomes] == [(n, n, o) for n, o in enumerate(outcomes, 1)]


def test_an_addition_that_passed_only_with_the_next_is_undone_with_it(connect, held_up):
    blank, stream = pb.Prompts(), connect()
    wire.write_image(blank.scribbles, np.zeros_like(SCRIBBLES))
    stream.send({"add": blank}, click(2))
    held_up(2)
    assert stream.hear() == (1, 2, [1, 2])
    stream.send(UNDO)
    assert stream.hear() == (3, 3, [])


def test_a_resumed_session_goes_on_where_it_was_and_shuts_out_the_old_stream(connect):
    old = connect()
    old.send(click(2) | {"number": 7})
    old.hear()
    new = connect(resume=old.opening.session_id)
    assert (new.opening.last_edit, new.opening.result.label_ids) == (7, [1, 2])
    old.send(click(5))
    with pytest.raises(grpc.RpcError, match="another stream"):
        old.hear()
    new.send(click(3), {"end": {}})
    assert [(r.last_edit, r.result.label_ids) for r in new.call] == [(8, [2, 3])]
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        connect(resume=old.opening.session_id)


@pytest.mark.parametrize("edit", [{}, {"resume": "a"}, click(1) | {"number": -1}])
def test_a_message_out_of_place_ends_the_stream_with_its_cause(connect, edit):
    stream = connect()
    stream.send(edit)
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        stream.hear()


@pytest.mark.parametrize(
    "options", [{}, {"background": 3, "confidence": True}, {"method": "lellmann"}]
)
def test_any_run_of_edits_gives_what_it_gives_in_process(client, options):
    rng, local = random.Random(0), scribblecut.Session(IMAGE, device="cpu", **options)

    def outcome(call, **prompts):
        try:
            result = call(**prompts)
        except errors.ScribblecutError as error:
            return repr(error)
        return result and (result.labels, result.label_ids, result.energy, result.confidence)

    with client.session(IMAGE, **options) as remote:
        for _ in range(25):
            x, y = rng.randrange(72), rng.randrange(48)
            stroke = {"strokes": [Stroke(rng.choice([1, 3, 300]), [(x, y)], 3)]}
            box = {"box": (x - 30, 5, x + 9, 40), "box_label": rng.choice([2, 3])}
            prompts = rng.choice(
                [stroke, stroke, stroke, box, {"scribbles": SCRIBBLES}, {}, None, None]
            )
            ours, theirs = (
                outcome(session.undo) if prompts is None else outcome(session.add, **prompts)
                for session in (remote, local)
            )
            np.testing.assert_equal(ours, theirs)

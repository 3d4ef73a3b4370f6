"""The editing stream, message by message, against sessions in process."""

import random

import grpc
import numpy as np
import pytest

import scribblecut
from scribblecut import Stroke, errors, wire
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.pictures import encode
from tests.support.service import two_halves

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


def test_edits_that_wait_together_get_one_reply_and_are_still_undone_one_by_one(connect, held_up):
    stream = connect()
    stream.send(click(1), click(2), click(3), click(4), UNDO)
    held_up(5)
    assert stream.hear() == (1, 5, [0, 1, 2, 3])
    for number, ids in enumerate(([0, 1, 2], [0, 1], [], []), 6):
        stream.send(UNDO)
        assert stream.hear() == (number, number, ids)


def test_a_bad_edit_fails_alone_even_among_others(connect, held_up):
    cut_short = {
        "add": {
            "scribbles": {"raster": {"width": 64, "height": 48, "channels": 1, "sample_type": 1}}
        }
    }
    too_many = pb.Prompts()
    wire.write_image(too_many.scribbles, np.arange(48 * 64, dtype=np.uint16).reshape(48, 64))
    stream = connect()
    stream.send(click(1), {"add": too_many}, click(2), cut_short, click(3, x=900), click(4))
    held_up(3)
    outcomes = [[0, 1], "LIMIT_EXCEEDED", [0, 1, 2], *["INVALID_PROMPT"] * 2, [0, 1, 2, 4]]
    assert [stream.hear() for _ in outcomes] == [(n, n, o) for n, o in enumerate(outcomes, 1)]


def test_an_addition_that_passed_only_with_the_next_is_undone_with_it(connect, held_up):
    """A paper's method counts its labels as it solves, which it does once for merged edits."""
    too_many, over_them = pb.Prompts(), pb.Prompts()
    wire.write_image(too_many.scribbles, np.resize(np.arange(99, dtype=np.uint8), (48, 64)))
    wire.write_image(over_them.scribbles, np.tile(np.uint8([3, 7]).repeat(32), (48, 1)))
    stream = connect(start={"image": {"encoded": encode(IMAGE)}, "method": "METHOD_LELLMANN"})
    stream.send(click(2), {"add": too_many}, {"add": over_them})
    held_up(3)
    assert stream.hear() == (1, 3, [1, 3, 7])
    stream.send(UNDO)
    assert stream.hear() == (4, 4, [1, 2])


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
    assert [(r.last_edit, r.result.label_ids) for r in new.call] == [(8, [1, 2, 3])]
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

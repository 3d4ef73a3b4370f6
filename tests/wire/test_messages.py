from dataclasses import asdict, fields, replace
from typing import get_args

import numpy as np
import pytest
from google.protobuf.descriptor import FieldDescriptor

from scribblecut import errors, wire
from scribblecut.core.board import Notes
from scribblecut.core.methods import DEVICES, METHODS
from scribblecut.core.objects import ObjectSummary
from scribblecut.core.prompts import Prompts
from scribblecut.core.result import Result, StopReason
from scribblecut.core.shapes import Stroke
from scribblecut.formats.requests import build_request
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredNotes
from scribblecut.wire import statuses
from tests.support.service import two_halves


def across(message):
    return type(message).FromString(message.SerializeToString())


def test_the_contract_has_exactly_the_methods_parameters():
    kinds = {
        float: FieldDescriptor.TYPE_DOUBLE,
        int: FieldDescriptor.TYPE_INT32,
        bool: FieldDescriptor.TYPE_BOOL,
    }
    in_python = {
        (spec.name, kinds[type(spec.default)], True)
        for method in METHODS.values()
        for spec in fields(method.parameters)
    }
    assert {(f.name, f.type, f.has_presence) for f in pb.Parameters.DESCRIPTOR.fields} == in_python


@pytest.mark.parametrize(
    ("field", "enum", "words"),
    [
        ("method", pb.Method, METHODS),
        ("device", pb.Device, DEVICES),
        ("stop_reason", pb.StopReason, get_args(StopReason)),
    ],
)
def test_the_contract_has_exactly_pythons_choices(field, enum, words):
    spelt = [wire.enum_word(pb.Diagnostics(**{field: n}), field) for n in enum.values() if n]
    assert sorted(spelt) == sorted(words)


def test_the_contract_has_exactly_the_fields_of_prompts():
    assert set(pb.Prompts.DESCRIPTOR.fields_by_name) == {spec.name for spec in fields(Prompts)}


def test_a_step_stores_all_of_an_objects_notes():
    stored = set(StoredNotes.DESCRIPTOR.fields_by_name) - {"label", "gone"}
    assert stored == {spec.name for spec in fields(Notes)}


def test_every_error_of_a_call_has_a_code_and_a_reason_of_its_own():
    kinds = {kind for kind in vars(errors).values() if isinstance(kind, type)}
    assert kinds - {errors.SetupError} == statuses.CODES.keys()
    assert len({kind.reason for kind in kinds}) == len(kinds)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_a_request_crosses_unchanged(dtype, channels):
    image = np.random.default_rng(0).random((9, 7, *channels)) * (1 if dtype == "f4" else 255)
    sent = build_request(
        image.astype(dtype)[::-1],
        np.arange(63, dtype=np.uint16).reshape(7, 9).T % 3 * 300,
        strokes=[Stroke(5, [(0.1, 0.2), (3, 4)], 2.5)],
        box=(1, 2, 5, 6),
        box_label=0,
        background=9,
        unmarked=300,
        method="lellmann",
        device="cpu",
        smoothness=0,
        max_iterations=10.0,
    )
    received = wire.decode_request(across(wire.encode_request(sent)))
    np.testing.assert_equal(asdict(received), asdict(sent))
    assert received.image.dtype == sent.image.dtype


def test_objects_prompts_cross_unchanged():
    image, mask = two_halves()
    outlines = {4: [[(1, 1), (9.5, 1), (9, 9)], [(20, 2), (30, 2), (30, 9), (20, 9)]]}
    boxes = {5: (1, 2, 5, 6), 700: (-3, 2, 9, 9)}
    sent = build_request(image, boxes=boxes, mask=mask, polygons=outlines, keep=True)
    sent = replace(sent, prompts=replace(sent.prompts, remove=(8, 9)))
    received = wire.decode_request(across(wire.encode_request(sent)))
    np.testing.assert_equal(asdict(received), asdict(sent))


def test_what_a_message_leaves_out_takes_pythons_defaults():
    image, scribbles = two_halves()
    expected = build_request(image, scribbles)
    full = wire.encode_request(expected)
    bare = pb.SegmentRequest(image=full.image, prompts=pb.Prompts(scribbles=full.prompts.scribbles))
    np.testing.assert_equal(asdict(wire.decode_request(bare)), asdict(expected))


@pytest.mark.parametrize("gap", [None, 0.0, 0.5])
def test_a_result_crosses_unchanged(gap):
    labels = np.array([[0], [65535]], np.uint16)
    timings = {"solve": 0.2, "costs": 0.1}
    sent = Result(labels, (0, 65535), "lellmann", "gpu", -1.5, gap, 7, "iteration-limit", timings)
    objects = {0: ObjectSummary((0, 0, 1, 1), 1, gap), 65535: ObjectSummary((0, 1, 1, 2), 1)}
    sent = replace(sent, objects=objects, certainty=gap)
    received = wire.decode_result(across(wire.encode_result(sent)))
    np.testing.assert_equal(vars(received), vars(sent))
    assert list(received.timings) == list(timings)
    assert received.labels.dtype == np.uint16
    assert received.labels.flags.writeable


def test_a_request_too_large_for_a_message_is_refused_before_it_is_copied():
    huge = np.broadcast_to(np.float32(0), (10_000, 10_000, 3))
    with pytest.raises(errors.LimitExceededError, match=r"1,144 MiB.*500 MiB"):
        wire.encode_request(replace(build_request(*two_halves()), image=huge))

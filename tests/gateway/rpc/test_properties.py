"""Whatever is sent gets a result or a named error."""

import random

import grpc
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loadtest.service import fuzz
from scribblecut import wire
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_status

SERVICE = pb.DESCRIPTOR.services_by_name["SegmentationService"]
SEEDS = fuzz.seeds()


def mostly(usual, odd):
    return st.integers(0, 19).flatmap(lambda n: odd if n == 19 else usual)


def fields(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def whole(low, high):
    return mostly(st.integers(low, high), st.integers(-(2**31), 2**31 - 1))


def real(low, high):
    return mostly(st.floats(low, high), st.floats())


POINTS = st.lists(fields({"x": real(-1, 12), "y": real(-1, 10)}), min_size=1, max_size=3)
BOX = fields({"x0": whole(-3, 5), "y0": whole(-3, 5), "x1": whole(6, 20), "y1": whole(6, 20)})
MAP = st.sampled_from([seed.prompts.scribbles for seed in SEEDS[:4]])
CORNERS = st.lists(st.tuples(real(-1, 13), real(-1, 11)), min_size=3, max_size=5)
RING = CORNERS.map(lambda corners: {"coordinates": [value for xy in corners for value in xy]})
PROMPTS = fields(
    {
        "strokes": st.lists(
            fields({"label": whole(0, 300), "points": POINTS}, diameter_pixels=real(0.1, 30)),
            max_size=4,
        )
    },
    box=BOX,
    box_label=whole(0, 3),
    background=whole(0, 3),
    unmarked=whole(0, 2),
    scribbles=MAP,
)
OBJECTS = fields(
    boxes=st.lists(fields({"label": whole(0, 300), "box": BOX}), max_size=3),
    polygons=st.lists(
        fields({"label": whole(0, 300), "rings": st.lists(RING, max_size=2)}), max_size=2
    ),
    mask=MAP,
    keep=st.booleans(),
    remove=mostly(st.just([]), st.lists(whole(0, 3))),
)
EXPORTS = fields(
    {"formats": st.lists(st.sampled_from(list(FORMATS)), unique=True, max_size=2)},
    max_points=whole(3, 9),
    min_area_pixels=real(0, 200),
    only_labels=st.lists(whole(0, 3), max_size=3),
)
REQUESTS = fields(
    {"image": st.sampled_from([seed.image for seed in SEEDS[::5]]), "prompts": PROMPTS},
    method=whole(0, 5),
    device=whole(0, 2),
    labels_as_runs=st.booleans(),
    parameters=mostly(
        fields(),
        fields(smoothness=real(0, 1e5), boundary_weight=real(0, 100), confidence=st.booleans()),
    ),
)


@pytest.fixture(scope="module")
def call(stack):
    """Sends bytes to a method. Returns its replies, or None after an error that is the caller's."""
    with grpc.insecure_channel(stack.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:

        def send(method, *messages):
            try:
                return list(
                    channel.stream_stream(f"/{SERVICE.full_name}/{method}")(
                        iter(messages), timeout=60
                    )
                )
            except grpc.RpcError as failure:
                named, code = decode_status(failure), failure.code()
            assert named
            assert code not in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNAVAILABLE), named
            return None

        yield send


@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(request=REQUESTS)
def test_any_request_gets_labels_from_its_own_ids_or_a_named_error(call, request):
    if replies := call("Segment", pb.SegmentRequest(**request).SerializeToString()):
        result = wire.decode_result(pb.SegmentResponse.FromString(*replies))
        assert result.labels.shape == (10, 12)
        assert set(result.labels.ravel()) <= set(result.label_ids)


@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    edits=st.lists(
        fields({"add": OBJECTS | PROMPTS}, exports=EXPORTS) | st.just({"undo": {}}), max_size=5
    ),
    changes_only=st.booleans(),
)
def test_any_edits_get_labels_or_a_named_error(call, edits, changes_only):
    start = {"start": {"image": SEEDS[0].image, "changes_only": changes_only}}
    sent = (pb.EditRequest(**edit).SerializeToString() for edit in (start, *edits, {"end": {}}))
    board = None
    for reply in map(pb.EditResponse.FromString, call("Edit", *sent)):
        assert reply.error.reason not in ("JOB_FAILED", "INTERNAL")
        if reply.HasField("result"):
            board, result = wire.follow_changes(reply.result, board)
            assert set(result.labels.ravel()) <= set(result.label_ids)
            for label, found in result.objects.items():
                assert found.area == (result.labels == label).sum()


@pytest.mark.parametrize("method", SERVICE.methods_by_name)
def test_damaged_messages_get_a_named_error_from_every_method(call, method):
    rng, errors = random.Random(0), 0
    for _ in range(20):
        data = fuzz.mutant(rng.choice(SEEDS), rng)
        as_first_field = b"\x0a" + bytes([len(data) & 127 | 128, len(data) >> 7]) + data
        errors += call(method, rng.choice([data, as_first_field, rng.randbytes(9)])) is None
    assert errors


def test_damaged_files_under_a_memory_cap_get_a_result_or_a_named_error():
    outcomes, _ = fuzz.run(600)
    assert not [outcome for outcome in outcomes if outcome.startswith("FAULT")]
    assert min(outcomes[word] for word in ("a result", "INVALID_IMAGE", "INVALID_PROMPT")) > 20

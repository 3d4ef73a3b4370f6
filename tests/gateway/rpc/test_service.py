"""The gateway as a caller in another language sees it, with no client-side checks."""

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

from loadtest.service.family import in_role, mebibytes
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from scribblecut.wire.statuses import decode_status
from tests.support.service import http_get

SERVICE = "scribblecut.v1.SegmentationService"


def raster(**changes):
    fields = {"width": 8, "height": 8, "channels": 1, "sample_type": 1, "samples": bytes(64)}
    return {"raster": fields | changes}


def request(**changes):
    fields = {"image": raster(), "prompts": {"box": {"x0": 2, "y0": 2, "x1": 6, "y1": 6}}}
    return pb.SegmentRequest(**fields | changes)


def clicks(labels, **changes):
    stroke = {"points": [{"x": 1, "y": 1}], "diameter_pixels": 1} | changes
    return {"strokes": [{"label": label, **stroke} for label in labels]}


def boxes(labels):
    return {"boxes": [{"label": label, "box": {"x1": 4, "y1": 4}} for label in labels]}


def rings(count, coordinates):
    return {"polygons": [{"label": 2, "rings": [{"coordinates": [1] * coordinates}] * count}]}


BAD = {
    "no image": (request(image=None), "INVALID_IMAGE", "image is missing"),
    "not an image": (request(image={"encoded": b"text"}), "INVALID_IMAGE", "image"),
    "short raster": (request(image=raster(width=9)), "INVALID_IMAGE", "need 72"),
    "negative size": (request(image=raster(width=-8, height=-8)), "INVALID_IMAGE", "width -8"),
    "no sample type": (request(image=raster(sample_type=0)), "INVALID_IMAGE", "sample_type"),
    "eight channels": (request(image=raster(width=1, channels=8)), "INVALID_IMAGE", "8"),
    "no prompt": (request(prompts=None), "INVALID_PROMPT", "prompt"),
    "sizes differ": (
        request(prompts={"scribbles": raster(width=4, height=16)}),
        "INVALID_PROMPT",
        "16",
    ),
    "float scribbles": (
        request(prompts={"scribbles": raster(sample_type=3, samples=bytes(256))}),
        "INVALID_PROMPT",
        "float",
    ),
    "no brush": (request(prompts=clicks([1], diameter_pixels=0)), "INVALID_PROMPT", "diameter"),
    "negative label": (request(prompts=clicks([-1])), "INVALID_PROMPT", "-1"),
    "too many labels for a paper": (
        request(prompts=clicks(range(1, 70)), method="METHOD_LELLMANN"),
        "LIMIT_EXCEEDED",
        "64",
    ),
    "too many labels for no background": (
        request(
            image=raster(width=9, samples=bytes(72)),
            prompts={"scribbles": raster(width=9, samples=bytes(range(72)))},
        ),
        "LIMIT_EXCEEDED",
        "64",
    ),
    "out of range": (request(parameters={"boundary_weight": -1}), "INVALID_PARAMETER", "-1"),
    "not a number": (
        request(parameters={"boundary_weight": float("nan")}),
        "INVALID_PARAMETER",
        "nan",
    ),
    "unknown method": (request(method=99), "INVALID_PARAMETER", "lellmann"),
    "unknown parameter": (
        request(parameters=pb.Parameters.FromString(b"\xf8\x06\x01")),
        "INVALID_PARAMETER",
        "does not know",
    ),
}

AT_THE_DOOR = {
    "too many boxes": (request(prompts=boxes(range(2, 2003))), "LIMIT_EXCEEDED", "2,000"),
    "too many rings": (request(prompts=rings(20_001, 6)), "LIMIT_EXCEEDED", "20,000"),
    "too many corners": (request(prompts=rings(1, 2_000_002)), "LIMIT_EXCEEDED", "1,000,000"),
    "half a corner": (request(prompts=rings(1, 7)), "INVALID_PROMPT", "polygons"),
    "a label twice": (request(prompts=boxes([2, 2])), "INVALID_PROMPT", "boxes has a label twice"),
    "boxed background": (request(prompts=boxes([4]) | {"background": 4}), "INVALID_PROMPT", "4"),
    "mask's size": (
        request(prompts={"mask": raster(width=4, height=16)}),
        "INVALID_PROMPT",
        "mask",
    ),
    "mask by url": (request(prompts={"mask": {"url": "a.png"}}), "INVALID_PROMPT", "mask is a url"),
    "nothing to keep": (request(prompts=boxes([2]) | {"keep": True}), "INVALID_PROMPT", "keep"),
    "boxes for a paper": (
        request(prompts=boxes([2, 3]), method="METHOD_CHAMBOLLE"),
        "INVALID_PARAMETER",
        "chambolle",
    ),
    "two points": (request(exports={"max_points": 2}), "INVALID_PARAMETER", "max_points"),
    "negative area": (request(exports={"min_area_pixels": -1}), "INVALID_PARAMETER", "min_area"),
    "too many chosen": (request(exports={"only_labels": [2] * 2001}), "LIMIT_EXCEEDED", "only_lab"),
}


@pytest.fixture
def channel(stack):
    with grpc.insecure_channel(stack.grpc_address, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


@pytest.mark.parametrize(("message", "reason", "words"), BAD.values(), ids=BAD)
def test_bad_input_gets_a_status_that_names_the_cause(channel, message, reason, words):
    with pytest.raises(grpc.RpcError) as raised:
        SegmentationServiceStub(channel).Segment(message, timeout=60)
    info = ErrorInfo()
    rpc_status.from_call(raised.value).details[0].Unpack(info)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert (info.domain, info.reason) == ("scribblecut", reason)
    assert words in raised.value.details()


@pytest.mark.parametrize(("message", "reason", "words"), AT_THE_DOOR.values(), ids=AT_THE_DOOR)
def test_bad_objects_are_refused_by_name_with_no_job(channel, message, reason, words):
    with pytest.raises(grpc.RpcError, match=words) as raised:
        SegmentationServiceStub(channel).SubmitJob(pb.SubmitJobRequest(request=message), timeout=60)
    assert decode_status(raised.value).reason == reason


def test_refused_requests_do_not_pile_up_in_the_gateway(stack, channel):
    (gateway,) = in_role(stack.process.pid, "gateway")
    large = raster(width=4000, height=5000, samples=bytes(20_000_000))
    one_run = raster(
        width=12_000, height=10_000, sample_type=3, samples=bytes(4), run_lengths=[120_000_000]
    )
    before = mebibytes(gateway, "VmHWM")
    for image in [large] * 25 + [one_run]:
        with pytest.raises(grpc.RpcError, match="no prompt"):
            SegmentationServiceStub(channel).Segment(request(image=image, prompts=None))
    assert mebibytes(gateway, "VmHWM") - before < 450  # The allocator keeps about 250.


def test_an_image_and_a_box_are_enough(channel):
    response = SegmentationServiceStub(channel).Segment(request(), timeout=60)
    assert list(response.label_ids) == [1, 2]
    assert len(response.labels.samples) == 64
    assert response.diagnostics.method == pb.METHOD_AUTO


def test_a_stack_with_a_warm_worker_is_ready_and_healthy(stack, channel):
    assert http_get(stack.http_url, "/readyz") == (200, "ready\n")
    for name in ("", SERVICE):
        answer = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=name)
        )
        assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection_describes_the_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    assert database.FindFileContainingSymbol(SERVICE).service[0].method[0].name == "Segment"

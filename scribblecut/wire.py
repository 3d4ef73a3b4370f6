"""Requests, results and errors as they cross gRPC.

Parameters and enums are matched by name, so a new one needs its line in proto/ and nothing here.
"""

from typing import Any, Final, cast

import grpc
import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status
from numpy.typing import NDArray

from scribblecut import errors
from scribblecut.errors import ScribblecutError
from scribblecut.methods import check_method
from scribblecut.prompts import DEFAULT_DIAMETER, Stroke
from scribblecut.rasters import read_raster, write_raster
from scribblecut.request import Request
from scribblecut.result import Result, StopReason
from scribblecut.v1 import segmentation_pb2 as pb

# Room for 8-bit RGB and a scribble map at the pixel limit, and under Redis's 512 MiB for a value.
MAX_MESSAGE_BYTES = 500 * 2**20
KEEPALIVE_MS = 20_000

CODES: dict[type[ScribblecutError], grpc.StatusCode] = {
    errors.InvalidImageError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.InvalidPromptError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.InvalidParameterError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.LimitExceededError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.DeviceUnavailableError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.ServiceUnavailableError: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceededError: grpc.StatusCode.DEADLINE_EXCEEDED,
    errors.JobFailedError: grpc.StatusCode.INTERNAL,
    ScribblecutError: grpc.StatusCode.INTERNAL,
}

_ERRORS = {kind.reason: kind for kind in CODES}
_SOFT_FIELDS: Final = ("soft_labels", "confidence")
_MAX_SOFT_BYTES = 256 * 2**20
_DOMAIN = "scribblecut"
# A status travels twice over in the trailers, which gRPC may refuse from 8 KiB on.
_MAX_ERROR_BYTES = 1000


def encode_request(request: Request) -> pb.SegmentRequest:
    """The message for a request that has passed `check_request`."""
    sources = (request.image, b"" if request.scribbles is None else request.scribbles)
    size = sum(len(source) if isinstance(source, bytes) else source.nbytes for source in sources)
    if size > MAX_MESSAGE_BYTES:
        raise errors.LimitExceededError(
            f"image and scribbles are {size / 2**20:,.0f} MiB; a call may carry "
            f"{MAX_MESSAGE_BYTES / 2**20:g} MiB. Send them as compressed files"
        )
    checked = check_method(request.method, request.device, request.parameters)
    message = pb.SegmentRequest(
        method=_enum_name("METHOD", request.method),
        device=_enum_name("DEVICE", request.device),
        parameters=pb.Parameters(**{name: getattr(checked, name) for name in request.parameters}),
        labels_as_runs=True,
    )
    _write_image(message.image, request.image)
    _write_prompts(message.prompts, request)
    return message


def decode_request(message: pb.SegmentRequest) -> Request:
    """The request in a message. It has yet to pass `check_request`."""
    image = _read_image(message.image, "image", errors.InvalidImageError)
    if image is None:
        raise errors.InvalidImageError("image is missing; set image.encoded or image.raster")
    if len(UnknownFieldSet(message.parameters)):
        raise errors.InvalidParameterError(
            "parameters has a field that this service does not know; upgrade the service"
        )
    prompts, box = message.prompts, message.prompts.box
    return Request(
        image=image,
        scribbles=_read_image(prompts.scribbles, "scribbles", errors.InvalidPromptError),
        strokes=tuple(map(_read_stroke, prompts.strokes)),
        box=(box.x0, box.y0, box.x1, box.y1) if prompts.HasField("box") else None,
        box_label=prompts.box_label if prompts.HasField("box_label") else Request.box_label,
        background=prompts.background if prompts.HasField("background") else None,
        unmarked=prompts.unmarked,
        method=enum_word(message, "method"),
        device=enum_word(message, "device"),
        parameters={field.name: value for field, value in message.parameters.ListFields()},
    )


def encode_result(result: Result, *, as_runs: bool = False) -> pb.SegmentResponse:
    message = pb.SegmentResponse(
        label_ids=result.label_ids,
        diagnostics=pb.Diagnostics(
            method=_enum_name("METHOD", result.method),
            device=_enum_name("DEVICE", result.device),
            energy=result.energy,
            gap=result.gap,
            iterations=result.iterations,
            stop_reason=_enum_name("STOP_REASON", result.stop_reason),
            timings=[pb.StageTiming(stage=k, seconds=v) for k, v in result.timings.items()],
        ),
    )
    write_raster(message.labels, result.labels, as_runs=as_runs)
    for name in _SOFT_FIELDS:
        if (array := getattr(result, name)) is not None:
            if array.nbytes > _MAX_SOFT_BYTES:
                raise errors.LimitExceededError(
                    f"{name} would be {array.nbytes / 2**20:,.0f} MiB; a reply may carry "
                    f"{_MAX_SOFT_BYTES / 2**20:g} MiB of it. Use a smaller image"
                )
            write_raster(getattr(message, name), array)
    return message


def decode_result(message: pb.SegmentResponse) -> Result:
    diagnostics = message.diagnostics
    shares, confidence = (
        read_raster(getattr(message, name), name, ScribblecutError).copy()
        if message.HasField(name)
        else None
        for name in _SOFT_FIELDS
    )
    return Result(
        # Copied so that the caller may write to it, as to labels made in process.
        labels=read_raster(message.labels, "labels", ScribblecutError).copy(),
        label_ids=tuple(message.label_ids),
        method=enum_word(diagnostics, "method"),
        device=enum_word(diagnostics, "device"),
        energy=diagnostics.energy if diagnostics.HasField("energy") else None,
        gap=diagnostics.gap if diagnostics.HasField("gap") else None,
        iterations=diagnostics.iterations,
        stop_reason=cast(StopReason, enum_word(diagnostics, "stop_reason")),
        timings={timing.stage: timing.seconds for timing in diagnostics.timings},
        soft_labels=None if shares is None else np.atleast_3d(shares),
        confidence=confidence,
    )


def encode_error(error: ScribblecutError) -> grpc.Status:
    """The status for an error: its code, its message and its reason as an ErrorInfo."""
    code = CODES[_ERRORS.get(error.reason, ScribblecutError)]
    text = str(error).encode(errors="replace")[:_MAX_ERROR_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=text)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN))
    return cast(grpc.Status, rpc_status.to_status(status))


def decode_error(failure: grpc.RpcError) -> ScribblecutError | None:
    """The error that the gateway sent, or None if the failure is gRPC's own."""
    status = rpc_status.from_call(failure)
    info = error_details_pb2.ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details) and info.domain == _DOMAIN:
        return named_error(info.reason, status.message)
    return None


def named_error(reason: str, message: str) -> ScribblecutError:
    """Rebuild an error from its reason. One from a newer version becomes the base class."""
    return _ERRORS.get(reason, ScribblecutError)(message)


def enum_word(message: pb.SegmentRequest | pb.Diagnostics, field: str) -> str:
    """An enum field as Python spells it: `auto` if unspecified, its number if unknown."""
    number = getattr(message, field)
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert enum is not None
    if number not in enum.values_by_number:
        return str(number)
    name: str = enum.values_by_number[number].name
    return name.lower().removeprefix(f"{field}_").replace("_", "-") if number else "auto"


def _enum_name(prefix: str, word: str) -> Any:
    return f"{prefix}_{word.upper().replace('-', '_')}"


def _write_prompts(prompts: pb.Prompts, request: Request) -> None:
    if request.scribbles is not None:
        _write_image(prompts.scribbles, request.scribbles, as_runs=True)
    for stroke in request.strokes:
        points = [pb.Point(x=x, y=y) for x, y in stroke.points]
        prompts.strokes.add(label=stroke.label, points=points, diameter_pixels=stroke.diameter)
    if request.box is not None:
        box = prompts.box
        box.x0, box.y0, box.x1, box.y1 = request.box
    prompts.box_label = request.box_label
    prompts.unmarked = request.unmarked
    if request.background is not None:
        prompts.background = request.background


def _read_stroke(stroke: pb.Stroke) -> Stroke:
    diameter = stroke.diameter_pixels if stroke.HasField("diameter_pixels") else DEFAULT_DIAMETER
    return Stroke(stroke.label, [(point.x, point.y) for point in stroke.points], diameter)


def _write_image(image: pb.Image, source: bytes | NDArray[Any], *, as_runs: bool = False) -> None:
    if isinstance(source, bytes):
        image.encoded = source
    else:
        write_raster(image.raster, source, as_runs=as_runs)


def _read_image(
    image: pb.Image, field: str, error: type[ScribblecutError]
) -> bytes | NDArray[Any] | None:
    if image.HasField("raster"):
        return read_raster(image.raster, field, error)
    return image.encoded if image.HasField("encoded") else None

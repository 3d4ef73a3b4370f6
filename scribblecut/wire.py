"""Requests and results as they cross gRPC.

Parameters and enums are matched by name, so a new one needs its line in proto/ and nothing here.
"""

from collections.abc import Mapping
from typing import Any, Final, cast

import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray

from scribblecut import errors, limits
from scribblecut.errors import ScribblecutError
from scribblecut.formats.catalogue import check_formats
from scribblecut.handles import Handle
from scribblecut.methods import check_method
from scribblecut.prompts import DEFAULT_DIAMETER, Stroke, check_total
from scribblecut.rasters import read_raster, write_raster
from scribblecut.request import Request
from scribblecut.result import Result, StopReason
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchSettings

# Room for 8-bit RGB and a scribble map at the pixel limit, and under Redis's 512 MiB for a value.
MAX_MESSAGE_BYTES = 500 * 2**20
KEEPALIVE_MS = 20_000

_Choices = pb.SegmentRequest | BatchSettings

_SOFT_FIELDS: Final = ("soft_labels", "confidence")
_MAX_SOFT_BYTES = 256 * 2**20


def count_bytes(source: object) -> int:
    return len(source) if isinstance(source, bytes) else getattr(source, "nbytes", 0)


def check_bytes(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise errors.LimitExceededError(
            f"image and scribbles are {size / 2**20:,.0f} MiB; a call may carry "
            f"{MAX_MESSAGE_BYTES / 2**20:g} MiB. Send them as compressed files"
        )


def method_number(method: str) -> pb.Method.ValueType:
    return pb.Method.Value(_enum_name("METHOD", method))


def write_choices(
    message: _Choices, method: str, device: str, parameters: Mapping[str, float]
) -> None:
    checked = check_method(method, device, parameters)
    message.method = method_number(method)
    message.device = pb.Device.Value(_enum_name("DEVICE", device))
    for name in parameters:
        setattr(message.parameters, name, getattr(checked, name))


def read_choices(message: _Choices) -> tuple[str, str, dict[str, float]]:
    """The method, the device and the parameters that are set. They have yet to be checked."""
    if len(UnknownFieldSet(message.parameters)):
        raise errors.InvalidParameterError(
            "parameters has a field that this service does not know; upgrade the service"
        )
    parameters = {field.name: value for field, value in message.parameters.ListFields()}
    return enum_word(message, "method"), enum_word(message, "device"), parameters


def read_formats(exports: pb.Exports) -> list[str]:
    check_formats(exports.formats, exports.simplify_pixels)
    if len(set(exports.formats)) < len(exports.formats):
        raise errors.InvalidParameterError("exports.formats names a format twice")
    return list(exports.formats)


def encode_request(request: Request, *, default_method: bool = False) -> pb.SegmentRequest:
    """The message for a checked request. With `default_method`, the gateway chooses the method."""
    sources = (request.image, request.scribbles)
    check_bytes(sum(map(count_bytes, sources)))
    message = pb.SegmentRequest(labels_as_runs=True)
    write_choices(message, request.method, request.device, request.parameters)
    if default_method:
        message.ClearField("method")
    write_image(message.image, request.image)
    write_prompts(message.prompts, request)
    return message


def decode_request(message: pb.SegmentRequest, *, headers_only: bool = False) -> Request:
    """The request in a message, yet to pass `check_request`. For that, headers are enough."""
    image = read_image(message.image, "image", errors.InvalidImageError, headers_only)
    if image is None:
        raise errors.InvalidImageError("image is missing; set image.encoded or image.raster")
    method, device, parameters = read_choices(message)
    read_formats(message.exports)
    prompts, box = message.prompts, message.prompts.box
    _check_counts(prompts)
    scribbles = read_image(prompts.scribbles, "scribbles", errors.InvalidPromptError, headers_only)
    if isinstance(scribbles, Handle):
        raise errors.InvalidPromptError("scribbles is a handle; send them as a file or a raster")
    return Request(
        image=image,
        scribbles=scribbles,
        strokes=tuple(map(_read_stroke, prompts.strokes)),
        box=(box.x0, box.y0, box.x1, box.y1) if prompts.HasField("box") else None,
        box_label=prompts.box_label if prompts.HasField("box_label") else Request.box_label,
        background=prompts.background if prompts.HasField("background") else None,
        unmarked=prompts.unmarked,
        method=method,
        device=device,
        parameters=parameters,
    )


def decode_edit(
    settings: pb.SegmentRequest, addition: pb.Prompts, *, headers_only: bool = False
) -> Request:
    """The request for one addition to a session."""
    if addition.HasField("background"):
        raise errors.InvalidPromptError("background is set in an edit; set it as a session starts")
    message = pb.SegmentRequest(prompts=addition)
    message.MergeFrom(settings)
    return decode_request(message, headers_only=headers_only)


def encode_result(result: Result, *, as_runs: bool = False) -> pb.SegmentResponse:
    message = pb.SegmentResponse(
        label_ids=result.label_ids,
        background=result.background,
        diagnostics=pb.Diagnostics(
            method=_enum_name("METHOD", result.method),
            device=_enum_name("DEVICE", result.device),
            energy=result.energy,
            gap=result.gap,
            certainty=result.certainty,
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
            write_raster(getattr(message, name), array, as_runs=as_runs and array.ndim == 2)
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
        background=message.background if message.HasField("background") else None,
        certainty=diagnostics.certainty if diagnostics.HasField("certainty") else None,
    )


def enum_word(message: _Choices | pb.Diagnostics, field: str) -> str:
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


def write_prompts(prompts: pb.Prompts, request: Request) -> None:
    if request.scribbles is not None:
        write_image(prompts.scribbles, request.scribbles, as_runs=True)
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


def _check_counts(prompts: pb.Prompts) -> None:
    """Before any is turned into Python objects, which takes a microsecond and 100 bytes each."""
    check_total("strokes", len(prompts.strokes), limits.MAX_STROKES)
    points = sum(len(stroke.points) for stroke in prompts.strokes)
    check_total("stroke points", points, limits.MAX_STROKE_POINTS)


def _read_stroke(stroke: pb.Stroke) -> Stroke:
    diameter = stroke.diameter_pixels if stroke.HasField("diameter_pixels") else DEFAULT_DIAMETER
    return Stroke(stroke.label, [(point.x, point.y) for point in stroke.points], diameter)


def write_image(
    image: pb.Image, source: bytes | NDArray[Any] | Handle, *, as_runs: bool = False
) -> None:
    if isinstance(source, Handle):
        image.handle = source.name
    elif isinstance(source, bytes):
        image.encoded = source
    else:
        write_raster(image.raster, source, as_runs=as_runs)


def read_image(
    image: pb.Image, field: str, error: type[ScribblecutError], headers_only: bool = False
) -> bytes | NDArray[Any] | Handle | None:
    if image.HasField("url"):
        raise error(f"{field} is a url, which only a batch takes; send the file's bytes")
    if image.HasField("handle"):
        return Handle(image.handle)
    if image.HasField("raster"):
        return read_raster(image.raster, field, error, headers_only=headers_only)
    return image.encoded if image.HasField("encoded") else None

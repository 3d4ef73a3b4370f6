"""Requests as messages. Parameters are matched by name, so a new one needs no line here."""

from collections.abc import Mapping

from google.protobuf.unknown_fields import UnknownFieldSet

from scribblecut import errors
from scribblecut.core import limits
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import check_method
from scribblecut.core.prompts import DEFAULT_DIAMETER, Stroke, check_total
from scribblecut.core.request import Request
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchSettings
from scribblecut.wire.enums import enum_name, enum_word, method_number
from scribblecut.wire.images import read_image, write_image
from scribblecut.wire.limits import check_bytes, count_bytes

_Choices = pb.SegmentRequest | BatchSettings


def write_choices(
    message: _Choices, method: str, device: str, parameters: Mapping[str, float]
) -> None:
    checked = check_method(method, device, parameters)
    message.method = method_number(method)
    message.device = pb.Device.Value(enum_name("DEVICE", device))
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
    prompts, box = message.prompts, message.prompts.box
    _check_counts(prompts)
    scribbles = read_image(prompts.scribbles, "scribbles", errors.InvalidPromptError, headers_only)
    if isinstance(scribbles, ImageHandle):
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

"""Requests as messages. Parameters are matched by name, so a new one needs no line here."""

from collections.abc import Mapping

from google.protobuf.unknown_fields import UnknownFieldSet

from scribblecut import errors
from scribblecut.core.detail import Detail
from scribblecut.core.methods import check_method
from scribblecut.core.request import Request
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchSettings
from scribblecut.wire.enums import enum_name, enum_word, method_number
from scribblecut.wire.images import read_image, write_image
from scribblecut.wire.limits import check_bytes, count_bytes
from scribblecut.wire.prompts import read_prompts, write_prompts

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


def write_detail(exports: pb.Exports, detail: Detail) -> None:
    exports.simplify_pixels, exports.min_area_pixels = detail.simplify, detail.min_area
    exports.max_points = detail.max_points


def read_detail(exports: pb.Exports) -> Detail:
    return Detail(exports.simplify_pixels, exports.max_points, exports.min_area_pixels)


def encode_request(request: Request, *, default_method: bool = False) -> pb.SegmentRequest:
    """The message for a checked request. With `default_method`, the gateway chooses the method."""
    sources = (request.image, request.prompts.scribbles, request.prompts.mask)
    check_bytes(sum(map(count_bytes, sources)))
    message = pb.SegmentRequest(labels_as_runs=True)
    write_choices(message, request.method, request.device, request.parameters)
    if default_method:
        message.ClearField("method")
    write_image(message.image, request.image)
    write_prompts(message.prompts, request.prompts)
    return message


def decode_request(message: pb.SegmentRequest, *, headers_only: bool = False) -> Request:
    """The request in a message, yet to pass `check_request`. For that, headers are enough."""
    image = read_image(message.image, "image", errors.InvalidImageError, headers_only)
    if image is None:
        raise errors.InvalidImageError("image is missing; set image.encoded or image.raster")
    method, device, parameters = read_choices(message)
    prompts = read_prompts(message.prompts, headers_only=headers_only)
    return Request(image, prompts, method, device, parameters)

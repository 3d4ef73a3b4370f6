"""Errors as they cross gRPC: as a call's status, or inside a job or an edit's reply."""

from datetime import timedelta
from typing import cast

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from scribblecut import errors
from scribblecut.core import request_ids
from scribblecut.errors import OverloadedError, ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb

CODES: dict[type[ScribblecutError], tuple[grpc.StatusCode, int]] = {
    errors.InvalidImageError: (grpc.StatusCode.INVALID_ARGUMENT, 400),
    errors.InvalidPromptError: (grpc.StatusCode.INVALID_ARGUMENT, 400),
    errors.InvalidParameterError: (grpc.StatusCode.INVALID_ARGUMENT, 400),
    errors.LimitExceededError: (grpc.StatusCode.INVALID_ARGUMENT, 413),
    errors.UnauthenticatedError: (grpc.StatusCode.UNAUTHENTICATED, 401),
    errors.ForbiddenError: (grpc.StatusCode.PERMISSION_DENIED, 403),
    errors.StorageError: (grpc.StatusCode.FAILED_PRECONDITION, 502),
    errors.NotFoundError: (grpc.StatusCode.NOT_FOUND, 404),
    errors.ConflictError: (grpc.StatusCode.ABORTED, 409),
    errors.OverloadedError: (grpc.StatusCode.RESOURCE_EXHAUSTED, 429),
    errors.DeviceUnavailableError: (grpc.StatusCode.FAILED_PRECONDITION, 503),
    errors.MethodUnavailableError: (grpc.StatusCode.FAILED_PRECONDITION, 503),
    errors.ServiceUnavailableError: (grpc.StatusCode.UNAVAILABLE, 503),
    errors.GatewayGoneError: (grpc.StatusCode.UNAVAILABLE, 503),
    errors.DeadlineExceededError: (grpc.StatusCode.DEADLINE_EXCEEDED, 504),
    errors.JobCancelledError: (grpc.StatusCode.CANCELLED, 499),
    errors.JobFailedError: (grpc.StatusCode.INTERNAL, 500),
    ScribblecutError: (grpc.StatusCode.INTERNAL, 500),
}

_ERRORS = {kind.reason: kind for kind in CODES}
_DOMAIN = "scribblecut"
_DETAILS = "grpc-status-details-bin"
# A status travels twice over in the trailers, which gRPC may refuse from 8 KiB on.
_MAX_ERROR_BYTES = 1000


def codes_of(error: ScribblecutError) -> tuple[grpc.StatusCode, int]:
    """An error's status codes in gRPC and in HTTP."""
    return CODES[_ERRORS.get(error.reason, ScribblecutError)]


def encode_error(error: ScribblecutError) -> pb.Error:
    text = str(error).encode(errors="replace")[:_MAX_ERROR_BYTES].decode(errors="ignore")
    wait = error.retry_after if isinstance(error, OverloadedError) else 0
    return pb.Error(reason=error.reason, message=text, retry_after_seconds=wait)


def decode_error(error: pb.Error) -> ScribblecutError:
    """A reason from a newer version becomes the base class."""
    if error.reason == OverloadedError.reason:
        return OverloadedError(error.message, error.retry_after_seconds)
    return _ERRORS.get(error.reason, ScribblecutError)(error.message)


def encode_status(error: ScribblecutError) -> grpc.Status:
    code, encoded = codes_of(error)[0], encode_error(error)
    status = status_pb2.Status(code=code.value[0], message=encoded.message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN))
    if encoded.retry_after_seconds:
        delay = timedelta(seconds=encoded.retry_after_seconds)
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=delay))
    return cast(grpc.Status, rpc_status.to_status(status))


def decode_status(failure: grpc.RpcError) -> ScribblecutError | None:
    """The error that the gateway sent, or None if the failure is gRPC's own."""
    trailers = dict(list(failure.trailing_metadata() or ()))  # type: ignore[arg-type, var-annotated]
    status = status_pb2.Status.FromString(trailers.get(_DETAILS, b""))
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    for detail in status.details:
        detail.Unpack(info) or detail.Unpack(retry)
    if info.domain != _DOMAIN:
        return None
    wait = retry.retry_delay.ToTimedelta().total_seconds()
    error = pb.Error(reason=info.reason, message=status.message, retry_after_seconds=wait)
    decoded = decode_error(error)
    decoded.request_id = trailers.get(request_ids.HEADER) or None
    return decoded

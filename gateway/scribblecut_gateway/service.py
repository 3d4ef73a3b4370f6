"""The gRPC methods."""

import logging
import time

import grpc

from scribblecut import wire
from scribblecut.errors import ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceServicer
from scribblecut_gateway.dispatcher import Dispatcher
from scribblecut_gateway.metrics import CANCELLED, OK, Metrics

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["SegmentationService"].full_name

_log = logging.getLogger(__name__)


class SegmentationService(SegmentationServiceServicer):
    def __init__(self, dispatcher: Dispatcher, metrics: Metrics) -> None:
        self._dispatcher = dispatcher
        self._metrics = metrics

    async def Segment(  # noqa: N802
        self,
        request: pb.SegmentRequest,
        context: grpc.aio.ServicerContext[pb.SegmentRequest, pb.SegmentResponse],
    ) -> pb.SegmentResponse:
        started, outcome = time.perf_counter(), CANCELLED
        try:
            response = await self._dispatcher.run(request)
        except Exception as cause:
            error = _for_caller(cause)
            outcome, status = error.reason, wire.encode_error(error)
            await context.abort(status.code, status.details, tuple(status.trailing_metadata))
        else:
            outcome = OK
            self._metrics.time_call(response.diagnostics, time.perf_counter() - started)
            return response
        finally:
            self._metrics.count_call(request, outcome)


def _for_caller(error: Exception) -> ScribblecutError:
    if isinstance(error, ScribblecutError):
        return error
    _log.error("a call failed", exc_info=error)
    return ScribblecutError("the gateway failed on this call; its log has the cause")

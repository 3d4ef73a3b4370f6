"""The gRPC methods."""

import asyncio
import contextlib
import logging
import time
import traceback
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.statuses import encode_status
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceServicer
from scribblecut_gateway import jobs, uploads
from scribblecut_gateway.access import ApiKeys
from scribblecut_gateway.account import Account
from scribblecut_gateway.editing import EditStream
from scribblecut_gateway.metrics import OK, Metrics
from scribblecut_gateway.sessions import HeldSession
from scribblecut_gateway.store import Store

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["SegmentationService"].full_name

Context = grpc.aio.ServicerContext[Any, Any]

_log = logging.getLogger(__name__)


def _refuse(context: Context, error: Exception) -> None:
    """Set the call's status. Aborting would keep its request in a cycle, until a collection."""
    traceback.clear_frames(error.__traceback__)
    error.__traceback__ = None
    if isinstance(error, DecodeError):
        error = InvalidParameterError("the request is not a protobuf message of this method's type")
    if not isinstance(error, ScribblecutError):
        error = ScribblecutError("the gateway failed; its log has the cause")
    status = encode_status(error)
    context.set_code(status.code)
    context.set_details(status.details)
    context.set_trailing_metadata(tuple(status.trailing_metadata))


class Parser(grpc.aio.ServerInterceptor):
    """Parses a single request where an error can be named. gRPC would answer UNKNOWN."""

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None or handler.unary_unary is None:
            return handler

        def parse(data: bytes) -> Any:
            with contextlib.suppress(DecodeError):
                return handler.request_deserializer(data)
            return None

        async def answer(request: Any, context: Any) -> Any:
            if request is None:
                return _refuse(context, DecodeError())
            return await handler.unary_unary(request, context)

        return grpc.unary_unary_rpc_method_handler(answer, parse, handler.response_serializer)


class SegmentationService(SegmentationServiceServicer):
    def __init__(
        self, store: Store, keys: ApiKeys, metrics: Metrics, stopping: asyncio.Event
    ) -> None:
        self._store, self._keys, self._metrics, self._stopping = store, keys, metrics, stopping

    @contextlib.asynccontextmanager
    async def _account(self, context: Context) -> AsyncIterator[Account]:
        """The caller's account. Any error in the block becomes the call's status."""
        try:
            caller = self._keys.caller(context.invocation_metadata())
            yield Account(self._store, caller, context.time_remaining())
        except Exception as error:
            if not isinstance(error, ScribblecutError | DecodeError) and not context.done():
                _log.exception("a call failed")  # If it is done, a write failed as its caller left.
            _refuse(context, error)

    async def Segment(self, request: pb.SegmentRequest, context: Context) -> pb.SegmentResponse:
        async with self._account(context) as account:
            with self._metrics.counting(request):
                started, response = time.perf_counter(), await jobs.segment(account, request)
            self._metrics.time_call(response.diagnostics, time.perf_counter() - started)
            return response

    async def UploadImage(
        self, request_iterator: AsyncIterator[pb.UploadImageRequest], context: Context
    ) -> pb.UploadImageResponse:
        async with self._account(context) as account:
            handle = await uploads.upload(account, request_iterator)
            (width, height), idle = handle.size, self._store.settings.idle_seconds
            return pb.UploadImageResponse(
                handle=handle.name, width=width, height=height, idle_seconds=idle
            )

    async def DeleteImage(
        self, request: pb.DeleteImageRequest, context: Context
    ) -> pb.DeleteImageResponse:
        async with self._account(context) as account:
            await account.run("delete_image", id=request.handle)
            return pb.DeleteImageResponse()

    async def Edit(  # type: ignore[override]
        self, request_iterator: AsyncIterator[pb.EditRequest], context: Context
    ) -> None:
        async with self._account(context) as account:
            if (first := await anext(request_iterator, None)) is None:
                raise InvalidParameterError("the stream is empty; send `start` or `resume`")
            session, opening = await HeldSession.open(account, first)
            del first  # It may hold the image.
            await context.write(opening)

            async def send(reply: pb.EditResponse) -> None:
                self._metrics.count_call(session.settings, reply.error.reason or OK)
                await context.write(reply)

            await EditStream(session, opening.last_edit, send).run(request_iterator, self._stopping)

    async def SubmitJob(
        self, request: pb.SubmitJobRequest, context: Context
    ) -> pb.SubmitJobResponse:
        async with self._account(context) as account:
            with self._metrics.counting(request.request):
                return pb.SubmitJobResponse(job=await jobs.submit(account, request))

    async def GetJob(self, request: pb.GetJobRequest, context: Context) -> pb.GetJobResponse:
        async with self._account(context) as account:
            return pb.GetJobResponse(job=await account.read_job(request.job_id))

    async def WaitJob(self, request: pb.WaitJobRequest, context: Context) -> pb.WaitJobResponse:
        async with self._account(context) as account:
            with account.watching(request.job_id) as news:
                job = await account.wait_for(request.job_id, news, self._stopping)
            return pb.WaitJobResponse(job=job)

    async def CancelJob(
        self, request: pb.CancelJobRequest, context: Context
    ) -> pb.CancelJobResponse:
        async with self._account(context) as account:
            await account.run("cancel", id=request.job_id)
            return pb.CancelJobResponse(
                job=await account.read_job(request.job_id, with_result=False)
            )

    async def DeleteJob(
        self, request: pb.DeleteJobRequest, context: Context
    ) -> pb.DeleteJobResponse:
        async with self._account(context) as account:
            await account.run("drop", kind="job", id=request.job_id)
            return pb.DeleteJobResponse()

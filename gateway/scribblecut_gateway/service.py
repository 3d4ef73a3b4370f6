"""The gRPC methods for one image at a time."""

from collections.abc import AsyncIterator

from redis import RedisError

from scribblecut.errors import ServiceUnavailableError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceServicer
from scribblecut_gateway import standing, uploads
from scribblecut_gateway.metrics import RECENT_SECONDS
from scribblecut_gateway.servicer import Context, Servicer

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["SegmentationService"].full_name


class SegmentationService(Servicer, SegmentationServiceServicer):
    async def Segment(self, request: pb.SegmentRequest, context: Context) -> pb.SegmentResponse:
        async with self._account(context) as account:
            return await self._calls.segment(account, request)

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
            await self._calls.edit(account, request_iterator, context.write)

    async def SubmitJob(
        self, request: pb.SubmitJobRequest, context: Context
    ) -> pb.SubmitJobResponse:
        async with self._account(context) as account:
            return pb.SubmitJobResponse(job=await self._calls.submit(account, request))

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

    async def GetStatus(
        self, request: pb.GetStatusRequest, context: Context
    ) -> pb.GetStatusResponse:
        async with self._account(context):
            try:
                reply = standing.status(await self._store.survey())
            except (RedisError, OSError):
                raise ServiceUnavailableError("the gateway cannot use Redis") from None
            reply.latencies.extend(self._calls.metrics.recent())
            reply.recent_seconds = RECENT_SECONDS
            return reply

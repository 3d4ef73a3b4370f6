"""The gRPC methods for one image at a time."""

from collections.abc import AsyncIterator
from typing import Any

from redis import RedisError

from scribblecut import wire
from scribblecut.errors import ServiceUnavailableError
from scribblecut.jobs.routing import CLASSES
from scribblecut.jobs.status import ServiceStatus
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceServicer
from scribblecut_gateway.rpc.call_metrics import RECENT_SECONDS
from scribblecut_gateway.rpc.servicer import Context, Servicer
from scribblecut_gateway.state import uploads

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["SegmentationService"].full_name


def _status_reply(status: ServiceStatus) -> pb.GetStatusResponse:
    reply = pb.GetStatusResponse()
    for device, pool in sorted(status.devices.items()):
        named: Any = f"DEVICE_{device.upper()}"
        for name, worker in sorted(pool.workers.items()):
            methods = list(map(wire.method_number, worker.methods))
            entry = reply.workers.add(name=name, device=named, optional_methods=methods)
            entry.busy, entry.learned = worker.busy, pb.METHOD_LEARNED in methods
        for kind in CLASSES:
            queue = pool.queues[kind]
            waiting = pool.items_left if kind == "items" else queue.waiting
            reply.queues.add(
                device=named, kind=kind, waiting=waiting, oldest_seconds=queue.oldest_seconds
            )
    return reply


class SegmentationService(Servicer, SegmentationServiceServicer):
    async def Segment(self, request: pb.SegmentRequest, context: Context) -> pb.SegmentResponse:
        async with self._caller_ledger(context) as ledger:
            return await self._calls.segment(ledger, request)

    async def UploadImage(
        self, request_iterator: AsyncIterator[pb.UploadImageRequest], context: Context
    ) -> pb.UploadImageResponse:
        async with self._caller_ledger(context) as ledger:
            handle = await uploads.upload(ledger, request_iterator)
            (width, height), idle = handle.size, self._store.settings.idle_seconds
            return pb.UploadImageResponse(
                handle=handle.name, width=width, height=height, idle_seconds=idle
            )

    async def DeleteImage(
        self, request: pb.DeleteImageRequest, context: Context
    ) -> pb.DeleteImageResponse:
        async with self._caller_ledger(context) as ledger:
            await ledger.run("delete_image", id=request.handle)
            return pb.DeleteImageResponse()

    async def Edit(  # type: ignore[override]
        self, request_iterator: AsyncIterator[pb.EditRequest], context: Context
    ) -> None:
        async with self._caller_ledger(context) as ledger:
            await self._calls.edit(ledger, request_iterator, context.write)

    async def SubmitJob(
        self, request: pb.SubmitJobRequest, context: Context
    ) -> pb.SubmitJobResponse:
        async with self._caller_ledger(context) as ledger:
            return pb.SubmitJobResponse(job=await self._calls.submit(ledger, request))

    async def GetJob(self, request: pb.GetJobRequest, context: Context) -> pb.GetJobResponse:
        async with self._caller_ledger(context) as ledger:
            return pb.GetJobResponse(job=await ledger.read_job(request.job_id))

    async def WaitJob(self, request: pb.WaitJobRequest, context: Context) -> pb.WaitJobResponse:
        async with self._caller_ledger(context) as ledger:
            with ledger.watching(request.job_id) as notices:
                job = await ledger.wait_for(request.job_id, notices, self._stopping)
            return pb.WaitJobResponse(job=job)

    async def CancelJob(
        self, request: pb.CancelJobRequest, context: Context
    ) -> pb.CancelJobResponse:
        async with self._caller_ledger(context) as ledger:
            await ledger.run("cancel", id=request.job_id)
            return pb.CancelJobResponse(
                job=await ledger.read_job(request.job_id, with_result=False)
            )

    async def DeleteJob(
        self, request: pb.DeleteJobRequest, context: Context
    ) -> pb.DeleteJobResponse:
        async with self._caller_ledger(context) as ledger:
            await ledger.run("drop", type="job", id=request.job_id)
            return pb.DeleteJobResponse()

    async def GetStatus(
        self, request: pb.GetStatusRequest, context: Context
    ) -> pb.GetStatusResponse:
        async with self._caller_ledger(context):
            try:
                reply = _status_reply(await self._store.read_status())
            except (RedisError, OSError):
                raise ServiceUnavailableError("the gateway cannot use Redis") from None
            reply.latencies.extend(self._calls.metrics.recent())
            reply.recent_seconds = RECENT_SECONDS
            return reply

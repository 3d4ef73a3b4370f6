"""The asyncio client, which holds the logic of every call."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, cast

from scribblecut import wire
from scribblecut.client import images
from scribblecut.client.batches import AsyncBatches
from scribblecut.client.connection import Connection, Tls, check_timeout
from scribblecut.client.images import UploadedImage
from scribblecut.client.remote_session import AsyncSession
from scribblecut.client.transports import Asyncio
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.methods import METHODS
from scribblecut.core.prompts import Prompts, takes_prompts
from scribblecut.core.request import Request
from scribblecut.core.result import Result
from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.formats.requests import build_request, check_settings
from scribblecut.formats.sources import Source, load_image
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_error

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
_PARAMETERS = {name for method in METHODS.values() for name in method.names}


@dataclass(frozen=True)
class Job:
    """An asynchronous job. `result` is there if it succeeded, and `error` if it ended otherwise."""

    id: str
    state: State
    attempts: int
    result: Result | None
    error: ScribblecutError | None


def _read_job(job: pb.Job) -> Job:
    state = cast(State, pb.JobState.Name(job.state).removeprefix("JOB_STATE_").lower())
    result = wire.decode_result(job.result) if job.HasField("result") else None
    return Job(
        job.id,
        state,
        job.attempts,
        result,
        decode_error(job.error) if job.HasField("error") else None,
    )


def _method_to_check(method: str | None, options: Iterable[str]) -> str:
    """If the gateway is to choose the method, check the request as one that has its parameters."""
    given = _PARAMETERS.intersection(options)
    fitting = (name for name, spec in METHODS.items() if given.issubset(spec.names))
    return next(fitting, "auto") if method is None else method


def _text(name: str, value: object) -> str:
    if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
        raise InvalidParameterError(f"{name} is {value!r}; give a string")
    return value


class AsyncClient:
    """A connection to a gateway, for one event loop. Cancelling a task cancels its call.

    Args:
        address: The gateway's gRPC address, as `host:port`.
        timeout: Seconds that a call may take, waiting included. None waits while the job lives.
        api_key: By default, the variable SCRIBBLECUT_API_KEY.
        tls: True, False, or a `Tls` with files. By default it is on if a key would otherwise
            leave this machine unencrypted.
    """

    _transport: ClassVar[type[Asyncio]] = Asyncio

    def __init__(
        self,
        address: str = "localhost:50051",
        *,
        timeout: float | None = None,
        api_key: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        self._connection = Connection(self._transport, address, timeout, api_key, tls)
        self.batches = AsyncBatches(self._connection)

    @takes_prompts()
    async def segment(
        self,
        /,
        image: Source | UploadedImage,
        scribbles: Source | None = None,
        *,
        method: str | None = None,
        device: str = "auto",
        **options: Any,
    ) -> Result:
        """Segment through the service, with the arguments and result of `scribblecut.segment`.

        With no `method`, it is the gateway's default: `auto`, unless its operator says otherwise.
        """
        options |= {"method": method, "device": device}
        response = await self._send("Segment", image, scribbles, options)
        return await self._transport.compute(lambda: wire.decode_result(response))

    async def upload(self, image: Source, *, method: str | None = None) -> UploadedImage:
        """Send an image once, to use in the place of `image` in any call.

        If the `method` that will be used is `learned`, a worker starts to encode it now.
        """
        return await images.upload(self._connection, image, method)

    async def delete_image(self, image: UploadedImage) -> None:
        """Free an upload's storage now. Jobs and sessions that use it go on."""
        await self._connection.call("DeleteImage", pb.DeleteImageRequest(handle=image.handle))

    async def session(
        self,
        /,
        image: Source | UploadedImage,
        *,
        background: int | None = None,
        method: str | None = None,
        device: str = "auto",
        **parameters: float,
    ) -> AsyncSession:
        """Start editing, with the arguments of `scribblecut.Session`. Close the session after."""

        def settings(source: Source | ImageHandle) -> pb.SegmentRequest:
            pixels = source if isinstance(source, ImageHandle) else load_image(source)
            checked_as = _method_to_check(method, parameters)
            request = Request(
                pixels, Prompts(background=background), checked_as, device, parameters
            )
            check_settings(request)
            message = wire.encode_request(request, default_method=method is None)
            message.changes_only = True
            return message

        async def start(source: Source | ImageHandle) -> AsyncSession:
            message = await self._transport.compute(lambda: settings(source))
            return await AsyncSession(self._connection).open(pb.EditRequest(start=message))

        return await images.with_image(self._connection, image, start)

    @takes_prompts()
    async def submit(
        self,
        /,
        image: Source | UploadedImage,
        scribbles: Source | None = None,
        *,
        idempotency_key: str | None = None,
        deadline: float | None = None,
        **options: Any,
    ) -> str:
        """Queue a job, with the arguments of `segment`, and return its id.

        While a job with the same `idempotency_key` is kept, that job's id comes back instead. The
        job fails if it has not ended `deadline` seconds after it was accepted.
        """
        check_timeout("deadline", deadline)
        # With a key of its own, a call whose reply is lost can be made again.
        key = _text("idempotency_key", idempotency_key or secrets.token_hex(16))
        envelope = pb.SubmitJobRequest(idempotency_key=key, deadline_seconds=deadline or 0)
        return str((await self._send("SubmitJob", image, scribbles, options, envelope)).job.id)

    async def get(self, job_id: str) -> Job:
        """The job as it is now."""
        request = pb.GetJobRequest(job_id=_text("job_id", job_id))
        return _read_job((await self._connection.call("GetJob", request)).job)

    async def wait(self, job_id: str, timeout: float | None = None) -> Result:
        """The job's result, or its error raised. After a timeout the job goes on."""
        check_timeout("timeout", timeout)
        request = pb.WaitJobRequest(job_id=_text("job_id", job_id))
        job = _read_job((await self._connection.call("WaitJob", request, timeout)).job)
        if job.error:
            raise job.error
        return cast(Result, job.result)

    async def cancel(self, job_id: str) -> Job:
        """Stop the job, unless it has ended. Returns it without any result."""
        request = pb.CancelJobRequest(job_id=_text("job_id", job_id))
        return _read_job((await self._connection.call("CancelJob", request)).job)

    async def delete_job(self, job_id: str) -> None:
        """Stop the job, and drop its result before its retention ends."""
        await self._connection.call(
            "DeleteJob", pb.DeleteJobRequest(job_id=_text("job_id", job_id))
        )

    async def status(self) -> pb.GetStatusResponse:
        """The service's workers and queues, and this gateway's recent latency."""
        return cast(
            pb.GetStatusResponse, await self._connection.call("GetStatus", pb.GetStatusRequest())
        )

    async def close(self) -> None:
        """Close the connection, and cancel any call in progress."""
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(
        self,
        method: str,
        image: Source | UploadedImage,
        scribbles: Source | None,
        options: dict[str, Any],
        envelope: pb.SubmitJobRequest | None = None,
    ) -> Any:
        message: pb.SegmentRequest | None = None
        chosen = options.get("method")
        options["method"] = _method_to_check(chosen, options)

        async def send(source: Source | ImageHandle) -> Any:
            nonlocal message
            if message is None:  # Built once, since strokes may come from an iterator.
                message = await self._transport.compute(
                    lambda: wire.encode_request(
                        build_request(source, scribbles, **options),
                        default_method=chosen is None,
                    )
                )
            if isinstance(source, ImageHandle):
                message.image.handle = source.name
            if envelope is not None:
                envelope.request.CopyFrom(message)
            return await self._connection.call(method, message if envelope is None else envelope)

        return await images.with_image(self._connection, image, send)

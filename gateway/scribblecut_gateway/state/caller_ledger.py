"""One caller's view of the ledger. Every id gets the caller's name, so none reaches another's."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scribblecut import errors, wire
from scribblecut.core import request_ids
from scribblecut.jobs import refusals
from scribblecut.jobs.ledger import FORMAT
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_error, encode_error
from scribblecut_gateway.state.store import Store

_PATIENCE_SECONDS = 30.0  # how long a call with no deadline waits for Redis to come back
_POLL_SECONDS = 1.0
_TRIAL_BYTES = 2**18  # More than this is not sent to Redis until there is room for it.
_LONGEST_ID = 128
_IDS = ("id", "image", "session")
_ENDED = (pb.JOB_STATE_SUCCEEDED, pb.JOB_STATE_FAILED, pb.JOB_STATE_CANCELLED)


@dataclass(frozen=True)
class CallerLedger:
    """The ledger for one call. `deadline_seconds` is the time that it had left when it came."""

    store: Store
    caller: str
    deadline_seconds: float | None = None

    async def run(
        self, operation: str, staged: Mapping[str, bytes] | None = None, **arguments: Any
    ) -> list[Any]:
        """The rest of the operation's reply, or its refusal as an error."""
        arguments |= {
            name: self._own(arguments[name]) for name in _IDS if arguments.get(name) is not None
        }
        reply = await self.store.run(
            operation, staged or {}, self._patience, caller=self.caller, **arguments
        )
        cause, *rest = reply
        if cause == b"overloaded":
            raise refusals.overloaded(rest[0].decode(), rest[1].decode(), rest[2])
        if cause != b"ok":
            raise refusals.error_for(cause.decode(), arguments.get("route", ""))
        return list(rest)

    async def admit(
        self, operation: str, staged: Mapping[str, bytes], reserve: int = 0, **arguments: Any
    ) -> list[Any]:
        """Run an operation that stores something, with `reserve` more bytes for its result."""
        size = sum(map(len, staged.values()))
        arguments |= {"bytes": size + reserve, "limits": self.store.quotas.limits(size + reserve)}
        arguments["trace"] = request_ids.REQUEST_ID.get()
        if size > _TRIAL_BYTES and operation != "amend_edit":
            await self.run(operation, trial=True, **arguments)
        return await self.run(operation, staged, **arguments)

    def method(self, named: pb.Method.ValueType) -> pb.Method.ValueType:
        """The one that a call names, or else the operator's default."""
        return named or wire.method_number(self.store.settings.default_method)

    def forget(self, job_id: str) -> None:
        """Drop an ended job soon, together with others. If this is missed, it expires."""
        self.store.answered.append(self._own(job_id))

    def watching(self, job_id: str) -> contextlib.AbstractContextManager[asyncio.Queue[bytes]]:
        return self.store.watching(self._own(job_id))

    async def read_job(self, job_id: str, with_result: bool = True) -> pb.Job:
        record, stored = await self.store.read_job(self._own(job_id), with_result, self._patience)
        if not record or int(record["format"]) > FORMAT:
            raise refusals.error_for("format" if record else "no-job")
        state: Any = f"JOB_STATE_{record['state'].upper()}"
        job = pb.Job(id=job_id, state=state, attempts=int(record["attempt"]))
        if (cause := record.get("cause")) == "error":
            job.error.ParseFromString(stored or b"")
        elif cause:
            job.error.CopyFrom(encode_error(refusals.error_for(cause, record["route"])))
        elif stored and with_result:
            job.result.ParseFromString(stored)
        return job

    async def wait_for(
        self, job_id: str, notices: asyncio.Queue[bytes], stopping: asyncio.Event | None = None
    ) -> pb.Job:
        """The job once it has ended. Its notice can be lost, so the ledger is polled too."""
        while (job := await self.read_job(job_id)).state not in _ENDED:
            if stopping and stopping.is_set():
                raise errors.GatewayGoneError("the gateway is stopping; wait for the job again")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await notices.get()
        return job

    async def result_of(self, job_id: str, notices: asyncio.Queue[bytes]) -> pb.SegmentResponse:
        """The result of a job that was accepted while `notices` watched, or its error."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                if result := await notices.get():
                    return pb.SegmentResponse.FromString(result)
        try:
            job = await self.wait_for(job_id, notices)
        except errors.NotFoundError:
            raise errors.ServiceUnavailableError(
                "Redis no longer holds the job; send it again"
            ) from None
        if job.HasField("error"):
            raise decode_error(job.error)
        return job.result

    @property
    def _patience(self) -> float:
        return self.deadline_seconds or _PATIENCE_SECONDS

    def _own(self, name: str) -> str:
        return f"{self.caller}-{name[:_LONGEST_ID]}"

"""Hands jobs to workers, waits for their outcomes, and sends again what is overdue."""

import asyncio
import contextlib
import logging
import uuid
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from scribblecut import wire
from scribblecut.errors import ServiceUnavailableError
from scribblecut.jobs.ledger import CONNECTION_OPTIONS, FINISHED_CHANNEL, Failure, Ledger
from scribblecut.jobs.routing import choose_route
from scribblecut.request import check_request
from scribblecut.v1 import segmentation_pb2 as pb

_REAP_SECONDS = 0.25
_POLL_SECONDS = 1.0

_log = logging.getLogger(__name__)


class Dispatcher:
    """The gateway's side of the ledger. `listen` and `reap` must run beside `run`."""

    def __init__(self, ledger: Ledger, redis_url: str) -> None:
        self._ledger = ledger
        self._redis_url = redis_url
        self._notices: dict[str, asyncio.Queue[bytes]] = {}

    async def run(self, message: pb.SegmentRequest) -> pb.SegmentResponse:
        """Have a worker answer a request. The job is deleted afterwards, or on cancellation."""
        job_id = uuid.uuid4().hex
        loop = asyncio.get_running_loop()
        self._notices[job_id] = asyncio.Queue()
        submission = loop.run_in_executor(None, self._submit, job_id, message)
        try:
            await asyncio.shield(submission)
            outcome = await self._wait(job_id)
        except RedisError as error:
            _log.warning("job %s: Redis failed: %s", job_id, error)
            raise ServiceUnavailableError("the gateway cannot use Redis; try again") from error
        finally:
            del self._notices[job_id]
            # A thread cannot be cancelled: deleting before it has written would leave the job.
            submission.add_done_callback(lambda _: loop.run_in_executor(None, self._forget, job_id))
        if isinstance(outcome, Failure):
            raise wire.named_error(outcome.reason, outcome.message)
        return pb.SegmentResponse.FromString(outcome)

    async def listen(self) -> None:
        """Wake each call as its job ends, with the result if that is small."""
        options: dict[str, Any] = CONNECTION_OPTIONS | {"socket_timeout": None}
        while True:
            with contextlib.suppress(RedisError):
                async with (
                    Redis.from_url(self._redis_url, **options) as redis,
                    redis.pubsub(ignore_subscribe_messages=True) as notices,
                ):
                    await notices.subscribe(FINISHED_CHANNEL)
                    async for notice in notices.listen():
                        job_id, _, result = notice["data"].partition(b" ")
                        if waiting := self._notices.get(job_id.decode()):
                            waiting.put_nowait(result)
            await asyncio.sleep(_REAP_SECONDS)

    async def reap(self) -> None:
        """Keep the ledger moving. Every gateway does this; the ledger makes that safe."""
        while True:
            # Leases lapse while Redis is away, so the workers get time to renew them first.
            await asyncio.sleep(self._ledger.policy.lease_seconds)
            with contextlib.suppress(RedisError):
                while True:
                    for job_id, queue in await asyncio.to_thread(self._ledger.reap):
                        _log.info("job %s: sent again, to the %s queue", job_id, queue)
                    await asyncio.sleep(_REAP_SECONDS)

    def _submit(self, job_id: str, message: pb.SegmentRequest) -> None:
        request = wire.decode_request(message)
        check_request(request)
        route = choose_route(request.method, request.device)
        self._ledger.accept(job_id, message.SerializeToString(), route)

    async def _wait(self, job_id: str) -> bytes | Failure:
        while True:
            # A notice is lost if the subscription drops, so the ledger is read without one too.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    if result := await self._notices[job_id].get():
                        return result
            if (outcome := await asyncio.to_thread(self._ledger.outcome, job_id)) is not None:
                return outcome

    def _forget(self, job_id: str) -> None:
        # If Redis is away, the job still ends and its retention still runs out.
        with contextlib.suppress(RedisError):
            self._ledger.forget(job_id)

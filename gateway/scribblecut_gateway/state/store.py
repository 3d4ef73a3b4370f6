"""A gateway's connection to the ledger: its operations, its notices, and the reaper."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from typing import Any

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import NoScriptError, OutOfMemoryError

from scribblecut.errors import OverloadedError, ServiceUnavailableError
from scribblecut.jobs import ledger
from scribblecut.jobs.ledger import Policy, milliseconds
from scribblecut.jobs.routing import POOLS
from scribblecut.jobs.status import STATUS_COMMAND, ServiceStatus
from scribblecut.serve import logs
from scribblecut.settings import Settings
from scribblecut_gateway.state.quotas import Quotas

_REAP_SECONDS = 0.25
_CONNECTIONS = 32

_log = logging.getLogger(__name__)


class Store:
    """A gateway's connections to Redis. Run `listen` and `reap_for_ever` beside the calls."""

    def __init__(self, settings: Settings, policy: Policy | None = None) -> None:
        self.settings, self.policy, self.quotas = settings, policy or Policy(), Quotas(settings)
        self._url = settings.required_redis_url()
        self._redis: Any = Redis.from_pool(
            BlockingConnectionPool.from_url(
                self._url, max_connections=_CONNECTIONS, timeout=None, **ledger.CONNECTION_OPTIONS
            )
        )
        self.status: ServiceStatus | None = None  # as last read, if Redis answered
        self.answered: list[str] = []  # calls whose jobs the next reaping drops
        self._watchers: dict[str, list[asyncio.Queue[bytes]]] = {}

    async def close(self) -> None:
        await self._redis.aclose()

    async def run(
        self,
        operation: str,
        staged: Mapping[str, bytes],
        patience: float,
        **arguments: Any,
    ) -> Any:
        """Run an operation, trying again for `patience` seconds while Redis is away."""
        arguments["lease"] = milliseconds(self.policy.lease_seconds)
        replies = await self._execute(
            lambda: ledger.transaction(self._redis, operation, staged, **arguments), patience
        )
        return replies[-1]

    async def read_job(
        self, job_id: str, with_result: bool, patience: float
    ) -> tuple[dict[str, str], bytes | None]:
        """A job's record, which is empty if there is none, and its result or error."""

        def both() -> Any:
            pipeline = self._redis.pipeline().hgetall(f"{ledger.PREFIX}job:{job_id}")
            # Any error is within the first bytes, and a result may be hundreds of megabytes.
            return pipeline.getrange(
                f"{ledger.PREFIX}result:{job_id}", 0, -1 if with_result else 4096
            )

        record, outcome = await self._execute(both, patience)
        return {name.decode(): value.decode() for name, value in record.items()}, outcome

    async def read_status(self) -> ServiceStatus:
        """Count workers and waiting jobs, and fit the quotas to the memory that Redis has left."""
        pipeline = self._redis.pipeline(transaction=False).execute_command(*STATUS_COMMAND)
        pipeline.info("memory").hget(f"{ledger.PREFIX}usage", "bytes")
        try:
            counted, memory, stored = await pipeline.execute()
        except BaseException:
            self.status = None
            raise
        self.quotas.fit(memory, int(stored or 0))
        self.status = ServiceStatus.model_validate_json(counted)
        return self.status

    @contextlib.contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Queue[bytes]]:
        """Gets the job's result as it ends or, if that is large or an error, b""."""
        watchers = self._watchers.setdefault(job_id, [])
        notices: asyncio.Queue[bytes] = asyncio.Queue()
        watchers.append(notices)
        try:
            yield notices
        finally:
            watchers.remove(notices)
            if not watchers:
                del self._watchers[job_id]

    async def listen(self) -> None:
        options: dict[str, Any] = ledger.CONNECTION_OPTIONS | {"socket_timeout": None}
        while True:
            with contextlib.suppress(RedisError, OSError):
                async with (
                    Redis.from_url(self._url, **options) as redis,
                    redis.pubsub(ignore_subscribe_messages=True) as channel,
                ):
                    await channel.subscribe(ledger.FINISHED_CHANNEL)
                    async for notice in channel.listen():
                        job_id, _, result = notice["data"].partition(b" ")
                        for notices in self._watchers.get(job_id.decode(), ()):
                            notices.put_nowait(result)
            await asyncio.sleep(ledger.RETRY_SECONDS)

    async def reap(self) -> list[str]:
        """Requeue or fail what is overdue, and drop what has expired. Returns the ids it sent."""
        answered, self.answered = self.answered, []
        sent = await self.run(
            "reap",
            {},
            0,
            answered=answered,
            pools=POOLS,
            longest_resend=milliseconds(self.policy.longest_resend_seconds),
            worker_wait=milliseconds(self.policy.worker_wait_seconds),
            max_attempts=self.policy.max_attempts,
        )
        return [job_id.decode() for job_id in sent]

    async def reap_for_ever(self) -> None:
        """Reap four times a second. Every gateway may, since the script is atomic."""
        while True:
            with contextlib.suppress(ServiceUnavailableError, OverloadedError):
                for job_id in await self.reap():
                    logs.note(_log, "sent again", job=job_id)
            await asyncio.sleep(_REAP_SECONDS)

    async def _execute(self, build: Any, patience: float) -> Any:
        give_up = time.monotonic() + patience
        while True:
            try:
                try:
                    return await build().execute()
                except NoScriptError:
                    await self._redis.script_load(ledger.SCRIPT)
                    return await build().execute()
            except OutOfMemoryError:
                raise OverloadedError("Redis is full; try again in 5 s", 5) from None
            except (RedisError, OSError) as error:
                passing = isinstance(error, (*ledger.OUTAGES, OSError))
                if not passing:
                    _log.error(
                        "Redis refused a command: %s", str(error).rpartition("caused error:")[2]
                    )
                if not passing or time.monotonic() >= give_up:
                    raise ServiceUnavailableError(
                        "the gateway cannot use Redis; try again"
                    ) from None
            await asyncio.sleep(ledger.RETRY_SECONDS)

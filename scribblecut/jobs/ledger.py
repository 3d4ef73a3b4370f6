"""The record of every job, image, session and worker, in Redis.

Celery can lose a message or deliver it twice, so it carries only ids and this ledger holds the
truth. A job runs under a lease, only its latest attempt may commit, and the reaper sends again
whatever is overdue. The transitions are in lua/. This module is what every role needs to run them.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redis import Redis, RedisError
from redis import exceptions as redis_errors

from scribblecut.errors import SetupError

FORMAT = 2  # It adds boxes, masks and steps of changes, which a worker of format 1 would misread.
PREFIX = "scribblecut:"
FINISHED_CHANNEL = f"{PREFIX}finished"
# The read timeout leaves Redis time to sync the largest request to disk.
CONNECTION_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 2, "socket_timeout": 20}
# What Redis gives while it is down, loading, frozen, or being failed over.
OUTAGES = (redis_errors.ConnectionError, redis_errors.TimeoutError, redis_errors.ReadOnlyError)
RETRY_SECONDS = 0.1

_PARTS = sorted(Path(__file__).with_name("lua").glob("*.lua"))
_LINES = (line.strip() for part in _PARTS for line in part.read_bytes().splitlines())
SCRIPT = b"\n".join(line for line in _LINES if not line.startswith(b"--"))
_DIGEST = hashlib.sha1(SCRIPT, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Policy:
    """The ledger's fixed times and counts.

    Attributes:
        lease_seconds: How long a worker, and its hold on a job, outlive its last heartbeat. Also
            the first wait before a lost message is sent again; each further wait is doubled.
        longest_resend_seconds: Where that doubling stops.
        max_attempts: How many workers may die on a job before it fails.
        worker_wait_seconds: How long a call waits for the last worker to come back.
    """

    lease_seconds: float = 3.0
    longest_resend_seconds: float = 60.0
    max_attempts: int = 3
    worker_wait_seconds: float = 60.0


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def command(operation: str, staged: Mapping[str, bytes], **arguments: Any) -> tuple[Any, ...]:
    """The Redis command for an operation. An argument that is None is left out.

    A Redis that has restarted answers NOSCRIPT, and must be given `SCRIPT` first.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    given |= {"format": FORMAT, "staged": list(staged)}
    return "EVALSHA", _DIGEST, 0, PREFIX, operation, json.dumps(given)


def transaction(redis: Any, operation: str, staged: Mapping[str, bytes], **arguments: Any) -> Any:
    """A pipeline of a blocking or an asyncio client. Its last reply is the operation's."""
    pipeline = redis.pipeline(transaction=bool(staged))
    for name, value in staged.items():
        # redis-py sends a memoryview as it is, but copies bytes into its command.
        pipeline.set(f"{PREFIX}staged:{name}", memoryview(value))
    return pipeline.execute_command(*command(operation, staged, **arguments))


def eviction_problem(memory: Mapping[str, Any]) -> str | None:
    """Why Redis could drop jobs, by `INFO memory`: managed servers often refuse `CONFIG`."""
    if (policy := memory.get("maxmemory_policy", "noeviction")) == "noeviction":
        return None
    return f"Redis's maxmemory-policy is {policy}, which can drop jobs; set it to noeviction"


def check_redis(redis_url: str) -> None:
    """Refuse a Redis that could drop jobs, or that refuses us. One that is away may yet come."""
    try:
        with Redis.from_url(redis_url, **CONNECTION_OPTIONS) as redis:
            memory: Any = redis.info("memory")
    except RedisError as error:
        refused = isinstance(error, redis_errors.AuthenticationError) or "SSL" in str(error)
        if isinstance(error, OUTAGES) and not refused:
            return
        raise SetupError(f"cannot use Redis: {error}") from None
    if problem := eviction_problem(memory):
        raise SetupError(problem)

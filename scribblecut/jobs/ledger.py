"""The record of every job and worker, in Redis.

Celery can lose a message or deliver it twice, so it carries only ids and this ledger holds the
truth. A job runs under a lease, only its latest attempt may commit, and the reaper sends again
whatever is overdue. The transitions are in ledger.lua.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from redis import Redis

from scribblecut.errors import JobFailedError, ScribblecutError
from scribblecut.jobs.routing import QUEUES, Route, no_worker_error

FORMAT = 1
PREFIX = "scribblecut:"
FINISHED_CHANNEL = f"{PREFIX}finished"
# The read timeout leaves Redis time to sync the largest request to disk.
CONNECTION_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 2, "socket_timeout": 20}


@dataclass(frozen=True)
class Policy:
    """The ledger's limits.

    Attributes:
        lease_seconds: How long a worker, and its hold on a job, outlive its last heartbeat. Also
            the first wait before an unclaimed job is sent again; each further wait is doubled.
        longest_resend_seconds: Where that doubling stops.
        max_attempts: How many workers may die on a job before it fails.
        retention_seconds: How long an outcome that nobody collects is kept.
    """

    lease_seconds: float = 3.0
    longest_resend_seconds: float = 60.0
    max_attempts: int = 3
    retention_seconds: float = 60.0


@dataclass(frozen=True)
class Claim:
    """A worker's hold on one attempt at a job."""

    job_id: str
    attempt: int
    request: bytes
    waited_seconds: float


@dataclass(frozen=True)
class Failure:
    """A stored error, as its class's `reason` and its message."""

    reason: str
    message: str

    @classmethod
    def of(cls, error: ScribblecutError) -> "Failure":
        return cls(error.reason, str(error))


@dataclass(frozen=True)
class QueueState:
    """The names of a queue's live workers, and how many jobs wait for them."""

    workers: frozenset[str]
    waiting: int


class Ledger:
    """A blocking connection to the ledger. Threads may share one."""

    def __init__(self, redis_url: str, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self._lease = _milliseconds(self.policy.lease_seconds)
        self._retention = _milliseconds(self.policy.retention_seconds)
        self._redis: Any = Redis.from_url(redis_url, **CONNECTION_OPTIONS)
        self._script = files(__package__).joinpath("ledger.lua").read_bytes()

    def close(self) -> None:
        self._redis.close()

    def accept(self, job_id: str, request: bytes, route: Route) -> str:
        """Record a job, queue its id and return the queue. Raises if it can have no worker."""
        queue = self._store_and_run(
            f"request:{job_id}", request, "accept", job_id, FORMAT, " ".join(route), self._lease
        )
        if queue is None:
            raise no_worker_error(route)
        return str(queue.decode())

    def claim(self, job_id: str, worker: str, queue: str) -> Claim | None:
        """Start an attempt. None if the job does not wait on this queue, as for a duplicate."""
        both = self._redis.pipeline(transaction=False)
        both.eval(self._script, 0, PREFIX, "claim", job_id, worker, queue, self._lease)
        granted, request = both.get(f"{PREFIX}request:{job_id}").execute()
        if granted is None or request is None:
            return None
        attempt, stored_format, waited = granted
        claim = Claim(job_id, attempt, request, max(float(waited), 0) / 1000)
        if int(stored_format) != FORMAT:
            error = JobFailedError(
                f"the job is stored in format {int(stored_format)}, and its worker reads format "
                f"{FORMAT}; run one version of Scribblecut on gateways and workers"
            )
            self.fail(claim, error)
            return None
        return claim

    def commit(self, claim: Claim, result: bytes) -> bool:
        """Store the result, unless the job has been taken from this attempt."""
        return bool(
            self._store_and_run(
                "staged", result, "commit", claim.job_id, claim.attempt, self._retention
            )
        )

    def fail(self, claim: Claim, error: ScribblecutError) -> bool:
        """End the job with an error, unless it has been taken from this attempt."""
        message = str(error).encode(errors="replace")
        return bool(
            self._run("fail", claim.job_id, claim.attempt, self._retention, error.reason, message)
        )

    def outcome(self, job_id: str) -> bytes | Failure | None:
        """The job's result or failure, or None while it waits or runs."""
        transaction = self._redis.pipeline()
        transaction.hmget(f"{PREFIX}job:{job_id}", "state", "route", "reason", "message")
        transaction.get(f"{PREFIX}result:{job_id}")
        (state, route, reason, message), result = transaction.execute()
        match state:
            case b"queued" | b"running":
                return None
            case b"done":
                return bytes(result)
            case b"failed":
                return Failure(reason.decode(), message.decode())
            case b"stranded":
                return Failure.of(no_worker_error(tuple(route.decode().split())))
            case b"exhausted":
                return Failure(
                    JobFailedError.reason,
                    f"a worker died on each of {self.policy.max_attempts} attempts at this job; "
                    "it may need more memory than the workers have",
                )
        return Failure(JobFailedError.reason, "Redis no longer holds the job; send it again")

    def forget(self, job_id: str) -> None:
        """Delete a job in any state. If it waits it never runs; if it runs it cannot commit."""
        self._run("forget", job_id)

    def heartbeat(self, worker: str, queue: str | None, job_ids: Iterable[str] = ()) -> None:
        """Renew a worker's leases on these jobs and, given a queue, count it as alive there."""
        self._run("heartbeat", worker, queue or "", self._lease, *job_ids)

    def retire(self, worker: str, queue: str) -> None:
        """Stop counting a worker as alive, without waiting for its lease to lapse."""
        self._redis.zrem(f"{PREFIX}workers:{queue}", worker)

    def census(self) -> dict[str, QueueState]:
        return {
            queue: QueueState(frozenset(name.decode() for name in workers), waiting)
            for queue, (workers, waiting) in zip(QUEUES, self._run("census", *QUEUES), strict=True)
        }

    def reap(self) -> list[tuple[str, str]]:
        """Requeue or fail what is overdue or has no worker. Returns each id sent, and where."""
        longest = _milliseconds(self.policy.longest_resend_seconds)
        resend = self._run(
            "reap", self._lease, longest, self.policy.max_attempts, self._retention, *QUEUES
        )
        return [(job_id.decode(), queue.decode()) for job_id, queue in resend]

    def _run(self, *arguments: object) -> Any:
        return self._redis.eval(self._script, 0, PREFIX, *arguments)

    def _store_and_run(self, key: str, value: bytes, *arguments: object) -> Any:
        transaction = self._redis.pipeline()
        # redis-py sends a memoryview as it is, but copies bytes into its command.
        transaction.set(PREFIX + key, memoryview(value))
        transaction.eval(self._script, 0, PREFIX, *arguments)
        return transaction.execute()[1]


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)

"""A worker's side of the ledger."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from redis import Redis
from redis.exceptions import NoScriptError, OutOfMemoryError

from scribblecut.errors import ScribblecutError
from scribblecut.jobs import ledger
from scribblecut.jobs.kinds import JobKind
from scribblecut.jobs.ledger import Policy, milliseconds
from scribblecut.jobs.routing import pools_of
from scribblecut.wire.statuses import encode_error

_BEATS_PER_LEASE = 6


@dataclass(frozen=True)
class Claim:
    """A worker's hold on one attempt at a job.

    Attributes:
        request: The message that `kind` names.
        image: The ledger's id of the image, if the request names it by a handle.
        step: For an edit, the `StoredStep` before it, if there is one.
        batch: For an item, its `BatchSettings`.
    """

    job_id: str
    kind: JobKind
    token: str
    caller: str
    waited_seconds: float
    request_id: str
    request: bytes
    image: str | None
    step: bytes
    batch: bytes


def _patiently(call: Callable[[], Any]) -> Any:
    """Wait for Redis for as long as it is away or full: work that was done is not thrown out."""
    while True:
        try:
            return call()
        except (*ledger.OUTAGES, OutOfMemoryError):
            time.sleep(ledger.RETRY_SECONDS)


class Attempts:
    def __init__(
        self,
        redis_url: str,
        worker: str,
        device: str,
        policy: Policy | None = None,
        methods: Iterable[str] = (),
    ) -> None:
        self.device, self.policy = device, policy or Policy()
        self.metrics_address: str | None = None
        self.beat_seconds = self.policy.lease_seconds / _BEATS_PER_LEASE
        self._redis = Redis.from_url(redis_url, **ledger.CONNECTION_OPTIONS)
        lease = milliseconds(self.policy.lease_seconds)
        self.pools = pools_of(device, methods)
        self._always = {"worker": worker, "pools": dict.fromkeys(self.pools, True), "lease": lease}

    def claim(self, job_id: str) -> Claim | None:
        """Start an attempt. None if the job does not wait for this device, as for a duplicate."""
        token = secrets.token_hex(8)
        request_key = f"{ledger.PREFIX}request:{job_id}"
        granted, request = _patiently(
            lambda: self._run("claim", {}, request_key, id=job_id, token=token)
        )
        if granted is None or request is None:
            return None
        kind, caller, waited, trace, image, step, batch = granted
        return Claim(
            job_id=job_id,
            kind=JobKind(kind.decode()),
            token=token,
            caller=caller.decode(),
            waited_seconds=max(waited, 0) / 1000,
            request_id=trace.decode(),
            request=request,
            image=image and image.decode(),
            step=step or b"",
            batch=batch or b"",
        )

    def read_image(self, image: str) -> bytes | None:
        """The `Image` message. It has gone only if its job has."""
        stored: bytes | None = _patiently(lambda: self._redis.get(f"{ledger.PREFIX}pixels:{image}"))
        return stored

    def read_steps(self, claim: Claim, count: int) -> list[bytes] | None:
        """For an edit: up to `count` steps that end with its `step`. None if the job is lost."""
        steps: list[bytes] | None = _patiently(
            lambda: self._run("steps_of_edit", {}, id=claim.job_id, token=claim.token, count=count)
        )[-1]
        return steps

    def has_lost(self, claim: Claim) -> bool:
        """Whether the job has ended or gone to another attempt. While Redis is away it has not."""
        try:
            return not self._run("holds", {}, id=claim.job_id, token=claim.token)[-1]
        except ledger.OUTAGES:
            return False

    def commit(self, claim: Claim, result: bytes, step: bytes | None = None) -> bool:
        """Store the result, unless the job has been taken from this attempt."""
        return self._end("commit", claim, {"result": result} | ({"step": step} if step else {}))

    def fail(self, claim: Claim, error: ScribblecutError, elsewhere: str | None = None) -> bool:
        """End the job with an error, unless it can go to a worker of the device `elsewhere`."""
        stored = encode_error(error).SerializeToString()
        return self._end("fail", claim, {"result": stored}, elsewhere=elsewhere)

    def heartbeat(
        self, job_ids: Iterable[str] = (), *, solve_seconds: float = 1e9, leaving: bool = False
    ) -> set[str]:
        """Count as alive, renew the leases on these jobs, and return those that are not held."""
        arguments = {"ids": list(job_ids), "longest_solve": milliseconds(solve_seconds)}
        arguments |= {"beat": milliseconds(self.beat_seconds), "address": self.metrics_address}
        lost = self._run("heartbeat", {}, None, leaving=leaving, **arguments)[-1]
        return {job_id.decode() for job_id in lost}

    def _end(self, operation: str, claim: Claim, staged: Mapping[str, bytes], **more: Any) -> bool:
        more |= {"id": claim.job_id, "token": claim.token}
        return bool(_patiently(lambda: self._run(operation, staged, **more)[-1]))

    def _run(
        self, operation: str, staged: Mapping[str, bytes], also: str | None = None, **arguments: Any
    ) -> Any:
        """The replies. The value of the key `also` comes after the operation's."""

        def send() -> Any:
            sent = ledger.transaction(self._redis, operation, staged, **self._always, **arguments)
            return (sent.get(also) if also else sent).execute()

        try:
            return send()
        except NoScriptError:
            self._redis.script_load(ledger.SCRIPT)
            return send()

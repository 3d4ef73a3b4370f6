"""The Lua script refuses a call, or fails a job, with one word. This turns each into an error."""

from scribblecut import errors
from scribblecut.core.methods import METHODS
from scribblecut.errors import ScribblecutError
from scribblecut.jobs.ledger import FORMAT, Policy
from scribblecut.jobs.routing import split_pool

_CAUSES: dict[str, tuple[type[ScribblecutError], str]] = {
    "cancelled": (errors.JobCancelledError, "the job was cancelled"),
    "closed": (errors.ConflictError, "the batch is sealed or cancelled, and takes no more items"),
    "cursor": (
        errors.InvalidParameterError,
        "collected is less than it was before, or more than the items that have ended",
    ),
    "gap": (errors.InvalidParameterError, "first_index is past the items that have been fed"),
    "no-batch": (errors.NotFoundError, "the batch is unknown, or past its retention"),
    "repeated-id": (errors.InvalidParameterError, "an earlier item has the same id"),
    "deadline": (errors.DeadlineExceededError, "the job's deadline passed before it ended"),
    "exhausted": (
        errors.JobFailedError,
        f"a worker died on each of {Policy.max_attempts} attempts at this job; "
        "it may need more memory than the workers have",
    ),
    "format": (
        errors.JobFailedError,
        f"the record's format is above {FORMAT}, or above its worker's; "
        "run one version of Scribblecut on gateways and workers",
    ),
    "hung": (
        errors.JobFailedError,
        "the solve was ended at its worker's time limit, SCRIBBLECUT_SOLVE_SECONDS; "
        "use a faster method or a smaller image",
    ),
    "no-image": (errors.NotFoundError, "the image's handle is unknown or expired; upload it again"),
    "no-job": (errors.NotFoundError, "the job is unknown, or past its retention"),
    "no-room": (
        errors.OverloadedError,
        "the result would pass this caller's limit of stored bytes; delete finished jobs",
    ),
    "no-session": (errors.NotFoundError, "the session is unknown or expired; start a new one"),
    "reused-key": (
        errors.ConflictError,
        "idempotency_key was used for a different request; give each request its own",
    ),
    "taken-over": (errors.ConflictError, "another stream has resumed this session"),
}
_HELD = {
    "calls": "calls waiting",
    "batches": "batches kept",
    "jobs": "unfinished jobs",
    "bytes": "MiB of images, sessions, jobs and results stored",
}
_RETRY_SECONDS = {"calls": 0.5, "jobs": 2.0, "batches": 5.0, "bytes": 5.0}


def error_for(cause: str, route: str = "") -> ScribblecutError:
    if cause != "stranded":
        kind, message = _CAUSES[cause]
        return kind(message)
    pools = [split_pool(pool) for pool in route.split()]
    devices = {device for device, _ in pools}
    worker = f"{pools[0][0].upper()} worker" if len(devices) == 1 else "worker"
    if method := pools[-1][1]:
        spec = METHODS[method]
        return errors.MethodUnavailableError(
            f"no {worker} that has the method {method} is alive; "
            f"install {spec.install} for the workers, and start them with --{spec.setting}"
        )
    if devices == {"gpu"}:
        return errors.DeviceUnavailableError(
            "device is 'gpu', but no GPU worker is alive; use device 'auto' or 'cpu', or start one"
        )
    return errors.ServiceUnavailableError(
        f"no {worker} is alive; try again when one has warmed up, or start one"
    )


def overloaded(what: str, whose: str, limit: int) -> errors.OverloadedError:
    amount, wait = limit // 2**20 if what == "bytes" else limit, _RETRY_SECONDS[what]
    return errors.OverloadedError(
        f"{'this caller' if whose == 'caller' else 'the service'} has reached its limit of "
        f"{amount:,} {_HELD[what]}; try again in {wait:g} s"
        f"{', or delete images and jobs that are done with' if what == 'bytes' else ''}",
        wait,
    )

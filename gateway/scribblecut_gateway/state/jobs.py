"""Turns requests into jobs: for a caller who waits, or asynchronous."""

import asyncio
import contextlib
import hashlib
import secrets
from dataclasses import dataclass, replace
from typing import Any

from scribblecut import wire
from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.limits import MAX_OBJECTS
from scribblecut.core.methods import METHODS
from scribblecut.core.request import Request
from scribblecut.errors import InvalidParameterError, LimitExceededError, ScribblecutError
from scribblecut.formats.mask_formats import check_formats
from scribblecut.formats.requests import check_request
from scribblecut.jobs.kinds import JobKind
from scribblecut.jobs.ledger import milliseconds
from scribblecut.jobs.routing import choose_route
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.state.caller_ledger import CallerLedger

_UNCOLLECTED_SECONDS = 60  # for the outcome of a call whose gateway has died
QUICK_BYTES = 2048  # Strokes of up to this size are checked without a thread.
_SMALL_BYTES = 2**15
_PREPARE_SECONDS = 3  # If no worker is free that soon, the first call will do the work.
_LONGEST_KEY = 256
_LONGEST_DEADLINE_SECONDS = 365 * 24 * 3600
_CLEAN_UPS: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Plan:
    """Where a checked request may run, and about how many bytes its result will take."""

    route: str
    reserve: int

    def for_call(self) -> dict[str, Any]:
        retention = milliseconds(_UNCOLLECTED_SECONDS)
        return {**vars(self), "class": "calls", "retention": retention}


def plan_for(request: Request, size: tuple[int, int], as_runs: bool) -> Plan:
    width, height = size
    planes = request.parameters.get("confidence", 0) + 4 * request.parameters.get("soft_labels", 0)
    per_pixel = (0.05 if as_runs else 1) + 4 * planes
    reserve = min(int(width * height * per_pixel), wire.MAX_MESSAGE_BYTES)
    return Plan(choose_route(request.method, request.device), reserve)


def in_background(ledger: CallerLedger, operation: str, **arguments: Any) -> None:
    """Tidy up after a call that may have been cancelled. Whatever this misses expires."""

    async def run() -> None:
        with contextlib.suppress(ScribblecutError):
            await replace(ledger, deadline_seconds=None).run(operation, **arguments)

    _CLEAN_UPS.add(task := asyncio.create_task(run()))
    task.add_done_callback(_CLEAN_UPS.discard)


async def finish_background(seconds: float) -> None:
    if _CLEAN_UPS:
        await asyncio.wait(_CLEAN_UPS, timeout=seconds)


def check_exports(exports: pb.Exports) -> None:
    check_formats(exports.formats)
    if (count := len(exports.only_labels)) > MAX_OBJECTS:
        raise LimitExceededError(
            f"exports.only_labels has {count:,} ids; the limit is {MAX_OBJECTS:,}"
        )
    wire.read_detail(exports)


def has_map(prompts: pb.Prompts) -> bool:
    """Whether checking them may open a file."""
    return bool(prompts.scribbles.encoded or prompts.mask.encoded)


def _check(message: pb.SegmentRequest) -> tuple[Plan, bytes]:
    request = wire.decode_request(message, headers_only=True)
    check_exports(message.exports)
    plan = plan_for(request, check_request(request), message.labels_as_runs)
    return plan, message.SerializeToString()


async def _accept(
    ledger: CallerLedger, message: pb.SegmentRequest, seconds: float | None, **arguments: Any
) -> None:
    with ledger.store.quotas.arriving(ledger.caller) as hold:
        hold(size := message.ByteSize())
        # With no file to open and few points, a thread would cost more than the check.
        quick = size <= QUICK_BYTES and message.image.handle and not has_map(message.prompts)
        plan, stored = _check(message) if quick else await asyncio.to_thread(_check, message)
        await ledger.admit(
            "accept",
            {"request": stored},
            kind=JobKind.SOLVE,
            image=message.image.handle or None,
            deadline=seconds and milliseconds(min(seconds, _LONGEST_DEADLINE_SECONDS)),
            **plan.for_call() | arguments,
        )


async def segment(ledger: CallerLedger, message: pb.SegmentRequest) -> pb.SegmentResponse:
    """Have a worker answer a request. The job is deleted afterwards, or on cancellation."""
    job_id = secrets.token_hex(16)
    with ledger.watching(job_id) as notices, contextlib.ExitStack() as afterwards:
        afterwards.callback(in_background, ledger, "drop", type="job", id=job_id)
        try:
            await _accept(ledger, message, ledger.deadline_seconds, id=job_id)
        except ScribblecutError:
            afterwards.pop_all()
            raise
        result = await ledger.result_of(job_id, notices)
        if result.ByteSize() <= _SMALL_BYTES:  # A larger one is freed at once instead.
            afterwards.pop_all()
            ledger.forget(job_id)
        return result


async def prepare(
    ledger: CallerLedger,
    handle: str,
    method: pb.Method.ValueType,
    device: pb.Device.ValueType = pb.DEVICE_AUTO,
) -> None:
    """Have a worker start to encode an image, if its method does that. No answer depends on it."""
    message = pb.SegmentRequest(image=pb.Image(handle=handle), method=method, device=device)
    name = wire.enum_word(message, "method")
    if name not in METHODS or not METHODS[name].encodes_ahead:
        return
    plan = Plan(choose_route(name, wire.enum_word(message, "device")), 0)
    job = plan.for_call()
    job.update(kind=JobKind.PREPARE, id=secrets.token_hex(16), image=handle)
    job.update(retention=0, deadline=milliseconds(_PREPARE_SECONDS))
    with contextlib.suppress(ScribblecutError):
        await ledger.admit("accept", {"request": message.SerializeToString()}, **job)


def _fingerprint(message: pb.SegmentRequest) -> str:
    """The same for the same request, even if its image has been uploaded again."""
    copy = pb.SegmentRequest()
    copy.CopyFrom(message)
    if copy.image.handle:
        copy.image.handle = ImageHandle(copy.image.handle).content
    return hashlib.sha256(copy.SerializeToString(deterministic=True)).hexdigest()


def id_for_key(idempotency_key: str) -> str:
    """The same id for the same key, and a new one for none."""
    if len(key := idempotency_key.encode()) > _LONGEST_KEY:
        raise InvalidParameterError(
            f"idempotency_key has {len(key):,} bytes; the limit is {_LONGEST_KEY}"
        )
    return hashlib.sha256(key).hexdigest()[:32] if key else secrets.token_hex(16)


async def submit(ledger: CallerLedger, submission: pb.SubmitJobRequest) -> pb.Job:
    message, key = submission.request, submission.idempotency_key
    if not 0 <= (seconds := submission.deadline_seconds) <= _LONGEST_DEADLINE_SECONDS:
        raise InvalidParameterError(
            f"deadline_seconds is {seconds:g}; give 0 to {_LONGEST_DEADLINE_SECONDS:,}"
        )
    job_id = id_for_key(key)
    retention = ledger.store.settings.retention_seconds
    kept: dict[str, Any] = {"class": "jobs", "retention": milliseconds(retention)}
    fingerprint = await asyncio.to_thread(_fingerprint, message) if key else None
    await _accept(ledger, message, seconds or retention, id=job_id, fingerprint=fingerprint, **kept)
    return await ledger.read_job(job_id, with_result=False)

"""An editing stream: edits wait in order, and those that wait together go in one job."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile
from time import perf_counter

from scribblecut import errors, wire
from scribblecut.core.history import History, Undo
from scribblecut.errors import ScribblecutError
from scribblecut.formats.requests import check_request, check_settings
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import encode_error
from scribblecut_gateway.state.jobs import (
    QUICK_BYTES,
    check_exports,
    has_map,
    in_background,
    plan_for,
)
from scribblecut_gateway.state.sessions import HeldSession, Work

Send = Callable[[pb.EditResponse, list[float]], Awaitable[None]]  # and how long each edit took

# With this many edits or bytes waiting, the stream is not read until some are answered.
_MOST_WAITING, _MOST_WAITING_BYTES = 64, 2**20
# These are an edit's own fault. So of edits that were solved together, each is then tried alone.
_REFUSALS = (errors.InvalidPromptError, errors.LimitExceededError)


@dataclass
class _Arrival:
    """What is known of a waiting edit: when it came, its bytes, and why it is not merged."""

    time: float
    size: int
    error: ScribblecutError | None
    exports: pb.Exports | None  # its own, so that it is answered alone
    alone: bool = False

    @property
    def merges(self) -> bool:
        return self.error is None and self.exports is None and not self.alone


def _since_last_reply(answer: pb.SegmentResponse, work: Work) -> pb.SegmentResponse:
    """Put what takes back the undone steps before an answer's own changes."""
    if not answer.HasField("labels"):
        for way_back in reversed(work.ways_back):
            answer.changes.insert(0, way_back)
    return answer


class EditStream:
    def __init__(self, session: HeldSession, last_edit: int, send: Send) -> None:
        self._session, self._send = session, send
        self._settings = wire.decode_request(session.settings)
        self._plan = plan_for(self._settings, check_settings(self._settings), as_runs=True)
        self._history = History[pb.Prompts](last_edit)
        self._arrivals: dict[int, _Arrival] = {}  # by the numbers of the history's waiting edits
        self._arrived, self._room = asyncio.Event(), asyncio.Event()
        self._ending = False

    async def run(self, requests: AsyncIterator[pb.EditRequest], stopping: asyncio.Event) -> None:
        """Answer edits until the caller has no more, or the gateway stops and none is left."""
        reading = asyncio.create_task(self._read(requests))
        stopped = asyncio.create_task(stopping.wait())
        stopped.add_done_callback(lambda _: reading.cancel())
        reading.add_done_callback(lambda _: self._arrived.set())
        try:
            while self._arrivals or not reading.done():
                await (self._answer() if self._arrivals else self._idle())
        finally:
            stopped.cancel()
        if reading.cancelled():
            raise errors.GatewayGoneError("the gateway is stopping; resume the session")
        reading.result()
        if self._ending:
            await self._session.end()

    def unanswered(self) -> list[float]:
        """How long each edit that is left has waited."""
        return [perf_counter() - arrival.time for arrival in self._arrivals.values()]

    async def _idle(self) -> None:
        self._arrived.clear()
        try:
            async with asyncio.timeout(self._session.ledger.store.settings.idle_seconds / 4):
                await self._arrived.wait()
        except TimeoutError:
            with contextlib.suppress(errors.ServiceUnavailableError):
                await self._session.stop_job()

    async def _read(self, requests: AsyncIterator[pb.EditRequest]) -> None:
        async for edit in requests:
            if edit.HasField("end"):
                self._ending = True
                return
            if edit.WhichOneof("action") not in ("add", "undo"):
                raise errors.InvalidParameterError(
                    "after the first message, send `add`, `undo` or `end`"
                )
            exports = edit.exports if edit.HasField("exports") else None
            arrival = _Arrival(
                perf_counter(), edit.ByteSize(), await self._find_error(edit), exports
            )
            number = self._history.record(edit.add if edit.HasField("add") else Undo(), edit.number)
            self._arrivals[number] = arrival
            self._arrived.set()
            while self._is_full():
                self._room.clear()
                await self._room.wait()

    def _is_full(self) -> bool:
        size = sum(arrival.size for arrival in self._arrivals.values())
        return len(self._arrivals) >= _MOST_WAITING or size >= _MOST_WAITING_BYTES

    async def _find_error(self, edit: pb.EditRequest) -> ScribblecutError | None:
        def check() -> None:
            check_exports(edit.exports)
            if edit.HasField("add"):
                addition = wire.read_prompts(edit.add, headers_only=True)
                check_request(self._settings.for_edit(addition))

        try:
            if has_map(edit.add) or edit.ByteSize() > QUICK_BYTES:
                await asyncio.to_thread(check)
            else:
                check()
        except ScribblecutError as error:
            return error
        return None

    def _mergeable(self) -> list[int]:
        """The numbers of the first waiting edits, as many as one reply may cover."""
        numbers = list(takewhile(lambda number: self._arrivals[number].merges, self._arrivals))
        return numbers or [next(iter(self._arrivals))]

    async def _answer(self) -> None:
        numbers = self._mergeable()
        result, error = None, self._arrivals[numbers[0]].error
        try:
            result = None if error else await self._apply(numbers)
        except ScribblecutError as failure:
            # The edits may have taken effect although the reply was lost, and the session or Redis
            # may have gone. Each of those ends the stream, and resuming shows how things stand.
            if await self._session.stop_job() >= numbers[0]:
                raise errors.GatewayGoneError("a reply was lost; resume the session") from None
            error = failure
        if isinstance(error, _REFUSALS) and len(numbers) > 1:
            for number in numbers:
                self._arrivals[number].alone = True
            return
        answered = [self._arrivals.pop(number) for number in self._history.answered(numbers[-1])]
        self._room.set()
        await self._send(
            pb.EditResponse(
                session_id=self._session.id,
                first_edit=numbers[0],
                last_edit=numbers[-1],
                result=result,
                error=encode_error(error) if error else None,
            ),
            [perf_counter() - arrival.time for arrival in answered],
        )

    async def _work_for(self, last_edit: int) -> Work:
        steps = await self._session.read_top_steps(self._history.count_undos(last_edit))
        change = self._history.change(last_edit, (step.additions for step in steps))
        own = self._arrivals[last_edit].exports
        exports = self._session.settings.exports if own is None else own
        return Work(change, exports, [step.undo for step in steps[: change.undone]])

    async def _apply(self, numbers: list[int]) -> pb.SegmentResponse | None:
        """`numbers` grows by the edits that come while their job still waits for a worker."""
        work = await self._work_for(numbers[-1])
        while work.change.additions:
            try:
                return _since_last_reply(*await self._solve(work, numbers))
            except _REFUSALS:
                if len(numbers) > 1 or not self._history.count_undos(numbers[0]):
                    raise
                # What the undo left was valid only together with what it took, so it goes too.
                work.change.additions.pop()
        # Only a worker writes files.
        files = (await self._solve(work, numbers))[0].files if work.exports.formats else ()
        if (stored := await self._session.undo(work.change)) is None:
            return None
        stored.files.extend(files)
        return _since_last_reply(stored, work)

    async def _solve(self, work: Work, numbers: list[int]) -> tuple[pb.SegmentResponse, Work]:
        """The answer, and the work that the job came to do."""
        session, ledger, job_id = self._session, self._session.ledger, secrets.token_hex(16)
        with ledger.watching(job_id) as notices:
            result = None
            try:
                await session.submit(job_id, work, self._plan)
                result = asyncio.create_task(ledger.result_of(job_id, notices))
                result.add_done_callback(lambda _: self._arrived.set())
                if work.change.additions:
                    work = await self._merge_later_edits(job_id, work, numbers, result)
                return await result, work
            except asyncio.CancelledError:
                in_background(ledger, "cancel", id=job_id)
                raise
            finally:
                if result:
                    result.cancel()

    async def _merge_later_edits(
        self, job_id: str, work: Work, numbers: list[int], result: asyncio.Task[pb.SegmentResponse]
    ) -> Work:
        while not result.done():
            if len(more := self._mergeable()) == len(numbers):
                self._arrived.clear()
                await self._arrived.wait()
                continue
            wider = await self._work_for(more[-1])
            try:
                if not (
                    wider.change.additions and await self._session.amend(job_id, wider, self._plan)
                ):
                    break
            except errors.LimitExceededError:
                break
            numbers[:], work = more, wider
        return work

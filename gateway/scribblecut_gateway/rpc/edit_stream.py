"""An editing stream: edits wait in order, and those that wait together are solved together."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from time import perf_counter

from scribblecut import errors, wire
from scribblecut.errors import ScribblecutError
from scribblecut.formats.requests import check_request, check_settings
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import encode_error
from scribblecut_gateway.state.jobs import QUICK_BYTES, in_background, plan_for
from scribblecut_gateway.state.sessions import Change, HeldSession

Send = Callable[[pb.EditResponse, list[float]], Awaitable[None]]  # and how long each edit took

_MOST_WAITING = 64  # edits, and
_MOST_WAITING_BYTES = 2**20  # their bytes, from which the stream is not read until some are done
_LAST_NUMBER = 2**31 - 1
# These are an edit's own fault. Of edits solved together, each is then tried alone.
_REFUSALS = (errors.InvalidPromptError, errors.LimitExceededError)


@dataclass
class _Waiting:
    edit: pb.EditRequest
    error: ScribblecutError | None = None
    alone: bool = False
    since: float = 0.0

    @property
    def merges(self) -> bool:
        return self.error is None and not self.alone


class EditStream:
    def __init__(self, session: HeldSession, last_edit: int, send: Send) -> None:
        self._session, self._last_edit, self._send = session, last_edit, send
        request = wire.decode_request(session.settings)
        self._plan = plan_for(request, check_settings(request), as_runs=True)
        self._waiting: list[_Waiting] = []
        self._arrived, self._room = asyncio.Event(), asyncio.Event()
        self._ending = False

    async def run(self, requests: AsyncIterator[pb.EditRequest], stopping: asyncio.Event) -> None:
        """Answer edits until the caller has no more, or the gateway stops and none is left."""
        reading = asyncio.create_task(self._read(requests))
        stopped = asyncio.create_task(stopping.wait())
        stopped.add_done_callback(lambda _: reading.cancel())
        reading.add_done_callback(lambda _: self._arrived.set())
        try:
            while self._waiting or not reading.done():
                await (self._answer() if self._waiting else self._idle())
        finally:
            stopped.cancel()
        if reading.cancelled():
            raise errors.GatewayGoneError("the gateway is stopping; resume the session")
        reading.result()
        if self._ending:
            await self._session.end()

    def unanswered(self) -> list[float]:
        """How long each edit that is left has waited."""
        return [perf_counter() - waiting.since for waiting in self._waiting]

    async def _idle(self) -> None:
        self._arrived.clear()
        try:
            async with asyncio.timeout(self._session.ledger.store.settings.idle_seconds / 4):
                await self._arrived.wait()
        except TimeoutError:
            with contextlib.suppress(errors.ServiceUnavailableError):
                await self._session.settle()

    async def _read(self, requests: AsyncIterator[pb.EditRequest]) -> None:
        async for edit in requests:
            if edit.HasField("end"):
                self._ending = True
                return
            if edit.WhichOneof("action") not in ("add", "undo"):
                raise errors.InvalidParameterError(
                    "after the first message, send `add`, `undo` or `end`"
                )
            if not self._last_edit < (number := edit.number or self._last_edit + 1) <= _LAST_NUMBER:
                raise errors.InvalidParameterError(
                    f"an edit's number is {number}; give one above the last, {self._last_edit}"
                )
            self._last_edit = edit.number = number
            since = perf_counter()
            self._waiting.append(_Waiting(edit, await self._objection(edit), since=since))
            self._arrived.set()
            while self._is_full():
                self._room.clear()
                await self._room.wait()

    def _is_full(self) -> bool:
        size = sum(waiting.edit.ByteSize() for waiting in self._waiting)
        return len(self._waiting) >= _MOST_WAITING or size >= _MOST_WAITING_BYTES

    async def _objection(self, edit: pb.EditRequest) -> ScribblecutError | None:
        def check() -> None:
            check_request(wire.decode_edit(self._session.settings, edit.add, headers_only=True))

        try:
            if edit.add.HasField("scribbles") or edit.ByteSize() > QUICK_BYTES:
                await asyncio.to_thread(check)
            elif edit.HasField("add"):
                check()
        except ScribblecutError as error:
            return error
        return None

    def _mergeable(self) -> list[pb.EditRequest]:
        """The edits at the head of the line that one reply may cover."""
        count = next((n for n, w in enumerate(self._waiting) if not w.merges), len(self._waiting))
        return [waiting.edit for waiting in self._waiting[: max(count, 1)]]

    async def _answer(self) -> None:
        edits, result, error = self._mergeable(), None, self._waiting[0].error
        try:
            result = None if error else await self._apply(edits)
        except ScribblecutError as failure:
            # This ends the stream if the session has gone, or Redis has, or its edits took effect
            # unseen. A resume then finds out where it stands.
            if await self._session.settle() >= edits[0].number:
                raise errors.GatewayGoneError("a reply was lost; resume the session") from None
            error = failure
        if isinstance(error, _REFUSALS) and len(edits) > 1:
            for waiting in self._waiting[: len(edits)]:
                waiting.alone = True
            return
        waits = self.unanswered()[: len(edits)]
        del self._waiting[: len(edits)]
        self._room.set()
        await self._send(
            pb.EditResponse(
                session_id=self._session.id,
                first_edit=edits[0].number,
                last_edit=edits[-1].number,
                result=result,
                error=encode_error(error) if error else None,
            ),
            waits,
        )

    async def _apply(self, edits: list[pb.EditRequest]) -> pb.SegmentResponse | None:
        """`edits` grows by those that come while its job still waits for a worker."""
        change = await self._session.change_for(edits)
        while change.additions:
            try:
                return await self._solve(change, edits)
            except _REFUSALS:
                if len(edits) > 1 or edits[0].HasField("add"):
                    raise
                # An undo has laid bare an addition that passed only together with a later one.
                change.additions.pop()
        return await self._session.undo(change)

    async def _solve(self, change: Change, edits: list[pb.EditRequest]) -> pb.SegmentResponse:
        session, ledger, job_id = self._session, self._session.ledger, secrets.token_hex(16)
        with ledger.watching(job_id) as notices:
            result = None
            try:
                await session.submit(job_id, change, self._plan)
                result = asyncio.create_task(ledger.result_of(job_id, notices))
                result.add_done_callback(lambda _: self._arrived.set())
                await self._absorb(job_id, edits, result)
                return await result
            except asyncio.CancelledError:
                in_background(ledger, "cancel", id=job_id)
                raise
            finally:
                if result:
                    result.cancel()

    async def _absorb(
        self, job_id: str, edits: list[pb.EditRequest], result: asyncio.Task[pb.SegmentResponse]
    ) -> None:
        while not result.done():
            if len(more := self._mergeable()) == len(edits):
                self._arrived.clear()
                await self._arrived.wait()
                continue
            change = await self._session.change_for(more)
            try:
                if not (
                    change.additions and await self._session.absorb(job_id, change, self._plan)
                ):
                    return
            except errors.LimitExceededError:
                return
            edits[:] = more

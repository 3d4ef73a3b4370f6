"""The calls that gRPC and HTTP share, and so their keys, limits, metrics and logs."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from scribblecut.core import request_ids
from scribblecut.errors import DeadlineExceededError, InvalidParameterError, ScribblecutError
from scribblecut.serve import logs
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway.rpc.call_metrics import CANCELLED, OK, Metrics
from scribblecut_gateway.rpc.edit_stream import EditStream
from scribblecut_gateway.rpc.keys import ApiKeys
from scribblecut_gateway.state import jobs
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.state.sessions import HeldSession
from scribblecut_gateway.state.store import Store

# A client whose deadline passes looks like one that cancels. So a call that is cancelled after this
# share of its deadline is counted as late.
_NEARLY = 0.95

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calls:
    store: Store
    keys: ApiKeys
    metrics: Metrics
    stopping: asyncio.Event

    def caller_ledger(
        self, headers: Iterable[tuple[str, Any]] | None, seconds: float | None, caller: str = ""
    ) -> CallerLedger:
        """The ledger of the key in the headers, or of a named `caller` who needs no key.

        The call's task takes its request id from them too, or a new one.
        """
        named = dict(list(headers or ()))
        given = request_ids.ID_FORM.fullmatch(named.get(request_ids.HEADER, ""))
        request_ids.REQUEST_ID.set(given[0] if given else secrets.token_hex(8))
        return CallerLedger(self.store, caller or self.keys.caller(named.items()), seconds)

    def fit_to_show(self, error: Exception) -> ScribblecutError:
        """The error that ends a call. One that may hold internals goes to the log instead."""
        if isinstance(error, ScribblecutError):
            self.metrics.count_refusal(error.reason)
            logs.note(_log, "error", reason=error.reason)
            return error
        _log.error("a call failed", exc_info=error)
        return ScribblecutError("the gateway failed; its log has the cause")

    async def segment(self, ledger: CallerLedger, request: pb.SegmentRequest) -> pb.SegmentResponse:
        started, request.method = time.perf_counter(), ledger.method(request.method)
        with self._counting("segment", ledger, request):
            response = await jobs.segment(ledger, request)
        self.metrics.time_call("segment", response.diagnostics, time.perf_counter() - started)
        return response

    async def submit(self, ledger: CallerLedger, submission: pb.SubmitJobRequest) -> pb.Job:
        submission.request.method = ledger.method(submission.request.method)
        with self._counting("submit", ledger, submission.request):
            return await jobs.submit(ledger, submission)

    async def edit(
        self,
        ledger: CallerLedger,
        requests: AsyncIterator[pb.EditRequest],
        write: Callable[[pb.EditResponse], Awaitable[None]],
    ) -> None:
        if (first := await anext(requests, None)) is None:
            raise InvalidParameterError("the stream is empty; send `start` or `resume`")
        try:
            session, opening = await HeldSession.open(ledger, first)
        except ScribblecutError as error:
            self._count("session", ledger, first.start, error.reason, 0)
            raise
        del first  # It may hold the image.
        await write(opening)

        async def send(reply: pb.EditResponse, waits: list[float]) -> None:
            self.metrics.count_refusal(reply.error.reason)
            for seconds in waits:
                self._count("edit", ledger, session.settings, reply.error.reason or OK, seconds)
                if reply.HasField("result"):
                    self.metrics.time_call("edit", reply.result.diagnostics, seconds)
            await write(reply)

        stream, outcome = EditStream(session, opening.last_edit, send), CANCELLED
        try:
            await stream.run(requests, self.stopping)
        except ScribblecutError as error:
            outcome = error.reason
            raise
        finally:
            for seconds in stream.unanswered():
                self._count("edit", ledger, session.settings, outcome, seconds)

    @contextmanager
    def _counting(
        self, call: str, ledger: CallerLedger, request: pb.SegmentRequest
    ) -> Iterator[None]:
        """Count a call by how this block ends."""
        started, outcome = time.perf_counter(), CANCELLED
        try:
            yield
            outcome = OK
        except Exception as error:
            outcome = (error if isinstance(error, ScribblecutError) else ScribblecutError).reason
            raise
        finally:
            seconds, deadline = time.perf_counter() - started, ledger.deadline_seconds
            if outcome == CANCELLED and deadline and seconds >= _NEARLY * deadline:
                outcome = DeadlineExceededError.reason
            self._count(call, ledger, request, outcome, seconds)

    def _count(
        self,
        call: str,
        ledger: CallerLedger,
        request: pb.SegmentRequest,
        outcome: str,
        seconds: float,
    ) -> None:
        self.metrics.count_call(request, outcome)
        logs.note(_log, call, caller=ledger.caller[:8], outcome=outcome, seconds=round(seconds, 4))

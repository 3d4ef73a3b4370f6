"""The calls that gRPC and HTTP share, and so their keys, limits and metrics."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Any

from scribblecut.errors import InvalidParameterError, ScribblecutError
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut_gateway import jobs
from scribblecut_gateway.access import ApiKeys
from scribblecut_gateway.account import Account
from scribblecut_gateway.editing import EditStream, Send
from scribblecut_gateway.metrics import OK, Metrics
from scribblecut_gateway.sessions import HeldSession
from scribblecut_gateway.store import Store

_log = logging.getLogger(__name__)


def fit_to_show(error: Exception) -> ScribblecutError:
    """Any other error goes to the log, since it may hold internals."""
    if isinstance(error, ScribblecutError):
        return error
    _log.error("a call failed", exc_info=error)
    return ScribblecutError("the gateway failed; its log has the cause")


@dataclass(frozen=True)
class Calls:
    store: Store
    keys: ApiKeys
    metrics: Metrics
    stopping: asyncio.Event

    def account(
        self, headers: Iterable[tuple[str, Any]] | None, seconds: float | None, caller: str = ""
    ) -> Account:
        """That of the key in the headers, unless a `caller` who needs none is named."""
        return Account(self.store, caller or self.keys.caller(headers), seconds)

    async def segment(self, account: Account, request: pb.SegmentRequest) -> pb.SegmentResponse:
        with self.metrics.counting(request):
            started, response = time.perf_counter(), await jobs.segment(account, request)
        self.metrics.time_call(response.diagnostics, time.perf_counter() - started)
        return response

    async def edit(
        self, account: Account, requests: AsyncIterator[pb.EditRequest], write: Send
    ) -> None:
        if (first := await anext(requests, None)) is None:
            raise InvalidParameterError("the stream is empty; send `start` or `resume`")
        session, opening = await HeldSession.open(account, first)
        del first  # It may hold the image.
        await write(opening)

        async def send(reply: pb.EditResponse) -> None:
            self.metrics.count_call(session.settings, reply.error.reason or OK)
            await write(reply)

        await EditStream(session, opening.last_edit, send).run(requests, self.stopping)

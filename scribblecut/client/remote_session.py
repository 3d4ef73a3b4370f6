"""An editing session through the service, which outlives its stream."""

import contextlib
import time
from typing import Any, Self, cast

from scribblecut import wire
from scribblecut.client.connection import Connection
from scribblecut.core.board import Board
from scribblecut.core.history import History, Undo
from scribblecut.core.prompts import Prompts, takes_prompts
from scribblecut.core.result import Result, changed
from scribblecut.errors import ScribblecutError, ServiceUnavailableError
from scribblecut.formats.requests import load_prompts
from scribblecut.formats.sources import Source
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_error

_CLOSE_SECONDS = 5.0

type _Edit = pb.Prompts | Undo | pb.EditRequest.End


def _message(number: int, edit: _Edit) -> pb.EditRequest:
    match edit:
        case pb.Prompts():
            return pb.EditRequest(number=number, add=edit)
        case Undo():
            return pb.EditRequest(number=number, undo=pb.EditRequest.Undo())
        case _:
            return pb.EditRequest(number=number, end=edit)


class AsyncSession:
    """`scribblecut.Session`, on a worker. `AsyncClient.session` makes one.

    Edits made at once, from several tasks, go in the order of the calls. Those that wait together
    are answered together, and each of their calls returns the labels after the last.
    """

    def __init__(self, connection: Connection) -> None:
        self.id = ""
        self._connection = connection
        self._stream: Any = None
        self._writing, self._reading = (connection.transport.new_lock() for _ in range(2))
        self._history = History[pb.Prompts | pb.EditRequest.End]()
        self._replies: dict[int, Result | ScribblecutError | None] = {}
        self._board: Board | None = None  # what the next reply's changes apply to
        self._closed = False

    async def open(self, start: pb.EditRequest) -> Self:
        self.id = (
            await self._connection.persist(lambda left: self._connect(start, left))
        ).session_id
        return self

    @takes_prompts(but="background")
    async def add(self, /, scribbles: Source | None = None, **prompts: Any) -> Result:
        """Paint prompts over the earlier ones, and return the new labels."""
        return await self._add(load_prompts(scribbles, **prompts))

    async def remove(self, label: int) -> Result:
        """Take away an object with its prompts. `undo` brings it back."""
        return await self._add(Prompts(remove=(label,)))

    async def _add(self, prompts: Prompts) -> Result:
        edit = pb.Prompts()
        wire.write_prompts(edit, prompts)
        # It is None only if an undo from another task has already taken this back.
        return cast(Result, await self._edit(edit))

    async def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none."""
        return await self._edit(Undo())

    async def close(self) -> None:
        """Delete the session. If the service cannot be told, the session expires by itself."""
        if not self._closed:
            with contextlib.suppress(ScribblecutError):
                await self._edit(pb.EditRequest.End(), _CLOSE_SECONDS)
        self._closed = True
        self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _edit(self, edit: _Edit, timeout: float | None = None) -> Result | None:
        if self._closed:
            raise ServiceUnavailableError("this session is closed; start a new one")
        start, number = time.monotonic(), 0
        try:
            async with self._writing():
                number = self._history.record(edit)
                if self._stream:
                    self._stream.write(_message(number, edit))
            async with self._reading():
                await self._connection.persist(
                    lambda left: self._await_reply(number, left), timeout, start
                )
        finally:
            self._history.waiting.pop(number, None)  # If it was given up, it is not sent again.
            reply = self._replies.pop(number, None)
        if isinstance(reply, ScribblecutError):
            raise reply
        return reply

    async def _await_reply(self, number: int, timeout: float | None) -> None:
        """Read until this edit is answered. A failed stream is dropped, which stops its solve."""
        try:
            if number in self._history.waiting and self._stream is None:
                async with self._writing():
                    self._keep_reply(await self._connect(pb.EditRequest(resume=self.id), timeout))
                    self._write_unanswered()
            while number in self._history.waiting:
                reply = await self._stream.read(timeout)
                self._keep_reply(reply or pb.EditResponse(last_edit=self._history.last_number))
        except BaseException:
            self._disconnect()
            raise

    def _write_unanswered(self) -> None:
        for number, edit in list(self._history.waiting.items()):
            self._stream.write(_message(number, edit))

    def _keep_reply(self, reply: pb.EditResponse) -> None:
        answer: Result | ScribblecutError | None = None
        if reply.HasField("error"):
            answer = decode_error(reply.error)
        elif reply.HasField("result"):
            self._board, answer = wire.follow_changes(reply.result, self._board)
        for number in self._history.answered(reply.last_edit):
            # Each caller gets labels of its own.
            self._replies[number] = changed(answer) if isinstance(answer, Result) else answer

    async def _connect(self, first: pb.EditRequest, timeout: float | None) -> Any:
        connection = self._connection
        self._stream = connection.transport.stream(connection.stub.Edit, connection.metadata)
        try:
            self._stream.write(first)
            return await self._stream.read(timeout)
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.cancel()

"""An editing session through the service, which outlives its stream."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

from scribblecut import wire
from scribblecut.client.connection import Connection
from scribblecut.core.prompts import Stroke
from scribblecut.core.result import Result
from scribblecut.errors import ScribblecutError, ServiceUnavailableError
from scribblecut.formats.requests import gather_request
from scribblecut.formats.sources import Source
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.wire.statuses import decode_error

_CLOSE_SECONDS = 5.0


class AsyncSession:
    """`scribblecut.Session`, on a worker. `AsyncClient.session` makes one.

    Edits made at once, from several tasks, go in the order of the calls. Those that wait together
    are solved together, and each of their calls returns the labels after the last.
    """

    def __init__(self, connection: Connection) -> None:
        self.id = ""
        self._connection = connection
        self._stream: Any = None
        self._writing, self._reading = (connection.transport.new_lock() for _ in range(2))
        self._last_number = 0
        self._unanswered: dict[int, pb.EditRequest] = {}
        self._replies: dict[int, pb.EditResponse] = {}
        self._closed = False

    async def open(self, start: pb.EditRequest) -> Self:
        self.id = (
            await self._connection.persist(lambda left: self._connect(start, left))
        ).session_id
        return self

    async def add(
        self,
        scribbles: Source | None = None,
        *,
        strokes: Iterable[Stroke] = (),
        box: Sequence[float] | None = None,
        box_label: int = 2,
        unmarked: int = 0,
    ) -> Result:
        """Paint prompts over the earlier ones, and return the new labels."""
        edit = pb.EditRequest()
        prompts = gather_request(
            b"", scribbles, strokes=strokes, box=box, box_label=box_label, unmarked=unmarked
        )
        edit.add.SetInParent()
        wire.write_prompts(edit.add, prompts)
        # It is None only if an undo from another task has already taken this back.
        return cast(Result, await self._edit(edit))

    async def undo(self) -> Result | None:
        """Take back the last addition. Return the answer before it, or None if there was none."""
        return await self._edit(pb.EditRequest(undo=pb.EditRequest.Undo()))

    async def close(self) -> None:
        """Delete the session. If the service cannot be told, the session expires by itself."""
        if not self._closed:
            with contextlib.suppress(ScribblecutError):
                await self._edit(pb.EditRequest(end=pb.EditRequest.End()), _CLOSE_SECONDS)
        self._closed = True
        self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _edit(self, edit: pb.EditRequest, timeout: float | None = None) -> Result | None:
        if self._closed:
            raise ServiceUnavailableError("this session is closed; start a new one")
        start = time.monotonic()
        try:
            async with self._writing():
                self._last_number = edit.number = self._last_number + 1
                self._unanswered[edit.number] = edit
                if self._stream:
                    self._stream.write(edit)
            async with self._reading():
                await self._connection.persist(
                    lambda left: self._hear(edit.number, left), timeout, start
                )
        finally:
            self._unanswered.pop(edit.number, None)
            reply = self._replies.pop(edit.number, pb.EditResponse())
        if reply.HasField("error"):
            raise decode_error(reply.error)
        return wire.decode_result(reply.result) if reply.HasField("result") else None

    async def _hear(self, number: int, timeout: float | None) -> None:
        """Read until this edit is answered. A failed stream is dropped, which stops its solve."""
        try:
            if number in self._unanswered and self._stream is None:
                async with self._writing():
                    self._file(await self._connect(pb.EditRequest(resume=self.id), timeout))
                    self._write_unanswered()
            while number in self._unanswered:
                reply = await self._stream.read(timeout)
                self._file(reply or pb.EditResponse(last_edit=self._last_number))
        except BaseException:
            self._disconnect()
            raise

    def _write_unanswered(self) -> None:
        for edit in list(self._unanswered.values()):
            self._stream.write(edit)

    def _file(self, reply: pb.EditResponse) -> None:
        for number in list(self._unanswered):
            if number <= reply.last_edit and self._unanswered.pop(number, None) is not None:
                self._replies[number] = reply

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

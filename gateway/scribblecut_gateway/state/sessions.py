"""A session in the ledger, as the one stream that may change it sees it."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from scribblecut import wire
from scribblecut.core.history import Change
from scribblecut.errors import InvalidParameterError, InvalidPromptError
from scribblecut.formats.requests import check_settings
from scribblecut.jobs.ledger import milliseconds
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.stored_pb2 import StoredEdits, StoredStep
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.state.jobs import Plan, check_exports, in_background, prepare
from scribblecut_gateway.state.uploads import store_image


@dataclass(frozen=True)
class Work:
    """What one reply to some edits takes.

    Attributes:
        exports: The files that it carries.
        ways_back: With `changes_only`, what takes back each undone step, from the top down.
    """

    change: Change[pb.Prompts]
    exports: pb.Exports
    ways_back: list[pb.Change]


def _answer_in(step: bytes | None) -> pb.SegmentResponse | None:
    return StoredStep.FromString(step).answer if step else None


def _answer_after(steps: list[bytes]) -> pb.SegmentResponse:
    """The first step's labels with every change since, and the last step's diagnostics."""
    first, *later = (StoredStep.FromString(step).answer for step in steps)
    for answer in later:
        first.changes.extend(answer.changes)
        first.diagnostics.CopyFrom(answer.diagnostics)
        if answer.HasField("background"):
            first.background = answer.background
    return first


class HeldSession:
    def __init__(self, ledger: CallerLedger, session_id: str) -> None:
        self.ledger, self.id = ledger, session_id
        self.settings = pb.SegmentRequest()
        idle = milliseconds(ledger.store.settings.idle_seconds)
        self._hold: dict[str, Any] = {
            "session": session_id,
            "stream": secrets.token_hex(8),
            "idle": idle,
        }

    @classmethod
    async def open(
        cls, ledger: CallerLedger, first: pb.EditRequest
    ) -> tuple[Self, pb.EditResponse]:
        """Start or resume a session, as the stream's first message asks."""
        if first.HasField("start"):
            session = cls(ledger, secrets.token_hex(16))
            await session._start(first.start)
            return session, pb.EditResponse(session_id=session.id)
        if not first.resume:
            raise InvalidParameterError("a stream's first message must be `start` or `resume`")
        session = cls(ledger, first.resume)
        settings, covered, step = await session._run("resume_session")
        session.settings.ParseFromString(settings)
        answer = _answer_in(step)
        if answer and not answer.HasField("labels"):
            answer = await asyncio.to_thread(_answer_after, (await session._run("read_steps"))[0])
        return session, pb.EditResponse(
            session_id=session.id, last_edit=int(covered), result=answer
        )

    async def _start(self, start: pb.SegmentRequest) -> None:
        start.method = self.ledger.method(start.method)
        request = await asyncio.to_thread(wire.decode_request, start, headers_only=True)
        if not request.prompts.is_empty:
            raise InvalidPromptError("`start` has prompts; send them in an `add` after it")
        check_exports(start.exports)
        await asyncio.to_thread(check_settings, request)
        with self.ledger.store.quotas.arriving(self.ledger.caller) as hold:
            hold(start.ByteSize())
            handle = start.image.handle or (await store_image(self.ledger, start.image)).name
        self.settings = pb.SegmentRequest(
            image=pb.Image(handle=handle),
            prompts=pb.Prompts(background=request.prompts.background),
            method=start.method,
            device=start.device,
            parameters=start.parameters,
            labels_as_runs=True,
            exports=start.exports,
            changes_only=start.changes_only,
        )
        try:
            settings = {"settings": self.settings.SerializeToString()}
            await self.ledger.admit("start_session", settings, image=handle, **self._hold)
            await prepare(self.ledger, handle, start.method, start.device)
        finally:
            if not start.image.handle:  # The image is the session's own, and goes with it.
                in_background(self.ledger, "delete_image", id=handle)

    async def read_top_steps(self, count: int) -> list[StoredStep]:
        """Up to `count` steps from the top down, with only what an undo needs.

        That is each one's additions but the last, and what takes its changes back.
        """
        steps: list[StoredStep] = []
        while len(steps) < count and (step := (await self._run("read_step", depth=len(steps)))[0]):
            # Copied, since a part of a message would keep all of it in memory.
            stored = StoredStep.FromString(step)
            undo = stored.undo if stored.HasField("undo") else None
            steps.append(StoredStep(additions=stored.additions[:-1], undo=undo))
        return steps

    async def undo(self, change: Change[pb.Prompts]) -> pb.SegmentResponse | None:
        """Make a change that has no additions, unless a job has, and return the answer on top.

        With `changes_only` that has no labels or changes, since the caller has had them.
        """
        (step,) = await self._run("undo_steps", undone=change.undone, covers=change.last_edit)
        if (answer := _answer_in(step)) and self.settings.changes_only:
            answer.ClearField("labels")
            answer.ClearField("changes")
        return answer

    async def submit(self, job_id: str, work: Work, plan: Plan) -> None:
        await self._admit("accept_edit", job_id, work, plan)

    async def amend(self, job_id: str, work: Work, plan: Plan) -> bool:
        """Put other work in the place of a job's, unless a worker has started on that."""
        return bool((await self._admit("amend_edit", job_id, work, plan))[0])

    async def stop_job(self) -> int:
        """Stop any job, keep the session from expiring, and return its last edit's number."""
        return int((await self._run("stop_session_job"))[0])

    async def end(self) -> None:
        await self._run("end_session")

    async def _admit(self, operation: str, job_id: str, work: Work, plan: Plan) -> list[Any]:
        change = work.change
        edits = StoredEdits(settings=self.settings, additions=change.additions, session=self.id)
        edits.settings.exports.CopyFrom(work.exports)
        staged: Mapping[str, bytes] = {"request": edits.SerializeToString()}
        where: dict[str, Any] = {"id": job_id, "undone": change.undone, "covers": change.last_edit}
        return await self.ledger.admit(operation, staged, **where, **plan.for_call(), **self._hold)

    async def _run(self, operation: str, **arguments: Any) -> list[Any]:
        return await self.ledger.run(operation, **self._hold, **arguments)

"""What a worker does for each kind of job. The gateway has checked all but a batch's items."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from time import perf_counter

from cachetools import LRUCache

from scribblecut import wire
from scribblecut.bulk import storage
from scribblecut.bulk.labelling import label_item
from scribblecut.bulk.output import Output, fingerprint
from scribblecut.bulk.roots import Roots
from scribblecut.core.request import Request
from scribblecut.core.result import Result, changed
from scribblecut.engine.solve import Solver
from scribblecut.errors import InvalidImageError
from scribblecut.jobs.kinds import JobKind
from scribblecut.local.edit import apply_edit
from scribblecut.local.segment import new_solver
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchItem, BatchSettings
from scribblecut.v1.stored_pb2 import StoredEdits, StoredStep
from scribblecut.wire.steps import write_changed_step, write_whole_step
from scribblecut_worker.attempts import Attempts, Claim
from scribblecut_worker.boards import Boards
from scribblecut_worker.exports import files_of
from scribblecut_worker.interrupts import Abandoned, stopping_when
from scribblecut_worker.metrics import AttemptReport

type Solvers = LRUCache[tuple[str | None, str], Solver]  # by uploaded image and method
type Outcome = tuple[bytes, bytes | None]  # the result to commit and, for an edit, its `StoredStep`


@dataclass(frozen=True)
class Work:
    """One attempt at a job, and what it may use of its worker."""

    claim: Claim
    attempts: Attempts
    prepared: Solvers
    boards: Boards
    roots: Roots
    report: AttemptReport
    start: float = field(default_factory=perf_counter)

    def until_lost(self) -> AbstractContextManager[None]:
        """Raises `Abandoned` in its block once the job is no longer this attempt's."""
        return stopping_when(lambda: self.attempts.has_lost(self.claim))

    @contextmanager
    def solver_for(self, request: Request) -> Iterator[Solver]:
        """The one that was kept for an uploaded image, or else a new one."""
        image = self.claim.image
        # It is out of the cache while in use, so that one left half changed is not used again.
        solver = self.prepared.pop((image, request.method), None)
        self.report.method = request.method
        self.report.prepared = solver is not None if image else None
        if solver is None and image:
            request = self._with_pixels(request, image)
        with self.until_lost():
            solver = solver or new_solver(replace(request, device=self.attempts.device))
            yield solver
        if image:
            with suppress(ValueError):  # It is larger than the cache.
                self.prepared[image, request.method] = solver

    def encode(self, result: Result, as_runs: bool, whole: bool = True) -> pb.SegmentResponse:
        self.report.add(result)
        timings = {"queue": self.claim.waited_seconds, **result.timings}
        return wire.encode_result(changed(result, timings=timings), as_runs=as_runs, whole=whole)

    def read_steps(self, count: int) -> list[bytes]:
        if not (steps := self.attempts.read_steps(self.claim, count)):
            raise Abandoned
        return steps

    def _with_pixels(self, request: Request, image: str) -> Request:
        if (stored := self.attempts.read_image(image)) is None:
            raise Abandoned
        pixels = wire.read_image(pb.Image.FromString(stored), "image", InvalidImageError)
        assert pixels is not None
        return replace(request, image=pixels)


def _solve(work: Work) -> Outcome:
    message = pb.SegmentRequest.FromString(work.claim.request)
    request = wire.decode_request(message)
    with work.solver_for(request) as solver:
        board, result = apply_edit(solver, request, None, [request.prompts], work.start)
    response = work.encode(result, message.labels_as_runs)
    response.files.extend(files_of(board, solver.image, message.exports))
    return response.SerializeToString(), None


def _edit(work: Work) -> Outcome:
    edits, claim = StoredEdits.FromString(work.claim.request), work.claim
    settings = wire.decode_request(edits.settings)
    additions = [wire.read_prompts(addition) for addition in edits.additions]
    before = work.boards.after(edits.session, claim.step, work.read_steps) if claim.step else None
    with work.solver_for(settings) as solver:
        if not additions:  # It is an undo that asks for files.
            files = files_of(before, solver.image, edits.settings.exports) if before else []
            return pb.SegmentResponse(files=files).SerializeToString(), None
        board, result = apply_edit(solver, settings, before, additions, work.start)
    whole = not edits.settings.changes_only
    response = work.encode(result, edits.settings.labels_as_runs, whole)
    step = StoredStep(additions=edits.additions, name=claim.token)
    if whole:
        write_whole_step(step, board, response)
    else:
        write_changed_step(step, before, board, response)
    work.boards.keep(edits.session, step.name, board)
    response.files.extend(files_of(board, solver.image, edits.settings.exports))
    return response.SerializeToString(), step.SerializeToString()


def _item(work: Work) -> Outcome:
    settings = BatchSettings.FromString(work.claim.batch)
    work.report.method = wire.enum_word(settings, "method")
    item = storage.with_files(BatchItem.FromString(work.claim.request), work.roots)
    output, inputs = None, ""
    if settings.output_url:
        output = Output(settings.output_url, list(settings.exports.formats), work.roots)
        if outcome := output.finished(item.id, inputs := fingerprint(item, settings)):
            return outcome.SerializeToString(), None
    with work.until_lost():
        outcome = label_item(item, settings, work.attempts.device, work.report.add)
    outcome.item_id = item.id
    if output:
        output.save(outcome, inputs)
    return outcome.SerializeToString(), None


def _prepare(work: Work) -> Outcome:
    request = wire.decode_request(pb.SegmentRequest.FromString(work.claim.request))
    with work.solver_for(request) as solver:
        solver.prepare()
    return b"", None


BY_KIND: dict[JobKind, Callable[[Work], Outcome]] = {
    JobKind.SOLVE: _solve,
    JobKind.EDIT: _edit,
    JobKind.ITEM: _item,
    JobKind.PREPARE: _prepare,
}

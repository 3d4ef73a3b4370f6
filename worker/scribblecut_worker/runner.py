"""Runs one job: claim, solve, commit."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from cachetools import LRUCache

from scribblecut import wire
from scribblecut.bulk import storage
from scribblecut.bulk.labelling import label_item
from scribblecut.bulk.output import Output, fingerprint
from scribblecut.bulk.roots import Roots
from scribblecut.core import request_ids
from scribblecut.core.request import Request
from scribblecut.engine.cache import CACHE, weight
from scribblecut.engine.solve import Solver
from scribblecut.errors import InvalidImageError, JobFailedError, ScribblecutError
from scribblecut.formats.labelled import Labelled
from scribblecut.formats.mask_formats import FORMATS
from scribblecut.local import edit, segment
from scribblecut.serve import logs
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchItem, BatchOutcome, BatchSettings
from scribblecut.v1.stored_pb2 import StoredEdits
from scribblecut.wire.steps import read_step, write_step
from scribblecut_worker.attempts import Attempts, Claim
from scribblecut_worker.interrupts import Abandoned, stopping_when
from scribblecut_worker.metrics import ABANDONED, AttemptReport

_log = logging.getLogger(__name__)


class Runner:
    """`prepared` has a solver for each uploaded image, as far as `cache_bytes` go."""

    def __init__(
        self,
        attempts: Attempts,
        cache_bytes: int,
        roots: str = "",
        report: Callable[[AttemptReport], object] = id,
    ) -> None:
        self.prepared: LRUCache[tuple[str | None, str], Solver] = LRUCache(cache_bytes, weight)
        self._attempts, self._roots, self._report = attempts, Roots(roots), report
        self._tally = AttemptReport()

    def run(self, job_id: str) -> bool:
        """Returns whether this process may go on: after a fault, only a new one can use a GPU."""
        claim = self._attempts.claim(job_id)
        if claim is None:
            return True
        start, tally = perf_counter(), AttemptReport(stages={"queue": claim.waited_seconds})
        self._tally, CACHE.owner = tally, claim.caller
        request_ids.REQUEST_ID.set(claim.request_id)
        try:
            if claim.batch is None:
                self._attempts.commit(claim, *self._solve(claim))
            else:
                self._attempts.commit(claim, self._label(claim, claim.batch).SerializeToString())
        except Abandoned:
            tally.outcome = ABANDONED
        except Exception as error:
            return self._fail(claim, error)
        finally:
            tally.end(perf_counter() - start, int(self.prepared.currsize))
            self._report(tally)
            stages = {stage: round(seconds, 4) for stage, seconds in tally.stages.items()}
            logs.note(_log, "job", job=job_id, method=tally.method, outcome=tally.outcome, **stages)
        return True

    def _fail(self, claim: Claim, error: Exception) -> bool:
        """An error ends the job at once, since any attempt would meet it; but a GPU's may not."""
        if isinstance(error, MemoryError):
            error = JobFailedError(
                "the worker ran out of memory; use a smaller image or fewer labels"
            )
        elif not isinstance(error, ScribblecutError):
            _log.error("job %s failed", claim.job_id, exc_info=error)
            error = JobFailedError("the job failed in its worker, whose log has the cause")
        self._tally.outcome = error.reason
        gpu_at_fault = self._attempts.device == "gpu" and isinstance(error, JobFailedError)
        self._attempts.fail(claim, error, elsewhere="cpu" if gpu_at_fault else None)
        return not gpu_at_fault

    def _solve(self, claim: Claim) -> tuple[bytes, bytes | None]:
        """The `SegmentResponse` and, for an edit, the `StoredStep`. The gateway has checked all."""
        start = perf_counter()
        if claim.step is None:
            edits, message = None, pb.SegmentRequest.FromString(claim.request)
            requests = [wire.decode_request(message)]
        else:
            edits = StoredEdits.FromString(claim.request)
            message = edits.settings
            requests = [wire.decode_edit(message, addition) for addition in edits.additions]
        request = replace(requests[0], device=self._attempts.device)
        # It is out of the cache while in use, so that one left half changed is not used again.
        solver = self.prepared.pop((claim.image, request.method), None)
        self._tally.method = request.method
        self._tally.prepared = solver is not None if claim.image else None
        if solver is None and claim.image:
            request = self._with_pixels(request, claim.image)

        with stopping_when(lambda: self._attempts.has_lost(claim)):
            solver = solver or segment.new_solver(request)
            if edits is None and not message.HasField("prompts"):  # An upload, to get ready for.
                solver.prepare()
                self._keep(claim, solver)
                return b"", None
            if edits is None:
                result = segment.run_checked(request, solver, start)
            else:
                before = read_step(claim.step) if claim.step else None
                step, result = edit.edit(solver, before, requests, start)
        self._keep(claim, solver)

        self._tally.add(result)
        result = replace(result, timings={"queue": claim.waited_seconds, **result.timings})
        response = wire.encode_result(result, as_runs=message.labels_as_runs)
        labelled = Labelled(
            *(result.labels, result.background, solver.image),
            simplify=message.exports.simplify_pixels,
            name=message.exports.image_name,
            label_names={entry.label: entry.name for entry in message.exports.label_names},
        )
        for name in message.exports.formats:
            response.files.add(format=name, data=FORMATS[name].write(labelled))
        return response.SerializeToString(), None if edits is None else write_step(
            step, edits, response
        )

    def _keep(self, claim: Claim, solver: Solver) -> None:
        if claim.image:
            with suppress(ValueError):  # It is larger than the cache.
                self.prepared[claim.image, solver.method] = solver

    def _label(self, claim: Claim, stored_settings: bytes) -> BatchOutcome:
        settings = BatchSettings.FromString(stored_settings)
        self._tally.method = wire.enum_word(settings, "method")
        item = storage.with_files(BatchItem.FromString(claim.request), self._roots)
        output, mark = None, ""
        if settings.output_url:
            output = Output(settings.output_url, list(settings.exports.formats), self._roots)
            if outcome := output.finished(item.id, mark := fingerprint(item, settings)):
                return outcome
        with stopping_when(lambda: self._attempts.has_lost(claim)):
            outcome = label_item(item, settings, self._attempts.device, self._tally.add)
        outcome.item_id = item.id
        if output:
            output.save(outcome, mark)
        return outcome

    def _with_pixels(self, request: Request, image: str) -> Request:
        if (stored := self._attempts.read_image(image)) is None:
            raise Abandoned
        pixels = wire.read_image(pb.Image.FromString(stored), "image", InvalidImageError)
        assert pixels is not None
        return replace(request, image=pixels)

"""Takes one job through the ledger: claim it, do its work, and commit the result or the error."""

import logging
from collections.abc import Callable
from time import perf_counter

from cachetools import LRUCache

from scribblecut.bulk.roots import Roots
from scribblecut.core.request_ids import REQUEST_ID
from scribblecut.engine.cache import CACHE, weight
from scribblecut.errors import JobFailedError, ScribblecutError
from scribblecut.serve import logs
from scribblecut_worker.attempts import Attempts
from scribblecut_worker.boards import Boards
from scribblecut_worker.interrupts import Abandoned
from scribblecut_worker.metrics import ABANDONED, AttemptReport
from scribblecut_worker.work import BY_KIND, Solvers, Work

_log = logging.getLogger(__name__)


class Runner:
    """Runs jobs one at a time. `prepared` keeps uploaded images' solvers, up to `cache_bytes`."""

    def __init__(
        self,
        attempts: Attempts,
        cache_bytes: int,
        roots: str = "",
        send_report: Callable[[AttemptReport], object] = id,
    ) -> None:
        self.prepared: Solvers = LRUCache(cache_bytes, weight)
        self._boards = Boards()
        self._attempts, self._roots, self._send_report = attempts, Roots(roots), send_report

    def run(self, job_id: str) -> bool:
        """Returns whether this process may go on: after a fault, only a new one can use a GPU."""
        claim = self._attempts.claim(job_id)
        if claim is None:
            return True
        report = AttemptReport(stages={"queue": claim.waited_seconds})
        work = Work(claim, self._attempts, self.prepared, self._boards, self._roots, report)
        CACHE.owner = claim.caller
        REQUEST_ID.set(claim.request_id)
        try:
            self._attempts.commit(claim, *BY_KIND[claim.kind](work))
        except Abandoned:
            report.outcome = ABANDONED
        except Exception as error:
            return self._fail(work, error)
        finally:
            report.end(perf_counter() - work.start, int(self.prepared.currsize))
            self._send_report(report)
            stages = {stage: round(seconds, 4) for stage, seconds in report.stages.items()}
            fields = {"job": job_id, "job_kind": claim.kind, "method": report.method}
            logs.note(_log, "job", **fields, outcome=report.outcome, **stages)
        return True

    def _fail(self, work: Work, error: Exception) -> bool:
        """Another attempt would meet the same error, unless a GPU failed: a CPU gets that job."""
        if isinstance(error, MemoryError):
            error = JobFailedError(
                "the worker ran out of memory; use a smaller image or fewer labels"
            )
        elif not isinstance(error, ScribblecutError):
            _log.error("job %s failed", work.claim.job_id, exc_info=error)
            error = JobFailedError("the job failed in its worker, whose log has the cause")
        work.report.outcome = error.reason
        gpu_at_fault = self._attempts.device == "gpu" and isinstance(error, JobFailedError)
        self._attempts.fail(work.claim, error, elsewhere="cpu" if gpu_at_fault else None)
        return not gpu_at_fault

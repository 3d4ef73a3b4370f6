"""Runs one job: claim, solve, commit."""

import logging
from dataclasses import dataclass, replace

from scribblecut import pipeline, wire
from scribblecut.errors import JobFailedError, ScribblecutError
from scribblecut.jobs.ledger import Claim, Ledger
from scribblecut.v1 import segmentation_pb2 as pb

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    ledger: Ledger
    worker: str
    device: str

    def run(self, job_id: str) -> None:
        """An error ends the job at once: the same request would meet it on any other attempt."""
        claim = self.ledger.claim(job_id, self.worker, self.device)
        if claim is None:
            return
        try:
            response = self._solve(claim)
        except ScribblecutError as error:
            self.ledger.fail(claim, error)
        except MemoryError:
            self.ledger.fail(
                claim,
                JobFailedError("the worker ran out of memory; use a smaller image or fewer labels"),
            )
        except Exception:
            _log.exception("job %s failed", job_id)
            self.ledger.fail(
                claim, JobFailedError(f"job {job_id} failed; the worker's log has the cause")
            )
        else:
            self.ledger.commit(claim, response)

    def _solve(self, claim: Claim) -> bytes:
        message = pb.SegmentRequest.FromString(claim.request)
        request = wire.decode_request(message)
        result = pipeline.run(replace(request, device=self.device))
        result = replace(result, timings={"queue": claim.waited_seconds, **result.timings})
        return wire.encode_result(result, as_runs=message.labels_as_runs).SerializeToString()

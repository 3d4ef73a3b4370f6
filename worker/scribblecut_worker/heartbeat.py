"""Tells the ledger that a worker is alive, and still at its job.

This is a thread of the parent: a solver may hold the child's GIL for longer than a lease, and
Celery's own timer stands still while it reconnects.
"""

import contextlib
import threading

from celery.worker import state
from redis import RedisError

from scribblecut.jobs.ledger import Ledger

_BEATS_PER_LEASE = 6


class Heartbeat:
    def __init__(self, ledger: Ledger, worker: str, queue: str) -> None:
        self._ledger = ledger
        self._worker = worker
        self._queue = queue
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)

    def start(self, **_: object) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(self._ledger.policy.lease_seconds)

    def _run(self) -> None:
        while True:
            self._beat()
            if self._stopped.wait(self._ledger.policy.lease_seconds / _BEATS_PER_LEASE):
                self._beat()
                return

    def _beat(self) -> None:
        job_ids = [request.args[0] for request in tuple(state.active_requests)]
        # Celery sets these to the exit code, which may be 0.
        leaving = self._stopped.is_set() or {state.should_stop, state.should_terminate} != {None}
        # Celery logs an outage already.
        with contextlib.suppress(RedisError):
            self._ledger.heartbeat(self._worker, None if leaving else self._queue, job_ids)
            if leaving:
                self._ledger.retire(self._worker, self._queue)

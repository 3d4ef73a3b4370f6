"""Tells the ledger that a worker is alive, and still at its job.

This is a thread of the parent: a solver may hold the child's GIL for longer than a lease, and
Celery's own timer stands still while it reconnects.
"""

import contextlib
import logging
import os
import signal
import threading
import time

from celery.worker import state
from redis import RedisError

from scribblecut_worker.attempts import Attempts

_SECONDS_TO_STOP = 1.5  # for a child to leave a job that it has lost, before it is killed

_log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, attempts: Attempts, solve_seconds: float) -> None:
        self._attempts = attempts
        self._solve_seconds = solve_seconds
        self._lost_since: dict[object, float] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(self._attempts.policy.lease_seconds)

    def _run(self) -> None:
        while True:
            self._beat()
            if self._stopped.wait(self._attempts.beat_seconds):
                self._beat()
                return

    def _beat(self) -> None:
        requests, before, self._lost_since = tuple(state.active_requests), self._lost_since, {}
        # Celery sets these to the exit code, which may be 0.
        leaving = self._stopped.is_set() or {state.should_stop, state.should_terminate} != {None}
        asked = time.monotonic()
        try:
            lost = self._attempts.heartbeat(
                (request.args[0] for request in requests),
                solve_seconds=self._solve_seconds,
                leaving=leaving,
            )
        except RedisError:
            return  # Celery logs an outage already.
        if time.monotonic() - asked > _SECONDS_TO_STOP / 3:
            return  # The child has been waiting for Redis too.
        for request in requests:
            if request.args[0] in lost:
                self._lost_since[request] = before.get(request, asked)
                if asked - self._lost_since[request] >= _SECONDS_TO_STOP:
                    _log.warning("job %s: its solve does not stop, and is killed", request.args[0])
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(request.worker_pid, signal.SIGKILL)

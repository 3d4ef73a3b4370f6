"""The worker's child process, which alone loads the solvers and touches CUDA."""

import gc
import logging
import os
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import current_app, shared_task, signals

from scribblecut.errors import ScribblecutError
from scribblecut.jobs import delivery
from scribblecut.serve.logs import start_logging
from scribblecut.settings import Settings
from scribblecut_worker.attempts import Attempts
from scribblecut_worker.metrics import WarmChild

if TYPE_CHECKING:
    from scribblecut_worker.runner import Runner

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    """What a child gets from its parent, as `assignment` in Celery's configuration.

    Attributes:
        methods: Those that this worker offers.
        start_pipe: To the parent. The child sends its id once it is warm, or what went wrong.
        metrics_pipe: To the parent too, for a report of each attempt.
    """

    settings: Settings
    worker: str
    device: str
    methods: list[str]
    start_pipe: Any
    metrics_pipe: Any


@shared_task(name=delivery.TASK)  # type: ignore[untyped-decorator]
def run_job(job_id: str) -> None:
    if not _runner().run(job_id):
        os._exit(1)  # The parent starts another.


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_logging(**_: object) -> None:
    """With a receiver here, Celery leaves logging as it is."""


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _start(**_: object) -> None:
    assignment: Assignment = current_app.conf.assignment
    start_logging("worker", assignment.settings.log_level)
    try:
        from scribblecut_worker.warm_up import load_models, warm_up

        if assignment.settings.warm_up:
            warm_up(assignment.device, assignment.methods)
        load_models(assignment.device, assignment.methods)
        _runner()
        gc.freeze()  # A sweep of Numba's objects would stall a job.
        assignment.metrics_pipe.send(
            WarmChild(_gpu_bus_id() if assignment.device == "gpu" else None)
        )
        assignment.start_pipe.send_bytes(b"%d" % os.getpid())
    except Exception as error:
        # Celery would log this and go on to take jobs.
        try:
            if not isinstance(error, ScribblecutError):
                _log.exception("the warm-up failed")
            assignment.start_pipe.send_bytes(f"the warm-up failed: {error}"[:1000].encode())
        finally:
            os._exit(1)


def _gpu_bus_id() -> str:
    import cupy

    return str(cupy.cuda.Device().pci_bus_id)


@cache
def _runner() -> "Runner":
    from scribblecut_worker.runner import Runner

    assignment: Assignment = current_app.conf.assignment
    settings = assignment.settings
    attempts = Attempts(
        settings.required_redis_url(),
        assignment.worker,
        assignment.device,
        methods=assignment.methods,
    )
    return Runner(
        attempts, settings.cache_mib * 2**20, settings.storage_roots, assignment.metrics_pipe.send
    )

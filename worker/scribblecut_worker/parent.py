"""The worker's parent process: Celery's prefork pool with one child, which it watches."""

import os
import signal
import warnings
from typing import Any

import billiard
from celery import bootsteps, signals
from celery.apps.worker import Worker
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning, WorkerTerminate
from celery.worker import state
from celery.worker.consumer import Consumer
from prometheus_client import disable_created_metrics

from scribblecut.errors import SetupError
from scribblecut.jobs import delivery
from scribblecut.jobs.ledger import check_redis
from scribblecut.serve.hardware import count_cores_and_gpus
from scribblecut.serve.logs import start_logging
from scribblecut.serve.ports import listen
from scribblecut.serve.processes import worker_name
from scribblecut.settings import Settings
from scribblecut_worker.attempts import Attempts
from scribblecut_worker.child import Assignment
from scribblecut_worker.heartbeat import Heartbeat
from scribblecut_worker.metrics import WorkerMetrics

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VECLIB_MAXIMUM_THREADS",
)
_WATCH_SECONDS = 0.25
_WARM_UP_SECONDS = 600


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Worker) -> None:
        """Stop on a hang-up, where Celery would restart by a command line that is not ours."""
        super().install_platform_tweaks(worker)
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))


class _Consumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Try often. Celery backs off to 30 s, which callers would wait after Redis is back."""
        conn.ensure_connection(
            interval_start=_WATCH_SECONDS, interval_step=0, callback=state.maybe_shutdown
        )
        self.first_connection_attempt = False
        # Celery would repeat, at each lost connection, a notice about a setting that we have made.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        return conn


class _ChildWatch:
    """Follows the child's warm-up, and has a dead child replaced promptly."""

    def __init__(self, reports: Any) -> None:
        self.failure: str | None = None
        self._reports = reports
        self._warm: list[int] = []  # the child that last reported

    def wait_until_warm(self, pool: Any) -> None:
        """Hold up the consumer, which would take a job that the child cannot start on."""
        while True:
            if self._warm:
                # Celery itself does this only every five seconds.
                pool.maintain_pool()
            if self._warm == pool.info["processes"]:
                return
            if state.should_stop is not None:
                raise WorkerTerminate(0)
            state.maybe_shutdown()
            alive = bool(self._warm) or pool.did_start_ok()
            if self._reports.poll(_WATCH_SECONDS):
                if not (report := self._reports.recv_bytes()).isdigit():
                    self._give_up(report.decode())
                self._warm = [int(report)]
            elif not alive:
                self._give_up("the worker's child died while it warmed up")

    def _give_up(self, failure: str) -> None:
        self.failure = failure
        state.should_terminate = 1
        raise WorkerTerminate(1)


def _consumer_step(watch: _ChildWatch) -> type:
    class WatchChild(bootsteps.StartStopStep):  # type: ignore[misc]
        """Starts before the consumer takes messages, and again after each reconnection."""

        timer = None

        def start(self, consumer: Any) -> None:
            watch.wait_until_warm(consumer.pool)
            self.timer = consumer.timer.call_repeatedly(
                _WATCH_SECONDS, watch.wait_until_warm, (consumer.pool,)
            )

        def stop(self, _: Any) -> None:
            if self.timer is not None:
                self.timer.cancel()

    return WatchChild


def run_worker(settings: Settings) -> int:
    """Take jobs until a signal comes, finish the one in hand, and return the exit code."""
    redis_url, name = settings.required_redis_url(), worker_name(os.getpid())
    start_logging("worker", settings.log_level)
    check_redis(redis_url)
    # Metrics are served only after the warm-up, which would be late to find the port taken.
    listen(settings.host, settings.metrics_port, "--metrics-port").close()
    device: str = settings.worker_device
    if device == "auto":
        device = "gpu" if count_cores_and_gpus()[1] else "cpu"
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    # Celery warns against root because of pickle, which this worker refuses.
    warnings.filterwarnings("ignore", category=SecurityWarning)

    methods = settings.worker_methods(device)
    start_reader, start_writer = billiard.Pipe(duplex=False)
    watch = _ChildWatch(start_reader)
    attempts = Attempts(redis_url, name, device, methods=methods)
    heartbeat = Heartbeat(attempts, settings.solve_seconds)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics, (metrics_reader, metrics_writer) = WorkerMetrics(device), billiard.Pipe(duplex=False)
    metrics.follow(metrics_reader)

    def on_ready(**_: object) -> None:
        try:
            attempts.metrics_address = metrics.serve(settings.host, settings.metrics_port)
        finally:  # If the port has been taken since, Celery logs that and takes jobs all the same.
            heartbeat.start()

    app = delivery.create_app(redis_url)
    app.conf.update(
        assignment=Assignment(settings, name, device, methods, start_writer, metrics_writer),
        task_queues=delivery.queues_of(name, attempts.pools),
        # A CUDA context does not survive a fork, and neither does the heartbeat's thread.
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=_WARM_UP_SECONDS,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    app.steps["consumer"].add(_consumer_step(watch))
    signals.worker_ready.connect(on_ready)
    worker = _Worker(
        app=app,
        hostname=f"{device}@{name}",
        consumer_cls=_Consumer,
        pool_cls="prefork",
        concurrency=1,
        loglevel="WARNING",  # of the pool's own logger, which writes no JSON
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    try:
        worker.start()
    finally:
        heartbeat.stop()
    if watch.failure:
        raise SetupError(watch.failure)
    return int(worker.exitcode or 0)

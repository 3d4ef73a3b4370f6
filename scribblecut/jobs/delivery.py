"""Celery, set up to do one thing: deliver a job's id to a worker."""

import re

from celery import Celery
from kombu import Queue

from scribblecut.jobs.ledger import CONNECTION_OPTIONS, PREFIX
from scribblecut.jobs.routing import CLASSES

TASK = "scribblecut.run_job"  # lua/3_queues.lua writes its messages


def queues_of(worker: str, pools: list[str]) -> list[Queue]:
    """The queues that a worker reads, in turn. Each name is also a list's key in Redis."""
    shared = (f"{pool}:{name}" for pool in pools for name in CLASSES)
    names = (f"worker:{worker}", *shared)
    # Declaring one would leave a key behind for every worker that has ever run.
    return [Queue(f"{PREFIX}queue:{name}", no_declare=True) for name in names]


def create_app(redis_url: str) -> Celery:
    app = Celery("scribblecut", backend="disabled", set_as_current=False)
    broker = _broker_url(redis_url)
    app.conf.update(
        # Unlike broker_url, these are not overridden by another application's CELERY_BROKER_URL.
        broker_read_url=broker,
        broker_write_url=broker,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # The ledger resends what is lost, so kombu need keep no copy.
        broker_transport_options={**CONNECTION_OPTIONS, "ack_emulation": False, "max_retries": 0},
        accept_content=["json"],
        task_ignore_result=True,
        # Together these keep a busy worker from reserving a job that an idle one could run.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return app


def _broker_url(redis_url: str) -> str:
    """The same server, as kombu spells it."""
    if redis_url.startswith("unix://"):
        return re.sub(
            r"([?&])db=", r"\1virtual_host=", redis_url.replace("unix", "redis+socket", 1)
        )
    if redis_url.startswith("rediss://") and "ssl_cert_reqs=" not in redis_url:
        # redis-py checks certificates unless told not to; kombu only when told to.
        return f"{redis_url}{'&' if '?' in redis_url else '?'}ssl_cert_reqs=required"
    return redis_url

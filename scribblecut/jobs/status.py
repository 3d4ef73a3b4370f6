"""The live workers and the waiting jobs, as the ledger counts them."""

from typing import Any

from pydantic import BaseModel
from redis import Redis

from scribblecut.jobs.ledger import CONNECTION_OPTIONS, SCRIPT, command
from scribblecut.jobs.routing import POOLS, split_pool

# By EVAL and not EVALSHA, so that it needs no second try on a Redis that has just restarted.
STATUS_COMMAND = ("EVAL", SCRIPT, *command("status", {}, pools=POOLS)[2:])


class Worker(BaseModel):
    """`address` serves its metrics. `methods` are those that it has and other workers may lack."""

    busy: bool
    address: str
    methods: list[str] = []


class Queue(BaseModel):
    """The jobs of one class that no worker holds."""

    waiting: int
    oldest_seconds: float


class Pool(BaseModel):
    """A device's live workers by name, its queues by class, and its batches' unfinished items."""

    workers: dict[str, Worker]
    queues: dict[str, Queue]
    items_left: int

    @property
    def waiting(self) -> int:
        return sum(queue.waiting for queue in self.queues.values())


class ServiceStatus(BaseModel):
    """`totals` has counts since Redis was new: `retried`, `moved`, and `ended:CLASS:HOW`."""

    devices: dict[str, Pool]
    totals: dict[str, int]

    def model_post_init(self, _: Any) -> None:
        """The script counts each pool. Fold those of single methods into their device's."""
        for name in POOLS:
            device, method = split_pool(name)
            if not method:
                continue
            part, whole = self.devices.pop(name), self.devices[device]
            whole.items_left += part.items_left
            for worker in part.workers.keys() & whole.workers.keys():
                whole.workers[worker].methods.append(method)
            for job_class, queue in whole.queues.items():
                queue.waiting += part.queues[job_class].waiting
                queue.oldest_seconds = max(
                    queue.oldest_seconds, part.queues[job_class].oldest_seconds
                )


def read_pools(redis_url: str) -> dict[str, Pool]:
    with Redis.from_url(redis_url, **CONNECTION_OPTIONS) as redis:
        reply: Any = redis.execute_command(*STATUS_COMMAND)
    return ServiceStatus.model_validate_json(reply).devices

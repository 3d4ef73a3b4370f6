"""The live workers and the waiting jobs, as the ledger counts them."""

from typing import Any

from pydantic import BaseModel
from redis import Redis

from scribblecut.jobs.ledger import CONNECTION_OPTIONS, SCRIPT, command
from scribblecut.jobs.routing import POOLS

STATUS_COMMAND = (
    "EVAL",
    SCRIPT,
    *command("status", {}, devices=POOLS)[2:],
)  # It needs no second try.


class Worker(BaseModel):
    """`address` is that of its metrics."""

    busy: bool
    address: str
    learned: bool = False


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
        """Count the pool of each device's workers that have `learned` within that device's."""
        for name in [name for name in self.devices if "+" in name]:
            part, whole = self.devices.pop(name), self.devices[name.partition("+")[0]]
            whole.items_left += part.items_left
            for worker in part.workers.keys() & whole.workers.keys():
                whole.workers[worker].learned = True
            for kind, queue in whole.queues.items():
                queue.waiting += part.queues[kind].waiting
                queue.oldest_seconds = max(queue.oldest_seconds, part.queues[kind].oldest_seconds)


def read_pools(redis_url: str) -> dict[str, Pool]:
    with Redis.from_url(redis_url, **CONNECTION_OPTIONS) as redis:
        reply: Any = redis.execute_command(*STATUS_COMMAND)
    return ServiceStatus.model_validate_json(reply).devices

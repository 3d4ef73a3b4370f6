"""Which workers may take a job.

A pool is all the workers of a device, as `cpu`, or those of them that have a method whose packages
may be absent, as `cpu+learned`. A route names pools, best first, with spaces between.
"""

from collections.abc import Iterable

from scribblecut.core.methods import METHODS

# Who waits for a job: a caller, nobody (it is asynchronous), or a batch. Each has its own queues.
CLASSES = ("calls", "jobs", "items")
WORKER_DEVICES = ("gpu", "cpu")


def pools_of(device: str, methods: Iterable[str]) -> list[str]:
    """The pools of a worker that has these methods."""
    special = (m for m in methods if METHODS[m].packages and device in METHODS[m].devices)
    return [device, *(f"{device}+{method}" for method in special)]


def split_pool(pool: str) -> tuple[str, str]:
    """A pool's device, and its method or ""."""
    device, _, method = pool.partition("+")
    return device, method


POOLS = [pool for device in WORKER_DEVICES for pool in pools_of(device, METHODS)]


def choose_route(method: str, device: str) -> str:
    """The ledger sends the job to the first of these pools that has a live worker."""
    spec = METHODS[method]
    devices = spec.devices if device == "auto" else (device,)
    special = [f"{name}+{method}" for name in devices if spec.packages]
    # Workers usually have a method that needs no setting, so its job waits for one like any other.
    # If those that come all lack it, one of them takes the job and says what to install.
    return " ".join(special if spec.setting else [*special, *devices])

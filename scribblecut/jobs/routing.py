"""Which workers may take a job. A pool is a device's workers, or those of them with an extra."""

from scribblecut.core.methods import METHODS

# Who waits for a job: a caller, nobody (it is asynchronous), or a batch. Each has its own queues.
CLASSES = ("calls", "jobs", "items")
WORKER_DEVICES = ("gpu", "cpu")
POOLS = (*WORKER_DEVICES, *(f"{device}+learned" for device in WORKER_DEVICES))


def pools_of(device: str, learned: bool) -> list[str]:
    """Those that a worker is in."""
    return [device, f"{device}+learned"] if learned else [device]


def choose_route(method: str, device: str) -> str:
    """The pools that may take a job, best first. The ledger picks the first that is alive."""
    spec = METHODS[method]
    devices = (device,) if device != "auto" else WORKER_DEVICES if spec.runs_on_gpu else ("cpu",)
    return " ".join(f"{name}+{spec.extra}" if spec.extra else name for name in devices)

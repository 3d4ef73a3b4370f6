"""Which workers may take a job. A pool is a device's workers, or those of them with an extra."""

from scribblecut.methods import METHODS

QUEUES = ("gpu", "cpu")
POOLS = (*QUEUES, *(f"{device}+learned" for device in QUEUES))


def pools_of(device: str, learned: bool) -> list[str]:
    """Those that a worker is in."""
    return [device, f"{device}+learned"] if learned else [device]


def choose_route(method: str, device: str) -> str:
    """The pools that may take a job, best first. The ledger picks the first that is alive."""
    spec = METHODS[method]
    devices = (device,) if device != "auto" else QUEUES if spec.runs_on_gpu else ("cpu",)
    return " ".join(f"{name}+{spec.extra}" if spec.extra else name for name in devices)

"""Which workers may take a job. Each queue is named for the device of its workers."""

from scribblecut.methods import METHODS

QUEUES = ("gpu", "cpu")


def choose_route(method: str, device: str) -> str:
    """The devices that may take a job, best first. The ledger picks the first that is alive."""
    if device != "auto":
        return device
    return " ".join(QUEUES) if METHODS[method].runs_on_gpu else "cpu"

"""Which queues a job may use. Each queue is named for the device of its workers."""

from scribblecut.errors import DeviceUnavailableError, ScribblecutError, ServiceUnavailableError
from scribblecut.methods import METHODS

QUEUES = ("gpu", "cpu")

Route = tuple[str, ...]


def choose_route(method: str, device: str) -> Route:
    """The queues that may take a job, best first. The ledger picks the first with a live worker."""
    if device != "auto":
        return (device,)
    return QUEUES if METHODS[method].runs_on_gpu else ("cpu",)


def no_worker_error(route: Route) -> ScribblecutError:
    """What to tell the caller when no queue of the route has a live worker."""
    if route == ("gpu",):
        return DeviceUnavailableError(
            "device is 'gpu', but no GPU worker is alive; use device 'auto' or 'cpu', or start one"
        )
    kind = "CPU worker" if route == ("cpu",) else "worker"
    return ServiceUnavailableError(
        f"no {kind} is alive; try again when one has warmed up, or start one"
    )

"""Stops a solve whose job has been cancelled, has passed its deadline or has gone elsewhere."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_EVERY_SECONDS = 0.2


class Abandoned(BaseException):
    """Stops a solve. It is no `Exception`, so that no decoder takes it for a bad file."""


@contextmanager
def stopping_when(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Ask now and then, between two kernels, and raise `Abandoned`. For the main thread only.

    A solver that does not come back to Python is killed by the worker's parent instead.
    """
    armed = True

    def ask(*_: object) -> None:
        if armed and unwanted():
            raise Abandoned
        signal.setitimer(signal.ITIMER_REAL, _EVERY_SECONDS * armed)

    before = signal.signal(signal.SIGALRM, ask)
    signal.setitimer(signal.ITIMER_REAL, _EVERY_SECONDS)
    try:
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)

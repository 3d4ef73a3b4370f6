"""Child processes that do not outlive their parent, and what the roles agree on to be run so."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from scribblecut.errors import SetupError
from scribblecut.settings import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
DRAIN_SECONDS = 5.0
# The gateway prints this, and then its addresses, once its ports are bound.
LISTENING = "The gateway is listening: "

_PR_SET_PDEATHSIG = 1
# By default glibc hands each job's buffers back to the kernel, and the next job faults them in
# again page by page, which costs more than the queue does. With these it keeps up to 64 MiB.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}


def module_command(module: str) -> list[str]:
    # -P keeps files in the working directory from shadowing our imports.
    return [sys.executable, "-P", "-m", module]


def role_environment(settings: Settings, **changes: object) -> dict[str, str]:
    """The environment for a gateway or a worker with these settings."""
    return _ALLOCATOR | settings.model_copy(update=changes).environment()


def worker_name(pid: int) -> str:
    """The name in the ledger of the worker with this process id on this machine."""
    return f"{socket.gethostname()}:{pid}"


def die_with_parent(number: int = signal.SIGKILL) -> Callable[[], None] | None:
    """A `preexec_fn` by which Linux signals the child when the thread that started it ends."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def request() -> None:
        prctl(_PR_SET_PDEATHSIG, number)
        if os.getppid() != parent:
            os._exit(1)

    return request


class Children:
    """Processes that are stopped together. Each leads a session, so Ctrl-C reaches none of them."""

    def __init__(self) -> None:
        self._names: dict[subprocess.Popen[bytes], str] = {}

    def start(self, name: str, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=die_with_parent(),
            **options,
        )
        self._names[process] = name
        return process

    def check(self) -> None:
        """Raise if one has ended."""
        for process, name in self._names.items():
            if (status := process.poll()) is not None:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                raise SetupError(f"{name} {how}, so the service has stopped")

    def stop(self, grace_seconds: float) -> None:
        """Ask each to end, and kill with all its descendants any that has not done so in time."""
        for process in self._names:
            process.terminate()
        deadline = time.monotonic() + grace_seconds
        for process in self._names:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def children(grace_seconds: float) -> Iterator[Children]:
    group = Children()
    try:
        yield group
    finally:
        group.stop(grace_seconds)

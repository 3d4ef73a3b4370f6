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
from dataclasses import dataclass
from typing import Any

from scribblecut.errors import SetupError
from scribblecut.settings import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The gateway prints this, and then its addresses, once its ports are bound.
LISTENING = "The gateway is listening: "

_STEADY_SECONDS = 30.0
_LONGEST_PAUSE_SECONDS = 10.0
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


@dataclass(eq=False)
class Child:
    """A process, and how to start it again. It leads a session, so Ctrl-C does not reach it."""

    name: str
    command: Sequence[str]
    options: dict[str, Any]
    pause: float = 0.0  # before its next start

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=die_with_parent(),
            **self.options,
        )
        self.started, self._ended = time.monotonic(), 0.0

    def how_it_ended(self) -> str | None:
        if (status := self.process.poll()) is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return f"{self.name} {how}"

    def kill_all(self) -> None:
        """Kill it with all its descendants."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def revive(self) -> None:
        """Start it again if it has ended: at once, or after a growing pause if it keeps failing."""
        if (how := self.how_it_ended()) is None:
            return
        now = time.monotonic()
        if not self._ended:
            self._ended = now
            self.kill_all()
            # A kill comes from outside, and says nothing of how the next start will go.
            failing = self.process.returncode != -signal.SIGKILL
            brief = now - self.started < (_STEADY_SECONDS if failing else 1)
            self.pause = min(max(2 * self.pause, 0.25), _LONGEST_PAUSE_SECONDS) if brief else 0
            print(f"{how}; starting it again", file=sys.stderr, flush=True)
        if now >= self._ended + self.pause:
            self.start()


class Children(list[Child]):
    """Processes that are stopped together."""

    def start(self, name: str, command: Sequence[str], **options: Any) -> Child:
        child = Child(name, command, options)
        child.start()
        self.append(child)
        return child

    def check(self) -> None:
        """Raise if one has ended."""
        for child in self:
            if how := child.how_it_ended():
                raise SetupError(f"{how}, so the service has stopped")

    def stop(self, grace_seconds: float) -> None:
        """Ask each to end, and kill with all its descendants any that has not done so in time."""
        for child in self:
            child.process.terminate()
        deadline = time.monotonic() + grace_seconds
        for child in self:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.process.wait(max(deadline - time.monotonic(), 0))
            child.kill_all()


@contextlib.contextmanager
def children(grace_seconds: float) -> Iterator[Children]:
    group = Children()
    try:
        yield group
    finally:
        group.stop(grace_seconds)

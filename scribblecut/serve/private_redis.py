"""A Redis of our own: on a Unix socket that only this user can reach, syncing every write."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

from redis import Redis, RedisError

from scribblecut.errors import SetupError
from scribblecut.jobs.ledger import CONNECTION_OPTIONS
from scribblecut.serve.processes import Children, children

# The shorter of Linux's limit and macOS's.
_MAX_SOCKET_PATH_BYTES = 103
_STOP_SECONDS = 5.0
_CONFIGURATION = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "save": "",
    "maxmemory-policy": "noeviction",
}


@dataclass(frozen=True)
class PrivateRedis:
    url: str
    log: Path
    process: Children

    def check(self) -> None:
        """Raise if it has ended."""
        try:
            self.process.check()
        except SetupError as error:
            raise SetupError(f"{error}; its log is {self.log}") from None

    def answers(self) -> bool:
        """Whether it has loaded its data and takes commands."""
        self.check()
        with contextlib.suppress(RedisError), Redis.from_url(self.url, **CONNECTION_OPTIONS) as r:
            return bool(r.ping())
        return False


@contextlib.contextmanager
def private_redis(data_dir: Path, sync_writes: bool = True) -> Iterator[PrivateRedis]:
    """Start a server in `data_dir`/redis, without waiting for it, and stop it afterwards."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise SetupError(
            "neither redis-server nor valkey-server is on PATH; install one (apt install "
            "redis-server, brew install redis), or name a running one with --redis-url"
        )
    folder = data_dir.expanduser().absolute() / "redis"
    log = folder / "redis.log"
    with (
        _lock(folder) as lock,
        log.open("wb") as output,
        _socket_path(folder) as socket,
        children(_STOP_SECONDS) as process,
    ):
        options = _CONFIGURATION | {"dir": str(folder), "unixsocket": str(socket)}
        options["appendfsync"] = "always" if sync_writes else "no"
        process.start(
            "Redis",
            [program, *(x for k, v in options.items() for x in (f"--{k}", v))],
            stdout=output,
            stderr=subprocess.STDOUT,
            # Redis shares the lock, so the folder stays taken for as long as it may write.
            pass_fds=[lock.fileno()],
        )
        yield PrivateRedis(f"unix://{quote(os.fsencode(socket))}", log, process)


def _lock(folder: Path) -> IO[str]:
    try:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise SetupError(
            f"cannot use {folder.parent} for data: {error.strerror}; choose another --data-dir"
        ) from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise SetupError(
            f"another `scribblecut serve` is using {folder.parent}; "
            "stop it, or choose another --data-dir"
        ) from None
    return lock


@contextlib.contextmanager
def _socket_path(folder: Path) -> Iterator[Path]:
    path = folder / "redis.sock"
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES:
        yield path
    else:
        with tempfile.TemporaryDirectory(prefix="scribblecut-", dir="/tmp") as short:
            yield Path(short) / path.name

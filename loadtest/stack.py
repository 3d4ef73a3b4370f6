"""The real service on free loopback ports, for tests, benchmarks and the demo."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scribblecut.serve.processes import die_with_parent, module_command
from scribblecut.serve.supervisor import READY
from scribblecut.serve.temporary import read_addresses


@dataclass(frozen=True)
class Stack:
    """A running `scribblecut serve`: `grpc_address` is for `Client`, `http_url` has no path."""

    data_dir: Path
    process: subprocess.Popen[str]
    grpc_address: str
    http_url: str
    cvat_url: str | None = None

    @property
    def redis_url(self) -> str:
        return f"unix://{self.data_dir}/redis/redis.sock"


@contextlib.contextmanager
def running_stack(device: str = "cpu", workers: int = 1, **settings: object) -> Iterator[Stack]:
    """Start the service with `workers` warm workers, all on `device`, and stop it afterwards."""
    counts = {"cpu": (workers, 0), "gpu": (0, workers)}[device]
    with (
        tempfile.TemporaryDirectory(prefix="scribblecut-") as data_dir,
        started(
            "serve",
            *("--grpc-port=0", "--http-port=0", f"--data-dir={data_dir}"),
            *(f"--cpu-workers={counts[0]}", f"--gpu-workers={counts[1]}"),
            **settings,
        ) as process,
    ):
        yield Stack(Path(data_dir), process, *read_addresses(process, READY))


@contextlib.contextmanager
def started(
    *arguments: str, stderr: Any = None, **settings: object
) -> Iterator[subprocess.Popen[str]]:
    """Run a `scribblecut` command with these settings and no others, and stop it afterwards."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SCRIBBLECUT_")}
    with subprocess.Popen(
        [*module_command("scribblecut"), *arguments],
        env=environment | {f"SCRIBBLECUT_{k.upper()}": str(v) for k, v in settings.items()},
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        preexec_fn=die_with_parent(signal.SIGTERM),
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

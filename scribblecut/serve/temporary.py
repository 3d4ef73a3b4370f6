"""A service for one command: in a temporary folder, on free ports, with a key of its own."""

import contextlib
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator

from scribblecut.bulk.roots import ANYWHERE
from scribblecut.client import Client
from scribblecut.core.methods import check_installed
from scribblecut.errors import SetupError
from scribblecut.serve.processes import die_with_parent, module_command
from scribblecut.serve.supervisor import READY
from scribblecut.settings import Settings, load_settings

_INHERITED = ("gpu_workers", "solve_seconds", "log_level", "models_dir")


def read_addresses(process: subprocess.Popen[str], prefix: str) -> list[str]:
    """Wait for the line that announces the gRPC address, the HTTP URL and any for CVAT."""
    assert process.stdout is not None
    for line in process.stdout:
        if line.startswith(prefix):
            return [named.split()[1] for named in line.removeprefix(prefix).split(",")]
    raise SetupError(f"the service exited with {process.wait()} before it was ready")


@contextlib.contextmanager
def temporary_service(workers: int | None, method: str) -> Iterator[Client]:
    """Start a service for one method, whose workers may use any storage that this user may."""
    check_installed(method)
    key, users = secrets.token_hex(24), load_settings()
    with tempfile.TemporaryDirectory(prefix="scribblecut-") as folder:
        own = {"grpc_port": 0, "http_port": 0, "data_dir": folder, "api_keys": key}
        own |= {"storage_roots": ANYWHERE, "drain_seconds": 0, "warm_up": False}
        own |= {"default_method": method}
        own |= {"sync_writes": False}  # Nothing in a temporary folder is wanted after a power cut.
        own |= {"cpu_workers": users.cpu_workers if workers is None else workers}
        own |= {name: getattr(users, name) for name in _INHERITED}
        settings = Settings.model_construct(None, **own)
        with subprocess.Popen(
            [*module_command("scribblecut"), "serve"],
            env=settings.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=die_with_parent(signal.SIGTERM),
        ) as process:
            try:
                with Client(read_addresses(process, READY)[0], api_key=key) as client:
                    yield client
            finally:
                process.terminate()

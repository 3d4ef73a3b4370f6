"""Runs Redis, the gateway and the workers until a signal comes, and restarts any that ends."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable

from pydantic import SecretStr
from redis import RedisError

from scribblecut.errors import DeviceUnavailableError, SetupError
from scribblecut.jobs.ledger import check_redis
from scribblecut.jobs.status import read_pools
from scribblecut.serve import processes
from scribblecut.serve.hardware import count_cores_and_gpus
from scribblecut.serve.private_redis import private_redis
from scribblecut.settings import Settings

# Printed, and then the gateway's addresses, once every worker is warm.
READY = "Scribblecut is ready: "

_POLL_SECONDS = 0.05
_SECONDS_TO_EXIT = 3.0


class _StopRequestedError(Exception):
    pass


class _Watch:
    """Waits for things, unless a signal comes or a check finds that a process has ended."""

    def __init__(self) -> None:
        self.checks: list[Callable[[], None]] = []
        self._signalled = False

    def on_signal(self, *_: object) -> None:
        # Raising here could land between starting a process and recording it.
        self._signalled = True

    def until(self, condition: Callable[[], object]) -> None:
        while not self._signalled:
            for check in self.checks:
                check()
            if condition():
                return
            time.sleep(_POLL_SECONDS)
        raise _StopRequestedError


def run_service(settings: Settings) -> None:
    """Stops the gateway first, so that calls in progress end, then the workers, then Redis."""
    watch = _Watch()
    with contextlib.suppress(_StopRequestedError), contextlib.ExitStack() as stack:
        for number in processes.STOP_SIGNALS:
            # Under nohup, a hang-up is meant to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, watch.on_signal))
        groups = []
        if settings.redis_url is None:
            redis = stack.enter_context(private_redis(settings.data_dir, settings.sync_writes))
            groups.append(redis.process)
            watch.checks.append(redis.check)
            watch.until(redis.answers)
            settings = settings.model_copy(update={"redis_url": SecretStr(redis.url)})
        redis_url = settings.required_redis_url()
        check_redis(redis_url)
        _live_workers(redis_url)
        workers, gateways = (
            stack.enter_context(processes.children(settings.drain_seconds + _SECONDS_TO_EXIT))
            for _ in range(2)
        )
        watch.checks += [gateways.check, workers.check]

        gateway = gateways.start(
            "the gateway",
            processes.module_command("scribblecut_gateway"),
            env=processes.role_environment(settings),
            stdout=subprocess.PIPE,
        )
        names = _start_workers(workers, settings)
        addresses = _read_addresses(gateway.process, watch)
        # If it starts again, it is on the ports that it has now.
        ports = {f"{n.lower()}_port": p for n, p in re.findall(r"(\w+) \S+:(\d+)", addresses)}
        environment = processes.role_environment(settings, **ports)
        gateway.options = {"env": environment, "stdout": subprocess.DEVNULL}
        print("Warming up the workers. The first start compiles their kernels.", flush=True)
        watch.until(lambda: names <= _live_workers(redis_url))
        playground = re.sub(r".*HTTP ([^,]+).*", r"\1/", addresses)
        print(f"{READY}{addresses}\nOpen the playground at {playground}", flush=True)
        watch.checks = [child.revive for group in (*groups, gateways, workers) for child in group]
        watch.until(lambda: False)


def plan_workers(settings: Settings, cores: int, gpus: int) -> list[dict[str, str]]:
    """The environment of each worker to start. Each GPU worker sees only its own GPU."""
    on_cpu = cores if settings.cpu_workers is None else settings.cpu_workers
    on_gpu = gpus if settings.gpu_workers is None else settings.gpu_workers
    if on_gpu and not gpus:
        raise DeviceUnavailableError(
            f"gpu_workers is {on_gpu}, but no GPU is usable; that needs an NVIDIA driver, "
            "and scribblecut[cuda12] or scribblecut[cuda13]"
        )
    if not on_cpu and not on_gpu:
        raise SetupError("there would be no worker; give --cpu-workers 1 or more")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpu_ids = visible.split(",") if visible else [str(index) for index in range(gpus)]
    cpu, gpu = (
        processes.role_environment(settings, worker_device=device, metrics_port=0)
        for device in ("cpu", "gpu")
    )
    pinned = [gpu | {"CUDA_VISIBLE_DEVICES": gpu_ids[index % gpus]} for index in range(on_gpu)]
    return pinned + [cpu] * on_cpu


def _start_workers(workers: processes.Children, settings: Settings) -> set[str]:
    """Returns the names that they will have in the ledger."""
    told = settings.cpu_workers is not None and settings.gpu_workers == 0
    cores, gpus = (0, 0) if told else count_cores_and_gpus()
    command = processes.module_command("scribblecut_worker")
    return {
        # Celery prints a line on stdout as each one stops. Their logs go to stderr.
        processes.worker_name(
            workers.start(
                "a worker", command, env=environment, stdout=subprocess.DEVNULL
            ).process.pid
        )
        for environment in plan_workers(settings, cores, gpus)
    }


def _read_addresses(gateway: subprocess.Popen[bytes], watch: _Watch) -> str:
    output = gateway.stdout
    assert output is not None
    while True:
        watch.until(lambda: select.select([output], [], [], 0)[0])
        line: str = output.readline().decode()
        if line.startswith(processes.LISTENING):
            return line.removeprefix(processes.LISTENING).strip()


def _live_workers(redis_url: str) -> set[str]:
    try:
        return {name for queue in read_pools(redis_url).values() for name in queue.workers}
    except RedisError as error:
        raise SetupError(f"cannot use Redis: {error}") from None

"""Two gateways, two workers and Redis on five hosts, with a worker cut off and brought back.

A host is a network namespace with a name of its own, and its cable is a veth pair to a bridge.
All of it lies inside new namespaces, so it needs no root and leaves the machine's network alone.
"""

import contextlib
import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from redis import Redis, RedisError

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.serve.processes import module_command

_HOSTS = ("redis", "gateway-1", "gateway-2", "worker-1", "worker-2")
_ADDRESSES = {host: f"10.0.0.{number}" for number, host in enumerate(_HOSTS, 2)}
_SLOW = {"method": "lellmann", "smoothness": 20, "tolerance": 0, "max_iterations": 5000}
_CUT_SECONDS = 30  # longer than any timeout on a connection to Redis
_KINDS = 8  # of call, each with its own answer


def measure() -> dict[str, float]:
    # Whatever is started inside ends with the first process of the PID namespace.
    command = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory(prefix="scribblecut-") as folder:
        command += [
            sys.executable,
            "-c",
            f"from loadtest.hosts import _inside; _inside({folder!r})",
        ]
        return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def _ip(*commands: str, within: tuple[str, ...] = ()) -> None:
    subprocess.run([*within, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 180
    while True:
        with contextlib.suppress(RedisError, scribblecut.errors.ServiceUnavailableError):
            if condition():
                return
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)


def _start(host: str, command: list[str], settings: dict[str, str]) -> subprocess.Popen[bytes]:
    script = f"hostname {host} && echo && exec sleep infinity"
    holder = subprocess.Popen(
        ["unshare", "--net", "--uts", "sh", "-c", script], stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    within = ("nsenter", f"--target={holder.pid}", "--net", "--uts")
    _ip(f"link add name {host} up master hub type veth peer name eth0 netns {holder.pid}")
    address = f"address add {_ADDRESSES[host]}/24 dev eth0"
    _ip(address, "link set eth0 up", "link set lo up", within=within)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SCRIBBLECUT_")}
    environment |= settings | {"SCRIBBLECUT_HOST": _ADDRESSES[host]}
    return subprocess.Popen([*within, *command], env=environment, stdout=subprocess.DEVNULL)


class _Callers:
    """Calls whose answers are known. `tally` counts the right and the wrong."""

    def __init__(self) -> None:
        self.over, self.tally, self._lock = threading.Event(), Counter(), threading.Lock()
        self._image = np.array(Image.open(sample.IMAGE).reduce(4))
        self._strokes = [
            [Stroke(1, [(5, 5), (140, 5)], 3), Stroke(2 + kind, [(50 + kind, 36), (70, 40)], 3)]
            for kind in range(_KINDS)
        ]
        self._expected = [
            scribblecut.segment(self._image, strokes=strokes, device="cpu").labels
            for strokes in self._strokes
        ]

    def call(self, client: scribblecut.Client, kind: int) -> None:
        labels = client.segment(self._image, strokes=self._strokes[kind]).labels
        with self._lock:
            self.tally[np.array_equal(labels, self._expected[kind])] += 1

    def keep_calling(self, client: scribblecut.Client) -> None:
        for kind in itertools.cycle(range(_KINDS)):
            self.call(client, kind)
            if self.over.wait(0.1):
                return


def _inside(folder: str) -> None:
    key, password, callers = secrets.token_hex(16), secrets.token_hex(16), _Callers()
    url = f"redis://:{password}@{_ADDRESSES['redis']}:6379/0"
    settings = {"SCRIBBLECUT_REDIS_URL": url, "SCRIBBLECUT_API_KEYS": key}
    _ip("link add name hub up type bridge", "address add 10.0.0.1/24 dev hub", "link set lo up")
    durable = ["--dir", folder, "--appendonly", "yes", "--appendfsync", "always"]
    _start("redis", ["redis-server", "--requirepass", password, *durable], {})
    redis = Redis.from_url(url)
    _until(redis.ping, "Redis")
    endings = redis.pubsub(ignore_subscribe_messages=True)
    endings.subscribe("scribblecut:finished")
    roles = {"gateway": ["gateway"], "worker": ["worker", "--device=cpu"]}
    processes = {
        host: _start(host, module_command("scribblecut") + roles[host[:-2]], settings)
        for host in _HOSTS[1:]
    }

    def alive() -> set[str]:
        names = redis.zrangebyscore("scribblecut:workers:cpu", time.time() * 1000, "+inf")
        return {name.decode().partition(":")[0] for name in names}

    _until(lambda: len(alive()) == 2, "two workers")
    clients = [
        scribblecut.Client(f"{_ADDRESSES[host]}:50051", api_key=key, tls=False, timeout=90)
        for host in _HOSTS[1:3]
    ]
    for client in clients:
        _until(lambda client=client: client.upload(sample.IMAGE), "a gateway")

    with ThreadPoolExecutor() as pool:
        beside = [pool.submit(callers.keep_calling, client) for client in clients]
        try:
            job_id = clients[0].submit(sample.IMAGE, sample.STROKES, **_SLOW)
            _until(lambda: clients[0].get(job_id).attempts, "the job to start")
            (record,) = redis.keys(f"scribblecut:job:*-{job_id}")
            victim = redis.hget(record, "worker").decode().partition(":")[0]
            # The worker's own link stays up, so its packets vanish with no error.
            _ip(f"link set {victim} nomaster")
            cut = time.monotonic()
            _until(lambda: clients[1].get(job_id).attempts > 1, "a second attempt")
            retried = time.monotonic()
            result = clients[1].wait(job_id)
            (survivor,) = alive()
            time.sleep(max(cut + _CUT_SECONDS - time.monotonic(), 0))
            _ip(f"link set {victim} master hub")
            mended = time.monotonic()
            _until(lambda: victim in alive(), "the worker to come back")
            back = time.monotonic()
        finally:
            callers.over.set()
        for future in beside:
            future.result()

    # Once the returned worker has answered alone, it has finished with its stale attempt.
    processes[survivor].terminate()
    processes[survivor].wait(60)
    for client, kind in itertools.product(clients, range(_KINDS)):
        callers.call(client, kind)
    serving = time.monotonic()
    job, ended = clients[0].get(job_id), Counter()
    endings.get_message(timeout=1)  # the subscription's receipt
    while message := endings.get_message(timeout=1):
        ended[message["data"].partition(b" ")[0]] += 1
    expected = scribblecut.segment(sample.IMAGE, sample.STROKES, device="cpu", **_SLOW).labels
    figures = {
        "calls with the in-process labels": callers.tally[True],
        "calls with other labels": callers.tally[False],
        "jobs that ended": len(ended),
        "jobs that ended twice": sum(count > 1 for count in ended.values()),
        "attempts at the cut job": job.attempts,
        "its pixels that differ": int(np.count_nonzero(result.labels != expected)),
        "its result changed afterwards": int(job.result.timings != result.timings),
        "from the cut to the second attempt, s": round(retried - cut, 1),
        "cut off for, s": round(mended - cut, 1),
        "from the repair to a heartbeat, s": round(back - mended, 1),
        "from the repair to 16 calls answered alone, s": round(serving - mended, 1),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name:48}{figure}")

"""`scribblecut gateway` and `scribblecut worker` on one Redis, with processes coming and going."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from redis import Redis

import scribblecut
from loadtest.stack import read_addresses, started
from scribblecut import errors
from scribblecut.jobs.ledger import Ledger
from scribblecut.serve.private_redis import private_redis
from scribblecut.serve.processes import LISTENING, worker_name
from tests.support import descendants, eventually, http_get, live_processes, metric, two_halves

CASE = two_halves(200, 300)
SLOW = {"tolerance": 0, "max_iterations": 1500}


@contextlib.contextmanager
def running_gateway(redis_url):
    with started(
        "gateway", f"--redis-url={redis_url}", "--grpc-port=0", "--http-port=0"
    ) as process:
        address, http_url = read_addresses(process, LISTENING)
        with scribblecut.Client(address, timeout=60) as client:
            yield SimpleNamespace(client=client, address=address, http_url=http_url)


@contextlib.contextmanager
def running_worker(redis_url):
    with started("worker", f"--redis-url={redis_url}", "--device=cpu") as process:
        ledger = Ledger(redis_url)
        eventually(lambda: worker_name(process.pid) in ledger.census()["cpu"].workers, 200)
        yield process


def child_of(worker):
    return eventually(lambda: [p for p, a in descendants(worker.pid).items() if "spawn_main" in a])[
        0
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A gateway on a Redis, and no worker."""
    with private_redis(tmp_path_factory.mktemp("a b")) as server:
        eventually(server.answers)
        with running_gateway(server.url) as gateway, ThreadPoolExecutor() as pool:
            yield SimpleNamespace(
                **vars(gateway),
                url=server.url,
                redis=Redis.from_url(server.url),
                ledger=Ledger(server.url),
                submit=lambda **options: pool.submit(gateway.client.segment, *CASE, **options),
            )


@pytest.fixture(scope="module")
def slow_labels():
    return scribblecut.segment(*CASE, device="cpu", **SLOW).labels


def start_slow_job(cluster):
    """Returns its future and its record, once a worker runs it."""
    call = cluster.submit(**SLOW)
    (job_id,) = eventually(lambda: cluster.redis.zrange("scribblecut:running", 0, -1))
    return call, b"scribblecut:job:" + job_id


def test_with_no_worker_the_gateway_is_not_ready_and_refuses(cluster):
    assert http_get(cluster.http_url, "/readyz") == (503, "no worker is alive\n")
    with pytest.raises(errors.ServiceUnavailableError, match="no worker is alive"):
        cluster.client.segment(*CASE)


def test_a_call_that_times_out_takes_its_job_with_it(cluster):
    cluster.ledger.heartbeat("idle", "cpu")
    with pytest.raises(errors.DeadlineExceededError, match=r"0\.5 s"):
        scribblecut.Client(cluster.address, timeout=0.5).segment(*CASE)
    eventually(lambda: metric(cluster.http_url, "scribblecut_requests_total", outcome="CANCELLED"))
    eventually(lambda: not cluster.redis.keys("scribblecut:request:*"), seconds=2)
    cluster.ledger.retire("idle", "cpu")


def test_when_the_gpu_worker_dies_a_waiting_job_moves_to_the_cpu_or_fails(cluster):
    with running_worker(cluster.url):
        cluster.ledger.heartbeat("dies after one beat", "gpu")
        either, outright = cluster.submit(), cluster.submit(device="gpu")
        eventually(lambda: cluster.ledger.census()["gpu"].waiting == 2, seconds=3)
        assert either.result().device == "cpu"
        with pytest.raises(errors.DeviceUnavailableError, match="no GPU worker is alive"):
            outright.result()


def test_a_job_survives_its_child_and_then_a_worker_finishes_it_before_stopping(
    cluster, slow_labels
):
    with running_worker(cluster.url) as worker:
        child = child_of(worker)
        call, job = start_slow_job(cluster)
        os.kill(child, signal.SIGKILL)
        eventually(lambda: cluster.redis.hget(job, "attempt") == b"2")
        worker.terminate()
        np.testing.assert_array_equal(call.result().labels, slow_labels)
        assert worker.wait() == 0
    assert not cluster.ledger.census()["cpu"].workers


def test_a_job_keeps_its_lease_while_its_worker_lives_and_moves_when_it_dies(cluster, slow_labels):
    def lease():
        return cluster.redis.zscore("scribblecut:running", job.split(b":")[-1])

    with running_worker(cluster.url) as first:
        child, family = child_of(first), descendants(first.pid)
        call, job = start_slow_job(cluster)
        os.kill(child, signal.SIGSTOP)
        granted = lease()
        with running_worker(cluster.url):
            eventually(lambda: lease() > granted + 3500)
            assert cluster.redis.hget(job, "attempt") == b"1"
            first.kill()
            np.testing.assert_array_equal(call.result().labels, slow_labels)
    eventually(lambda: not family.keys() & live_processes().keys(), seconds=10)


def test_a_worker_that_cannot_warm_up_exits_and_is_never_counted(cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    arguments = ("worker", f"--redis-url={cluster.url}", "--device=gpu")
    with started(*arguments, stderr=subprocess.PIPE) as worker:
        assert "error: the warm-up failed" in worker.communicate()[1]
    assert worker.returncode == 1
    assert not cluster.ledger.census()["gpu"].workers


def test_gateway_and_worker_outlast_a_restart_of_redis(tmp_path):
    with contextlib.ExitStack() as roles:
        with private_redis(tmp_path) as server:
            eventually(server.answers)
            gateway = roles.enter_context(running_gateway(server.url))
            roles.enter_context(running_worker(server.url))
        assert http_get(gateway.http_url, "/readyz") == (503, "Redis does not answer\n")
        with pytest.raises(errors.ServiceUnavailableError, match="cannot use Redis"):
            gateway.client.segment(*CASE)
        with private_redis(tmp_path), roles:
            eventually(lambda: http_get(gateway.http_url, "/readyz")[0] == 200)
            assert gateway.client.segment(*CASE).label_ids == (3, 7)

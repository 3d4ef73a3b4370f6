"""`scribblecut gateway` and `scribblecut worker` on one Redis, with processes coming and going."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
NOISE = np.random.default_rng(0).integers(0, 256, CASE[0].shape, dtype=np.uint8), CASE[1]


@contextlib.contextmanager
def running_gateway(redis_url):
    with started(
        "gateway", f"--redis-url={redis_url}", "--grpc-port=0", "--http-port=0"
    ) as process:
        address, http_url = read_addresses(process, LISTENING)
        with scribblecut.Client(address, timeout=60) as client:
            yield SimpleNamespace(client=client, address=address, http_url=http_url)


def running_worker(redis_url):
    return started("worker", f"--redis-url={redis_url}", "--device=cpu")


def wait_for(redis_url, worker):
    ledger = Ledger(redis_url)
    eventually(lambda: worker_name(worker.pid) in ledger.census()["cpu"].workers, seconds=200)


def child_of(worker):
    return eventually(lambda: [p for p, a in descendants(worker.pid).items() if "spawn_main" in a])[
        0
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A gateway and a worker on a Redis that a test may stop and start."""
    folder = tmp_path_factory.mktemp("a b")
    with contextlib.ExitStack() as redis_life:

        def start_redis():
            server = redis_life.enter_context(private_redis(folder))
            eventually(server.answers)
            return server.url

        url = start_redis()
        with (
            ThreadPoolExecutor() as pool,
            running_worker(url) as worker,
            running_gateway(url) as gateway,
        ):
            wait_for(url, worker)
            yield SimpleNamespace(
                **vars(gateway),
                worker=worker,
                url=url,
                redis=Redis.from_url(url),
                ledger=Ledger(url),
                start_redis=start_redis,
                stop_redis=redis_life.close,
                submit=partial(pool.submit, gateway.client.segment),
            )


@pytest.fixture(scope="module")
def slow():
    """Options under which NOISE takes long enough to be interrupted, and the labels they give."""
    for iterations in (1000 * 2**n for n in range(7)):
        options = {
            "method": "lellmann",
            "device": "cpu",
            "smoothness": 20,
            "tolerance": 0,
            "max_iterations": iterations,
        }
        result = scribblecut.segment(*NOISE, **options)
        # The first solve may include compiling.
        if iterations > 1000 and result.timings["solve"] > 0.4:
            return SimpleNamespace(options=options, labels=result.labels)
    pytest.fail("the solver is too fast for this image: make it larger")


def start_slow_job(cluster, slow):
    """Returns its future and its id, once a worker runs it."""
    call = cluster.submit(*NOISE, **slow.options)
    (job_id,) = eventually(lambda: cluster.redis.zrange("scribblecut:running", 0, -1))
    return call, job_id.decode()


def attempt(cluster, job_id):
    return int(cluster.redis.hget(f"scribblecut:job:{job_id}", "attempt"))


def test_a_call_that_times_out_takes_its_job_with_it(cluster):
    cluster.ledger.heartbeat("idle", "gpu")
    with pytest.raises(errors.DeadlineExceededError, match=r"0\.5 s"):
        scribblecut.Client(cluster.address, timeout=0.5).segment(*CASE)
    eventually(lambda: metric(cluster.http_url, "scribblecut_requests_total", outcome="CANCELLED"))
    eventually(lambda: not cluster.redis.keys("scribblecut:job:*"), seconds=10)
    cluster.ledger.retire("idle", "gpu")


def test_when_the_gpu_worker_dies_a_waiting_job_moves_to_the_cpu_or_fails(cluster):
    cluster.ledger.heartbeat("dies after one beat", "gpu")
    either, outright = cluster.submit(*CASE), cluster.submit(*CASE, device="gpu")
    eventually(lambda: cluster.ledger.census()["gpu"].waiting == 2, seconds=3)
    assert either.result().device == "cpu"
    with pytest.raises(errors.DeviceUnavailableError, match="no GPU worker is alive"):
        outright.result()


def test_a_worker_that_cannot_warm_up_exits_and_is_never_counted(cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    arguments = ("worker", f"--redis-url={cluster.url}", "--device=gpu")
    with started(*arguments, stderr=subprocess.PIPE) as worker:
        assert "error: the warm-up failed" in worker.communicate()[1]
    assert worker.returncode == 1
    assert not cluster.ledger.census()["gpu"].workers


def test_gateway_and_worker_outlast_a_restart_of_redis(cluster):
    cluster.stop_redis()
    try:
        assert http_get(cluster.http_url, "/readyz") == (503, "Redis does not answer\n")
        with pytest.raises(errors.ServiceUnavailableError, match="cannot use Redis"):
            cluster.client.segment(*CASE)
    finally:
        cluster.start_redis()
    eventually(lambda: http_get(cluster.http_url, "/readyz")[0] == 200)
    assert cluster.client.segment(*CASE).label_ids == (3, 7)


def test_a_job_survives_the_death_of_its_workers_child(cluster, slow):
    child = child_of(cluster.worker)
    call, job_id = start_slow_job(cluster, slow)
    os.kill(child, signal.SIGKILL)
    eventually(lambda: attempt(cluster, job_id) == 2)
    np.testing.assert_array_equal(call.result().labels, slow.labels)


def test_a_job_outlives_its_worker_and_the_last_worker_finishes_it_before_leaving(cluster, slow):
    """This uses up the cluster's worker, so it comes last."""
    child, family = child_of(cluster.worker), descendants(cluster.worker.pid)
    call, job_id = start_slow_job(cluster, slow)
    os.kill(child, signal.SIGSTOP)
    granted = cluster.redis.zscore("scribblecut:running", job_id)
    with running_worker(cluster.url) as second:
        wait_for(cluster.url, second)
        eventually(lambda: cluster.redis.zscore("scribblecut:running", job_id) > granted + 3500)
        assert attempt(cluster, job_id) == 1
        cluster.worker.kill()
        eventually(lambda: attempt(cluster, job_id) == 2)
        second.terminate()
        np.testing.assert_array_equal(call.result().labels, slow.labels)
        assert second.wait() == 0
    eventually(lambda: not family.keys() & live_processes().keys(), seconds=10)
    assert http_get(cluster.http_url, "/readyz") == (503, "no worker is alive\n")
    with pytest.raises(errors.ServiceUnavailableError, match="no worker is alive"):
        cluster.client.segment(*CASE)

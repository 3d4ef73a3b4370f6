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
from scribblecut_worker.attempts import Attempts

import scribblecut
from loadtest.service.family import descendants, in_role, live_processes
from loadtest.stack import started
from scribblecut import Stroke, errors, sample
from scribblecut.jobs.status import read_pools
from scribblecut.serve.private_redis import private_redis
from scribblecut.serve.processes import LISTENING, worker_name
from scribblecut.serve.temporary import read_addresses
from tests.support.service import ENDLESS, eventually, http_get, metric, two_halves

CASE, PHOTO = two_halves(200, 300), (sample.IMAGE, sample.STROKES)


@contextlib.contextmanager
def running_gateway(redis_url, **settings):
    with started(
        "gateway", "--grpc-port=0", "--http-port=0", redis_url=redis_url, **settings
    ) as process:
        address, http_url = read_addresses(process, LISTENING)
        with scribblecut.Client(address, timeout=60) as client:
            yield SimpleNamespace(
                client=client, address=address, http_url=http_url, gateway=process
            )


@contextlib.contextmanager
def running_worker(redis_url):
    with started("worker", f"--redis-url={redis_url}", "--device=cpu") as worker:
        eventually(
            lambda: worker_name(worker.pid) in read_pools(redis_url)["cpu"].workers, seconds=200
        )
        yield worker


def child_of(worker):
    return eventually(lambda: in_role(worker.pid, "worker's child"))[0]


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
            running_gateway(url, max_calls=2) as gateway,
            running_worker(url) as worker,
        ):
            yield SimpleNamespace(
                **vars(gateway),
                worker=worker,
                url=url,
                redis=Redis.from_url(url),
                start_redis=start_redis,
                stop_redis=redis_life.close,
                later=pool.submit,
            )


@pytest.fixture(scope="module")
def slow():
    """Options under which PHOTO takes long enough to be interrupted, and the labels they give."""
    for iterations in (100 * 2**n for n in range(10)):
        options = ENDLESS | {"device": "cpu", "max_iterations": iterations}
        result = scribblecut.segment(*PHOTO, **options)
        # The first solve may include compiling.
        if iterations > 100 and result.timings["solve"] > 0.4:
            return SimpleNamespace(options=options, labels=result.labels)
    pytest.fail("the solver is too fast for this image: make it larger")


def running_job(client, **options):
    job = client.submit(*PHOTO, **options)
    eventually(lambda: client.get(job).state == "running")
    return job


def test_a_timeout_a_cancellation_and_a_deadline_each_stop_the_solve_and_keep_the_child(cluster):
    client, child = cluster.client, child_of(cluster.worker)
    with pytest.raises(errors.DeadlineExceededError, match=r"0\.5 s"):
        scribblecut.Client(cluster.address, timeout=0.5).segment(*PHOTO, **ENDLESS)
    eventually(lambda: not cluster.redis.keys("scribblecut:job:*"), seconds=10)
    assert metric(cluster.http_url, "scribblecut_requests_total", outcome="OK") == 0
    assert client.cancel(running_job(client, **ENDLESS)).state == "cancelled"
    with pytest.raises(errors.DeadlineExceededError, match="deadline"):
        client.wait(client.submit(*PHOTO, **ENDLESS, deadline=1))
    with scribblecut.Client(cluster.address, timeout=1).session(sample.IMAGE, **ENDLESS) as session:
        with pytest.raises(errors.DeadlineExceededError):
            session.add(sample.STROKES)
        assert session.undo() is None
    assert client.wait(client.submit(*CASE), timeout=10).label_ids == (3, 7)
    assert child_of(cluster.worker) == child


def test_calls_past_the_limit_are_refused_with_a_hint_and_the_others_answered(cluster):
    client, blocker = cluster.client, running_job(cluster.client, **ENDLESS)
    calls = [cluster.later(client.segment, *CASE) for _ in range(2)]
    eventually(lambda: read_pools(cluster.url)["cpu"].waiting == 2)
    with pytest.raises(errors.OverloadedError, match="2 calls waiting") as refusal:
        client.segment(*CASE)
    assert refusal.value.retry_after == 0.5
    client.cancel(blocker)
    assert [call.result().label_ids for call in calls] == [(3, 7)] * 2


def test_when_the_gpu_worker_dies_a_waiting_call_moves_to_the_cpu_or_fails(cluster):
    Attempts(cluster.url, "dies after one beat", "gpu").heartbeat()
    either = cluster.later(cluster.client.segment, *CASE)
    outright = cluster.later(cluster.client.segment, *CASE, device="gpu")
    eventually(lambda: read_pools(cluster.url)["gpu"].waiting == 2, seconds=3)
    assert either.result().device == "cpu"
    with pytest.raises(errors.DeviceUnavailableError, match="no GPU worker is alive"):
        outright.result()


def test_a_worker_that_cannot_warm_up_exits_and_is_never_counted(cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    arguments = ("worker", f"--redis-url={cluster.url}", "--device=gpu")
    with started(*arguments, stderr=subprocess.PIPE) as worker:
        assert "error: the warm-up failed" in worker.communicate()[1]
    assert worker.returncode == 1
    assert not read_pools(cluster.url)["gpu"].workers


def test_a_running_job_and_a_new_call_ride_out_a_restart_of_redis(cluster, slow):
    job = running_job(cluster.client, **slow.options)
    cluster.stop_redis()
    try:
        assert http_get(cluster.http_url, "/readyz") == (503, "Redis does not answer\n")
        call = cluster.later(cluster.client.segment, *CASE)
        with pytest.raises(errors.DeadlineExceededError):  # It takes longer than a lease.
            cluster.client.wait(job, timeout=3.2)
    finally:
        cluster.start_redis()
    assert call.result().label_ids == (3, 7)
    np.testing.assert_array_equal(cluster.client.wait(job).labels, slow.labels)
    assert cluster.client.get(job).attempts == 1


def test_a_solve_that_will_not_stop_is_killed_and_the_worker_goes_on(cluster):
    child, job = child_of(cluster.worker), running_job(cluster.client, **ENDLESS)
    os.kill(child, signal.SIGSTOP)
    cluster.client.cancel(job)
    assert cluster.client.segment(*CASE).label_ids == (3, 7)
    assert child not in live_processes()


def test_a_stopping_gateway_answers_its_calls_and_lets_idle_streams_go(cluster, slow):
    with running_gateway(cluster.url, drain_seconds=100) as second:
        session = second.client.session(CASE[0])
        call = cluster.later(second.client.segment, *PHOTO, **slow.options)
        eventually(lambda: cluster.redis.zcard("scribblecut:running"))
        second.gateway.terminate()
        np.testing.assert_array_equal(call.result().labels, slow.labels)
        assert second.gateway.wait(30) == 0
        assert cluster.redis.exists(f"scribblecut:session:anyone-{session.id}")


def test_work_outlives_its_worker_and_the_last_worker_finishes_its_job_before_leaving(
    cluster, slow
):
    """This uses up the cluster's worker, so it comes last."""
    client, family = cluster.client, descendants(cluster.worker.pid)
    local, remote = scribblecut.Session(sample.IMAGE, device="cpu"), client.session(sample.IMAGE)
    for session in (local, remote):
        session.add(sample.STROKES)
    with running_worker(cluster.url) as second:
        for x in (30, 90, 150, 210, 270):
            if x == 270:
                cluster.worker.kill()
            ours, theirs = (s.add(strokes=[Stroke(2, [(x, 20)])]) for s in (remote, local))
            np.testing.assert_array_equal(ours.labels, theirs.labels)
            if x == 210:
                (image,) = cluster.redis.hmget(f"scribblecut:session:anyone-{remote.id}", "image")
                prepared_on = cluster.redis.hget(b"scribblecut:image:" + image, "worker")
                assert prepared_on.decode() == worker_name(cluster.worker.pid)
        eventually(lambda: not family.keys() & live_processes().keys(), seconds=10)
        job = running_job(client, **slow.options)
        second.terminate()
        np.testing.assert_array_equal(client.wait(job).labels, slow.labels)
        assert (second.wait(), client.get(job).attempts) == (0, 1)
    eventually(lambda: http_get(cluster.http_url, "/readyz") == (503, "no worker is alive\n"))

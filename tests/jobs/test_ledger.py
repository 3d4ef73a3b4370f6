import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scribblecut.errors import DeviceUnavailableError, InvalidImageError, ServiceUnavailableError
from scribblecut.jobs import delivery
from scribblecut.jobs.ledger import Failure, Ledger, Policy
from scribblecut.jobs.routing import choose_route
from tests.support import eventually

AUTO, CPU, GPU = (choose_route("lellmann", device) for device in ("auto", "cpu", "gpu"))


@pytest.fixture
def ledger(redis_url):
    """Nothing lapses through this ledger, and a CPU worker is alive."""
    ledger = Ledger(redis_url, Policy(lease_seconds=600))
    ledger.heartbeat("cpu-1", "cpu")
    return ledger


@pytest.fixture
def hasty(redis_url):
    """The same ledger, but what it leases lapses at once and what it ends is soon dropped."""
    return Ledger(redis_url, Policy(lease_seconds=0, retention_seconds=0.05))


def job_keys(redis):
    return [key for key in redis.scan_iter() if b":workers:" not in key and b":queue:" not in key]


def test_a_job_is_claimed_once_and_its_result_comes_back(ledger):
    assert ledger.accept("a", b"\x00request", AUTO) == "cpu"
    assert ledger.census()["cpu"].waiting == 1
    with ThreadPoolExecutor(8) as pool:
        claims = pool.map(lambda n: ledger.claim("a", f"cpu-{n}", "cpu"), range(8))
    (claim,) = filter(None, claims)
    assert (claim.request, claim.attempt) == (b"\x00request", 1)
    assert ledger.outcome("a") is None
    assert ledger.census()["cpu"].waiting == 0
    assert ledger.commit(claim, b"\xffresult")
    assert not ledger.commit(claim, b"again")
    assert ledger.claim("a", "cpu-1", "cpu") is None
    assert ledger.outcome("a") == b"\xffresult"


def test_a_failure_keeps_its_reason_and_its_words(ledger):
    ledger.accept("a", b"request", CPU)
    assert ledger.fail(ledger.claim("a", "cpu-1", "cpu"), InvalidImageError("café is cut short"))
    assert ledger.outcome("a") == Failure("INVALID_IMAGE", "café is cut short")


def test_only_the_latest_attempt_may_end_a_job(ledger, hasty):
    ledger.accept("a", b"request", CPU)
    stale = hasty.claim("a", "frozen", "cpu")
    assert ledger.reap() == [("a", "cpu")]
    assert not ledger.commit(stale, b"stale")
    latest = ledger.claim("a", "cpu-1", "cpu")
    assert not ledger.commit(stale, b"stale")
    assert not ledger.fail(stale, InvalidImageError("stale"))
    assert ledger.commit(latest, b"latest")
    assert not ledger.commit(stale, b"stale")
    assert ledger.outcome("a") == b"latest"


@pytest.mark.parametrize(("beating", "resent"), [("holder", []), ("other", [("a", "cpu")])])
def test_only_its_holder_renews_a_lease(ledger, hasty, beating, resent):
    ledger.accept("a", b"request", CPU)
    hasty.claim("a", "holder", "cpu")
    ledger.heartbeat(beating, None, ["a", "unknown"])
    assert ledger.reap() == resent


def test_a_job_that_kills_its_workers_fails_after_three_attempts(ledger, hasty):
    ledger.accept("a", b"request", CPU)
    for attempt in (1, 2, 3):
        assert hasty.claim("a", "doomed", "cpu").attempt == attempt
        assert ledger.reap() == ([("a", "cpu")] if attempt < 3 else [])
    assert ledger.outcome("a").reason == "JOB_FAILED"
    assert "3 attempts" in ledger.outcome("a").message


def test_an_unclaimed_job_is_sent_again_at_doubling_intervals(ledger, hasty, redis, redis_url):
    hasty.accept("a", b"request", CPU)
    reaper = Ledger(redis_url)
    waits = []
    for _ in range(6):
        redis.zadd("scribblecut:waiting:cpu", {"a": 0})
        assert reaper.reap() == [("a", "cpu")]
        assert reaper.reap() == []
        waits.append(redis.zscore("scribblecut:waiting:cpu", "a") / 1000 - time.time())
    assert waits == pytest.approx([6, 12, 24, 48, 60, 60], abs=2)
    assert ledger.claim("a", "cpu-1", "cpu").attempt == 1


def test_auto_prefers_a_gpu_worker_while_one_is_alive(ledger, hasty):
    ledger.heartbeat("gpu-1", "gpu")
    assert [ledger.accept(str(r), b"request", r) for r in (AUTO, GPU, CPU)] == ["gpu", "gpu", "cpu"]
    hasty.heartbeat("gpu-1", "gpu")
    eventually(lambda: not ledger.census()["gpu"].workers)
    assert ledger.accept("late", b"request", AUTO) == "cpu"


def test_a_job_that_no_worker_could_take_is_refused_and_leaves_nothing(ledger, redis):
    with pytest.raises(DeviceUnavailableError, match="no GPU worker is alive"):
        ledger.accept("a", b"request", GPU)
    ledger.retire("cpu-1", "cpu")
    with pytest.raises(ServiceUnavailableError, match="no worker is alive"):
        ledger.accept("b", b"request", AUTO)
    assert redis.keys() == []


def test_when_the_last_gpu_worker_goes_its_jobs_move_or_fail(ledger, redis, redis_url):
    ledger.heartbeat("gpu-1", "gpu")
    for job_id, route in (("auto", AUTO), ("outright", GPU)):
        ledger.accept(job_id, b"r", route)
    assert redis.llen(delivery.queue_name("gpu")) == 2
    ledger.retire("gpu-1", "gpu")
    assert ledger.reap() == [("auto", "cpu")]
    assert ledger.outcome("outright").reason == "DEVICE_UNAVAILABLE"
    assert redis.llen(delivery.queue_name("gpu")) == 0
    assert ledger.claim("auto", "gpu-1", "gpu") is None
    assert ledger.claim("auto", "cpu-1", "cpu").attempt == 1


def test_a_forgotten_job_neither_runs_nor_commits_nor_stays(ledger, redis):
    for job_id in ("waiting", "running", "done"):
        ledger.accept(job_id, b"request", CPU)
    running = ledger.claim("running", "cpu-1", "cpu")
    ledger.commit(ledger.claim("done", "cpu-1", "cpu"), b"result")
    for job_id in ("waiting", "running", "done"):
        ledger.forget(job_id)
    ledger.heartbeat("cpu-1", "cpu", ["running"])
    assert ledger.claim("waiting", "cpu-1", "cpu") is None
    assert not ledger.commit(running, b"result")
    assert job_keys(redis) == []
    assert "no longer holds" in ledger.outcome("done").message


def test_outcomes_that_nobody_collects_expire(ledger, hasty, redis):
    for job_id in "abc":
        ledger.accept(job_id, b"request", CPU)
    assert hasty.commit(ledger.claim("a", "cpu-1", "cpu"), b"result")
    assert hasty.fail(ledger.claim("b", "cpu-1", "cpu"), InvalidImageError("bad"))
    hasty.heartbeat("cpu-1", "cpu")
    eventually(lambda: not hasty.reap() and not redis.keys())


def test_a_job_in_another_format_fails_without_running(ledger, redis):
    ledger.accept("a", b"request", CPU)
    redis.hset("scribblecut:job:a", "format", 2)
    assert ledger.claim("a", "cpu-1", "cpu") is None
    assert "format 2" in ledger.outcome("a").message

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scribblecut import errors
from scribblecut.jobs.ledger import check_redis
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.ledger_rig import LedgerRig
from tests.support.service import eventually

QUEUE = "scribblecut:queue:cpu:jobs"


def result(number):
    return pb.SegmentResponse(label_ids=[number]).SerializeToString()


@pytest.fixture
def rig(redis_url, redis):
    return LedgerRig(redis_url, redis)


@pytest.fixture
def worker(rig):
    return rig.worker()


@pytest.fixture
def doomed(rig, worker):
    """A worker whose leases lapse at once."""
    return rig.worker("cpu-doomed", lease=0)


def test_a_job_is_claimed_once_and_its_result_comes_back(rig, worker):
    job = rig.submit()
    assert (rig.job(job).state, rig.waiting()) == (pb.JOB_STATE_QUEUED, 1)
    with ThreadPoolExecutor(8) as pool:
        (claim,) = filter(None, pool.map(worker.claim, [job] * 8))
    assert pb.SegmentRequest.FromString(claim.request).image.raster.width == 64
    assert (rig.job(job).state, rig.waiting()) == (pb.JOB_STATE_RUNNING, 0)
    assert worker.commit(claim, result(1))
    assert not worker.commit(claim, result(2))
    assert worker.claim(job) is None
    assert (rig.job(job).result.label_ids, rig.job(job).attempts) == ([1], 1)


def test_a_failure_keeps_its_reason_and_its_words(rig, worker):
    job = rig.submit()
    assert worker.fail(worker.claim(job), errors.InvalidImageError("café is cut short"))
    assert rig.job(job).error == pb.Error(reason="INVALID_IMAGE", message="café is cut short")


def test_only_the_latest_attempt_may_end_a_job(rig, worker, doomed):
    stale = doomed.claim(job := rig.submit())
    assert rig.reap() == [job]
    assert not doomed.commit(stale, result(1))
    latest = worker.claim(job)
    assert (doomed.has_lost(stale), worker.has_lost(latest)) == (True, False)
    assert not doomed.commit(stale, result(1))
    assert not doomed.fail(stale, errors.InvalidImageError("stale"))
    assert worker.commit(latest, result(2))
    assert not doomed.commit(stale, result(1))
    assert rig.job(job).result.label_ids == [2]


def test_a_claim_whose_reply_was_lost_is_granted_again_as_the_same_attempt(
    rig, worker, monkeypatch
):
    monkeypatch.setattr("secrets.token_hex", lambda _: "same")
    job = rig.submit()
    assert worker.claim(job).request == worker.claim(job).request
    assert rig.job(job).attempts == 1


@pytest.mark.parametrize(("beating", "holds"), [("cpu-doomed", True), ("cpu-other", False)])
def test_only_its_holder_renews_a_lease(rig, doomed, beating, holds):
    doomed.claim(job := rig.submit())
    assert (job not in rig.worker(beating).heartbeat([job, "unknown"])) == holds
    assert rig.reap() == ([] if holds else [job])


def test_a_job_that_kills_its_workers_fails_after_three_attempts_and_goes_first(
    rig, worker, doomed
):
    job, other = rig.submit(), rig.submit()
    for attempt in (1, 2, 3):
        assert job.encode() in rig.redis.rpop(QUEUE)
        doomed.claim(job)
        assert rig.reap() == ([job] if attempt < 3 else [])
    assert (rig.job(job).error.reason, rig.job(job).attempts) == ("JOB_FAILED", 3)
    assert worker.claim(other)


def test_an_outage_of_redis_burns_no_attempt(rig, doomed):
    doomed.claim(job := rig.submit())
    rig.redis.hset("scribblecut:pulse", "reaped", int(1000 * time.time()) - 10_000)
    assert rig.reap(steady=False) == rig.reap(steady=False) == []
    rig.redis.hset("scribblecut:pulse", "grace", 0)
    assert rig.reap(steady=False) == [job]


def test_a_lost_message_is_sent_again_at_doubling_intervals_and_a_waiting_one_never(rig, worker):
    job, waits = rig.submit(), []
    rig.make_due("waiting:cpu:jobs")
    assert (rig.reap(), rig.redis.llen(QUEUE)) == ([], 1)
    for _ in range(6):
        rig.redis.delete(QUEUE)
        rig.make_due("waiting:cpu:jobs")
        assert rig.reap() == [job]
        waits.append(rig.redis.zscore("scribblecut:waiting:cpu:jobs", job) / 1000 - time.time())
    assert waits == pytest.approx([6, 12, 24, 48, 60, 60], abs=2)


def test_when_the_last_gpu_worker_goes_its_jobs_move_or_fail(rig, worker):
    gpu = rig.worker("gpu-1")
    either, outright, _ = rig.submit(), rig.submit(device="gpu"), rig.submit(device="cpu")
    assert (rig.waiting("gpu"), rig.waiting("cpu")) == (2, 1)
    gpu.heartbeat(leaving=True)
    assert rig.reap() == [either]
    assert rig.job(outright).error.reason == "DEVICE_UNAVAILABLE"
    assert gpu.claim(either) is None
    assert worker.claim(either)
    with pytest.raises(errors.DeviceUnavailableError, match="no GPU worker is alive"):
        rig.submit(device="gpu")


def test_a_job_waits_for_the_first_worker_of_any_kind(rig):
    job = rig.submit()
    rig.make_due("waiting:cpu:jobs")
    assert rig.reap() == []
    gpu = rig.worker("gpu-1")
    rig.make_due("waiting:cpu:jobs")
    assert rig.reap() == [job]
    assert gpu.claim(job)


def test_a_cancelled_job_neither_runs_nor_commits_and_a_deleted_one_leaves_nothing(rig, worker):
    waiting, running, done = (rig.submit() for _ in range(3))
    claim = worker.claim(running)
    worker.commit(worker.claim(done), result(1))
    for job in (waiting, running, done):
        rig.do("cancel", job)
    assert worker.heartbeat([running]) == {running}
    assert worker.claim(waiting) is None
    assert not worker.commit(claim, result(1))
    assert [rig.job(job).error.reason for job in (waiting, running, done)] == [
        "JOB_CANCELLED"
    ] * 2 + [""]
    for job in (waiting, running, done, rig.submit()):
        rig.do("drop", job, type="job")
    assert rig.records() == []


def test_a_deadline_ends_a_job_that_waits_or_runs_and_a_time_limit_one_that_hangs(rig, worker):
    waiting, running, hung = rig.submit(deadline=0.001), rig.submit(deadline=0.5), rig.submit()
    assert all([worker.claim(running), worker.claim(hung)])
    eventually(lambda: worker.heartbeat([running]))
    assert worker.claim(waiting) is None
    for _ in range(3):
        assert rig.job(hung).state == pb.JOB_STATE_RUNNING
        worker.heartbeat([hung], solve_seconds=1.5 * worker.beat_seconds)
    reasons = [rig.job(job).error.reason for job in (waiting, running, hung)]
    assert reasons == ["DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED", "JOB_FAILED"]


def test_an_image_outlives_its_handle_while_a_job_needs_it_and_all_expires(rig, worker):
    image = rig.upload()
    job = rig.submit(image)
    rig.do("delete_image", image.name)
    with pytest.raises(errors.NotFoundError, match="upload it again"):
        rig.submit(image)
    claim = worker.claim(job)
    assert worker.read_image(claim.image)
    worker.commit(claim, result(1))
    assert worker.read_image(claim.image) is None
    rig.upload()
    kept = sorted(t / 1000 - time.time() for _, t in rig.redis.zscan_iter("scribblecut:expiry"))
    assert kept == pytest.approx([30 * 60, 24 * 3600], abs=10)
    rig.make_due("expiry")
    rig.reap()
    assert rig.records() == []


def test_an_idempotency_key_names_one_job_for_one_caller_and_one_request(rig, worker):
    job = rig.submit(rig.upload(), key="k")
    assert rig.submit(rig.upload(), key="k") == job
    assert rig.submit(key="k", caller="you") != job
    assert rig.waiting() == 2
    with pytest.raises(errors.ConflictError, match="different request"):
        rig.submit(rig.upload(), key="k", method="lellmann")


def test_a_caller_at_its_limit_is_refused_and_others_are_not_until_the_service_is_full(
    redis_url, redis
):
    rig = LedgerRig(redis_url, redis, max_jobs=1, max_stored_mib=1)
    first = rig.submit(key="k")
    with pytest.raises(errors.OverloadedError, match=r"this caller .* 1 unfinished"):
        rig.submit()
    assert rig.submit(key="k") == first
    for caller in "abc":
        rig.submit(caller=caller)
    with pytest.raises(errors.OverloadedError, match=r"the service .* 4 unfinished"):
        rig.submit(caller="d")
    rig.do("cancel", first)
    rig.submit(caller="d")

    large = np.zeros((600, 1000), np.uint8)
    rig.upload(large)
    received = redis.info()["total_net_input_bytes"]
    with pytest.raises(errors.OverloadedError, match="1 MiB") as refusal:
        rig.upload(large)
    assert refusal.value.retry_after > 0
    assert redis.info()["total_net_input_bytes"] - received < large.size / 10
    with pytest.raises(errors.LimitExceededError, match="may store 1 MiB"):
        rig.upload(large.repeat(2, 0), caller="you")


def test_redis_is_never_filled(rig, redis):
    redis.config_set("maxmemory", 20 * 2**20)
    redis.set("another application's", bytes(6 * 2**20))
    rig.run(rig.store.read_status())
    with pytest.raises(errors.OverloadedError, match="the service has reached"):
        [rig.upload(np.zeros((500, 1000), np.uint8), caller=str(n)) for n in range(40)]
    assert 8 * 2**20 < redis.info()["used_memory"] < 16 * 2**20


def test_a_redis_that_something_else_has_filled_refuses_work_and_recovers(rig, worker, redis):
    first, _ = rig.upload(), rig.upload()
    redis.config_set("maxmemory", 1)
    with pytest.raises(errors.OverloadedError, match="Redis is full"):
        rig.submit()
    worker.heartbeat()
    rig.do("delete_image", first.name)
    redis.config_set("maxmemory", 0)
    rig.make_due("expiry")
    redis.config_set("maxmemory", 1)
    rig.reap()
    assert rig.records() == []


def test_a_result_far_larger_than_planned_cannot_pass_the_limit(redis_url, redis):
    rig = LedgerRig(redis_url, redis, max_stored_mib=1)
    worker, jobs = rig.worker(), [rig.submit(), rig.submit()]
    large = pb.SegmentResponse(labels={"samples": bytes(600_000)}).SerializeToString()
    assert [worker.commit(worker.claim(job), large) for job in jobs] == [True, False]
    assert rig.job(jobs[1]).error.reason == "OVERLOADED"


def test_a_record_deleted_by_hand_does_not_stop_the_reaper(rig, doomed):
    gone, kept = rig.submit(), rig.submit(image := rig.upload())
    assert all([doomed.claim(gone), doomed.claim(kept)])
    rig.redis.delete(f"scribblecut:job:{gone}", f"scribblecut:image:me-{image.name}")
    assert rig.reap() == [kept]
    rig.do("cancel", kept)


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_a_redis_that_evicts_is_refused_at_the_start_and_later(rig, redis, policy):
    check_redis(rig.url)
    redis.config_set("maxmemory-policy", policy)
    with pytest.raises(errors.SetupError, match=policy):
        check_redis(rig.url)
    rig.run(rig.store.read_status())
    with pytest.raises(errors.ServiceUnavailableError, match="noeviction"):
        rig.submit()


def test_a_job_in_a_later_format_is_neither_run_nor_read(rig, worker):
    rig.redis.hset(f"scribblecut:job:{(job := rig.submit())}", "format", 3)
    assert worker.claim(job) is None
    with pytest.raises(errors.JobFailedError, match="format is above 2"):
        rig.job(job)

import base64
import json
import ssl

from redis import Redis
from scribblecut_worker.child import run_job

from scribblecut.jobs import delivery
from tests.support.ledger_rig import LedgerRig


def test_celery_reads_only_the_id_from_the_named_database(redis_url, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    url = f"{redis_url}?db=3"
    rig = LedgerRig(url, Redis.from_url(url))
    rig.worker()
    job, queue = rig.submit(), delivery.queues_of("cpu-1", ["cpu"])[2]
    with delivery.create_app(url).connection_for_read() as connection:
        message = connection.default_channel.basic_get(queue.name, no_ack=True)
    assert (message.content_type, message.headers["task"]) == ("application/json", delivery.TASK)
    assert message.decode()[:2] == [[job], {}]


def test_the_scripts_message_is_the_one_that_celery_would_send(redis_url, redis):
    rig = LedgerRig(redis_url, redis)
    rig.worker()
    job, queues = rig.submit(), delivery.queues_of("cpu-1", ["cpu"])
    ours = json.loads(redis.rpop(queues[2].name))
    with delivery.create_app(redis_url) as app:
        app.conf.task_queues = queues
        task = app.task(name=delivery.TASK, shared=False)(run_job.run)
        accepted = {"accepted": int(redis.hget(f"scribblecut:job:{job}", "accepted"))}
        task.apply_async((job,), task_id=job, queue=queues[2].name, headers=accepted)
    theirs = json.loads(redis.rpop(queues[2].name))

    # Lua has no base64, which is optional. Nothing is sent back, so the sender needs no name.
    assert theirs["properties"].pop("body_encoding") == "base64"
    theirs["body"] = base64.b64decode(theirs["body"])
    del theirs["headers"]["origin"], theirs["properties"]["reply_to"]
    for message in (ours, theirs):
        message["body"] = json.loads(message["body"])
        assert isinstance(message["properties"].pop("delivery_tag"), str)  # It is new each time.
    assert ours == theirs


def test_the_broker_checks_certificates_as_the_ledger_does():
    connection = delivery.create_app("rediss://localhost:1/0").connection_for_write()
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
